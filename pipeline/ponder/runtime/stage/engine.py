"""The engine that stages are given, whether they are async or not.

Each method names its operation at once, and leaves the work to `_perform`. In a plain stage that
does the work, and in an async one it gives something to await. Whatever the stage has deferred is
committed first, unless the operation is a step.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from pydantic import BaseModel

from ponder.errors import PonderError
from ponder.models.replies.reader import read_reply
from ponder.models.transport.completion import Completion
from ponder.models.transport.gateway import Gateway
from ponder.reasoning.engine import Data, MemoryStore, ReasoningEngine, WaitOpener
from ponder.reasoning.fields import TextReply
from ponder.reasoning.move import MoveReply
from ponder.reasoning.prompts import Prompt, instruct
from ponder.records.messages.dialogue import Dialogue
from ponder.records.request import Task
from ponder.records.step import Step
from ponder.records.tools import Action, ToolResult
from ponder.runtime.agents import client, functions
from ponder.runtime.agents.endpoint import AgentEndpoint
from ponder.runtime.stage.coroutines import AsyncRun
from ponder.runtime.stage.journal import Journal
from ponder.runtime.stage.latch import Latch
from ponder.runtime.stage.memory import JobMemory
from ponder.runtime.stage.models.model_call import Asker
from ponder.runtime.stage.models.questions import USUAL_MAX_TOKENS, Questions, blank
from ponder.runtime.stage.tools.offers import offer_to
from ponder.runtime.stage.tools.tool_call import ToolUse, look_up
from ponder.runtime.stage.tools.uses import Uses
from ponder.runtime.stage.waiter import StageWaits
from ponder.store import chains
from ponder.tools.tool import ToolFailed
from ponder.tools.toolbox import Offer


class Engine(ReasoningEngine):
    def __init__(
        self, journal: Journal, gateway: Gateway, latch: Latch, run: AsyncRun | None = None
    ) -> None:
        self._journal = journal
        self._latch = latch
        self._is_async = run is not None
        self._perform_deferring: Callable[[Callable[[], Any]], Any] = (
            run.perform if run else latch.perform
        )
        self._asker = Asker(journal, gateway)
        self._questions = Questions(self._asker)
        self._uses = Uses(journal, concurrent=self._is_async)
        self._endpoint = AgentEndpoint(journal, self._questions)
        self._offered: Offer | None = None
        if run:
            _ = self._offer  # `tool` needs it, and must not hold up the loop to list a server's.

    def add_step(
        self,
        type: str,
        content: str,
        *,
        data: Data = None,
        sources: Sequence[int] = (),
        summary: str = "",
    ) -> Any:
        fields = data.model_dump(mode="json") if isinstance(data, BaseModel) else data or {}
        add = partial(self._journal.add_step, type, content, data=fields, sources=sources)
        return self._perform_deferring(partial(add, summary=summary or f"A {type} step."))

    def _ask(
        self,
        prompt: Prompt | str | None,
        reply: type[BaseModel] | None,
        check: Callable[[Any], object] | None,
        *,
        messages: Iterable[object] | None = None,
        system: str | None = None,
        model: str | None = None,
        temperature: float = 0.5,
        max_tokens: int = USUAL_MAX_TOKENS,
        final: bool = False,
    ) -> Any:
        if (prompt is None) == (messages is None):
            raise TypeError("call_llm takes either a prompt or messages.")
        first = [{"role": "system", "content": system}] if system else []
        dialogue = None if messages is None else Dialogue.of([*first, *messages])
        question = self._questions.word(
            instruct(prompt, self._task, system) if isinstance(prompt, str) else prompt or blank(),
            reply or TextReply,
            model=model,
            temperature=temperature,
            max_tokens=max_tokens,
            final=final,
        )

        def read(completion: Completion) -> Any:
            given = read_reply(completion.text, completion.finish_reason, question.reply, check)
            if isinstance(given, MoveReply):
                given.keep(completion.state)
            return given.text if isinstance(given, TextReply) and not reply else given

        asking = self._questions.name(question, dialogue)
        return self._perform(partial(self._questions.put, asking, question, dialogue, read))

    def call_tool(
        self, name: str, arguments: dict[str, Any] | str, *, sources: Sequence[int] = ()
    ) -> Any:
        use = self._use(name[:200], arguments, sources)
        return self._perform(lambda: use.finish(self._offer))

    def run_python(self, code: str, *, sources: Sequence[int] = ()) -> Any:
        tool = self._journal.runtime.toolbox.program_runner
        use = self._use(tool.name, {"code": code}, sources)
        return self._perform(partial(use.finish, Offer({tool.name: tool})))

    def get_steps(self) -> Any:
        def read() -> list[Step]:
            with self._journal.runtime.database.transaction() as db:
                return chains.steps_of(db, self._journal.job.id)

        return self._perform(read)

    def get_available_tools(self) -> Any:
        return self._perform_deferring(lambda: self._offer.infos)

    def openai(self) -> Any:
        make = client.asynchronous if self._is_async else client.blocking
        return make(self._endpoint, self._perform)

    def tool(self, name: str) -> Callable[..., Any]:
        if not isinstance(name, str):
            raise TypeError("engine.tool takes the name of a tool, and not the function.")
        try:
            tool = look_up(self._latch.perform(lambda: self._offer), name)
        except ToolFailed as error:
            remedy = " Name it in the strategy's or the job's tools." * (
                error.code == "unknown_tool"
            )
            raise PonderError(error.code, error.message + remedy) from None

        def use(arguments: dict[str, Any]) -> Any:
            finish = partial(self._use(tool.name, arguments).finish, self._offer)
            return self._perform(lambda: _for_a_model(finish()))

        return functions.function_of(tool, use, is_async=self._is_async)

    @property
    def model(self) -> str:
        return self._questions.model

    @property
    def memory(self) -> MemoryStore:
        self._journal.deferral.commit()
        return JobMemory(self._journal, self._asker)

    @property
    def _waiter(self) -> WaitOpener:
        self._journal.deferral.commit()
        return StageWaits(self._journal)

    def _perform(self, work: Callable[[], Any]) -> Any:
        def once_committed() -> Any:
            self._journal.deferral.commit()
            return work()

        return self._perform_deferring(once_committed)

    def _use(
        self, name: str, arguments: dict[str, Any] | str, sources: Sequence[int] = ()
    ) -> ToolUse:
        return ToolUse(self._journal, self._uses, Action(tool=name, arguments=arguments), sources)

    @property
    def _task(self) -> Task:
        """As the strategy passed it, with whatever was recalled, or else as the job has it."""
        given = (value for _, value in self._journal.invocation.input if isinstance(value, Task))
        return next(given, self._journal.job.task)

    @property
    def _offer(self) -> Offer:
        # Before Python 3.12, all of a class's instances take turns in a `cached_property`.
        self._offered = self._offered or offer_to(self._journal)
        return self._offered


def _for_a_model(result: ToolResult) -> Any:
    """Most frameworks end a run if a tool raises, and the model should learn of a rejection."""
    return result.value if result.success else f"Error: {result.error}"
