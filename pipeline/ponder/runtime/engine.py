"""The engine that stages are given. It numbers their operations, by which a rerun finds them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import count
from typing import Any

from pydantic import BaseModel

from ponder.models.attempts import Question
from ponder.models.gateway import Gateway
from ponder.reasoning.chain import Step
from ponder.reasoning.engine import Data, R, ReasoningEngine
from ponder.reasoning.prompts import Prompt
from ponder.reasoning.tools import Action, ToolInfo, ToolResult
from ponder.runtime.asking import Asker
from ponder.runtime.executor import ToolUse
from ponder.runtime.journal import Journal
from ponder.store import reading
from ponder.tools.toolbox import Offer


class Engine(ReasoningEngine):
    def __init__(self, journal: Journal, gateway: Gateway) -> None:
        self._journal = journal
        self._asker = Asker(journal, gateway)
        self._operations = count(1)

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
            next(self._operations),
            type,
            content,
            data=data.model_dump(mode="json") if isinstance(data, BaseModel) else data or {},
            sources=sources,
            summary=summary or f"A {type} step.",
        )

    def call_llm(
        self,
        prompt: Prompt,
        reply: type[R],
        *,
        temperature: float,
        max_tokens: int = 4096,
        check: Callable[[R], object] | None = None,
    ) -> R:
        journal = self._journal
        override = journal.runtime.config.stage(journal.invocation.stage.kind)
        question = Question(
            model=override.model or journal.job.model,
            prompt=prompt,
            reply=reply,
            temperature=temperature if override.temperature is None else override.temperature,
            max_tokens=override.max_tokens or max_tokens,
        )
        return self._asker.ask(next(self._operations), question, reply, check)

    def call_tool(
        self, name: str, arguments: dict[str, Any] | str, *, sources: Sequence[int] = ()
    ) -> ToolResult:
        action = Action(tool=name[:200], arguments=arguments)
        return ToolUse(self._journal, next(self._operations), action, sources).finish(self._offer)

    def get_available_tools(self) -> Sequence[ToolInfo]:
        return self._offer.infos

    @cached_property
    def _offer(self) -> Offer:
        journal, job = self._journal, self._journal.job
        offer = journal.runtime.toolbox.offer(job.task.tools, job.user)
        for name, why in offer.missing.items():
            said = f"The job goes on without {name}. {why.message}"
            with journal.holding() as db:
                if not reading.has_notice(db, job.id, said):
                    journal.note(db, why.code, said)
        return offer
