"""The engine that stages are given. It names their operations, so that a rerun finds them."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import count
from typing import Any

from pydantic import BaseModel

from ponder.models.attempts import Question
from ponder.models.gateway import Gateway
from ponder.reasoning.engine import Data, MemoryStore, R, ReasoningEngine
from ponder.reasoning.prompts import Prompt, instruct
from ponder.records.request import Task
from ponder.records.step import Step
from ponder.records.tools import Action, ToolInfo, ToolResult
from ponder.runtime.stage.journal import Journal
from ponder.runtime.stage.memory import JobMemory
from ponder.runtime.stage.model_call import Asker
from ponder.runtime.stage.tool_call import ToolUse
from ponder.store import chains
from ponder.store.costs.ledger import Asking
from ponder.tools.toolbox import Offer


class Engine(ReasoningEngine):
    def __init__(self, journal: Journal, gateway: Gateway) -> None:
        self._journal = journal
        self._asker = Asker(journal, gateway)
        self._questions, self._uses = count(1), count(1)
        self._asked: Counter[str] = Counter()

    def add_step(
        self,
        type: str,
        content: str,
        *,
        data: Data = None,
        sources: Sequence[int] = (),
        summary: str = "",
    ) -> Step:
        return self._journal.add_step(
            type,
            content,
            data=data.model_dump(mode="json") if isinstance(data, BaseModel) else data or {},
            sources=sources,
            summary=summary or f"A {type} step.",
        )

    def _ask(
        self,
        prompt: Prompt | str,
        reply: type[R],
        check: Callable[[R], object] | None,
        *,
        temperature: float = 0.5,
        max_tokens: int = 4096,
        final: bool = False,
    ) -> R:
        journal = self._journal
        override = journal.runtime.config.stage(journal.invocation.stage.kind)
        chosen: dict[str, Any] = {"temperature": journal.job.options.get("temperature")}
        chosen |= override.model_dump(include={"temperature", "max_tokens"}, exclude_none=True)
        chosen = {name: value for name, value in chosen.items() if value is not None}
        question = Question(
            model=journal.invocation.means.model or override.model or journal.job.model,
            prompt=instruct(prompt, self._task) if isinstance(prompt, str) else prompt,
            reply=reply,
            temperature=chosen.get("temperature", temperature),
            max_tokens=override.max_tokens or max_tokens,
            streams=final and journal.job.stream_answer,
            chosen=chosen,
        )
        self._asked[digest := question.digest] += 1
        asking = Asking(operation=next(self._questions), asked=f"{digest} {self._asked[digest]}")
        return self._asker.ask(asking, question, reply, check)

    def call_tool(
        self, name: str, arguments: dict[str, Any] | str, *, sources: Sequence[int] = ()
    ) -> ToolResult:
        action = Action(tool=name[:200], arguments=arguments)
        return ToolUse(self._journal, next(self._uses), action, sources).finish(self._offer)

    def run_python(self, code: str, *, sources: Sequence[int] = ()) -> ToolResult:
        tool = self._journal.runtime.toolbox.program_runner
        action = Action(tool=tool.name, arguments={"code": code})
        use = ToolUse(self._journal, next(self._uses), action, sources)
        return use.finish(Offer({tool.name: tool}))

    def get_steps(self) -> Sequence[Step]:
        with self._journal.runtime.database.transaction() as db:
            return chains.steps_of(db, self._journal.job.id)

    @property
    def memory(self) -> MemoryStore:
        return JobMemory(self._journal, self._asker)

    def get_available_tools(self) -> Sequence[ToolInfo]:
        return self._offer.infos

    @property
    def _task(self) -> Task:
        """As the strategy passed it, with whatever was recalled, or else as the job has it."""
        given = (value for _, value in self._journal.invocation.input if isinstance(value, Task))
        return next(given, self._journal.job.task)

    @cached_property
    def _offer(self) -> Offer:
        journal, job = self._journal, self._journal.job
        offer = journal.runtime.toolbox.offer(job.task.tools, job.user)
        for name, why in offer.missing.items():
            journal.note_once(why.code, f"The job goes on without {name}. {why.message}")
        admits = journal.invocation.means.tools
        withheld = [info.name for info in offer.infos if not admits(info)]
        if withheld:
            journal.note_once(
                "tools_withheld", f"This mode keeps from the model: {', '.join(withheld)}."
            )
        offer.tools = {name: tool for name, tool in offer.tools.items() if name not in withheld}
        return offer
