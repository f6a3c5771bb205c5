"""What a stage can do to the world. The runtime implements it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypedDict, TypeVar, Unpack, overload

from pydantic import BaseModel

from ponder.reasoning.fields import TextReply
from ponder.reasoning.prompts import Prompt
from ponder.records.memory import NewMemory, Recalled
from ponder.records.step import Step
from ponder.records.tools import ToolInfo, ToolResult

R = TypeVar("R", bound=BaseModel)
Data = BaseModel | dict[str, Any] | None


class MemoryStore(Protocol):
    """Bound to one job, and so to its tenant and its query."""

    def recall(self) -> list[Recalled]:
        """The earlier jobs that are most like this one, the closest first."""

    def remember(self, memories: Sequence[NewMemory]) -> None:
        """Keep this job's memories, which start with its episode. A second call adds nothing."""


class CallSettings(TypedDict, total=False):
    """The keywords of `call_llm`. A `[stages.KIND]` table overrides the first two."""

    temperature: float
    max_tokens: int
    final: bool
    """Whether the reply is the job's answer, which its caller may want as it is written."""


class ReasoningEngine(ABC):
    """A stage's first argument, through which it records steps and calls models and tools.

    A stage may run again after a crash or a wait. It then gets the recorded reply to each request
    that it had made, and a request that differs is a new call. Tool calls are matched by their
    order, so given the same replies, a stage must make the same ones in the same order.
    """

    @abstractmethod
    def add_step(
        self,
        type: str,
        content: str,
        *,
        data: Data = None,
        sources: Sequence[int] = (),
        summary: str = "",
    ) -> Step:
        """Add a step of any type to the job's chain, and return it.

        `sources` are the numbers of the steps that it rests on. `summary` is shown to readers who
        may not see the content, so it should quote none.
        """

    @overload
    def call_llm(self, prompt: Prompt | str, **settings: Unpack[CallSettings]) -> str: ...
    @overload
    def call_llm(
        self,
        prompt: Prompt | str,
        reply: type[R],
        *,
        check: Callable[[R], object] | None = None,
        **settings: Unpack[CallSettings],
    ) -> R: ...
    def call_llm(
        self, prompt: Prompt | str, reply: Any = None, *, check: Any = None, **settings: Any
    ) -> Any:
        """Send the job's request and then the instruction `prompt` to the stage's model.

        Returns the reply as text or, if `reply` is a Pydantic model, as an instance of it. An
        unusable reply is asked for again, and after the third the stage fails. A reply is also
        unusable if `check(reply)` raises `ValueError`, whose message the model is shown.

        The `settings` are `temperature`, `max_tokens`, and `final=True` if the reply is the job's
        answer and may be streamed.
        """
        given = self._ask(prompt, reply or TextReply, check, **settings)
        return given if reply else given.text

    @abstractmethod
    def _ask(
        self,
        prompt: Prompt | str,
        reply: type[R],
        check: Callable[[R], object] | None,
        *,
        temperature: float = 0.5,
        max_tokens: int = 4096,
        final: bool = False,
    ) -> R: ...

    @abstractmethod
    def call_tool(
        self, name: str, arguments: dict[str, Any] | str, *, sources: Sequence[int] = ()
    ) -> ToolResult:
        """Run one of the job's tools. If it needs approval, the job waits here.

        An unknown name, a rejection or a failure raises nothing: the result's `success` is false.
        """

    @abstractmethod
    def get_available_tools(self) -> Sequence[ToolInfo]:
        """Return the tools that this job may use, with their schemas."""

    @abstractmethod
    def run_python(self, code: str, *, sources: Sequence[int] = ()) -> ToolResult:
        """Run a program in the sandbox.

        The result's `value` is a dict with the program's `value`, `output` and `steps`.
        """

    @abstractmethod
    def get_steps(self) -> Sequence[Step]:
        """Return the job's chain so far."""

    @property
    @abstractmethod
    def memory(self) -> MemoryStore: ...

    def add_thinking(
        self, content: str, *, data: Data = None, sources: Sequence[int] = (), summary: str = ""
    ) -> Step:
        """Add a step of type `thinking`, as `add_step` does."""
        return self.add_step("thinking", content, data=data, sources=sources, summary=summary)

    def add_synthesis(
        self, content: str, *, data: Data = None, sources: Sequence[int] = (), summary: str = ""
    ) -> Step:
        """Add a step of type `synthesis`, which holds an answer, as `add_step` does."""
        return self.add_step("synthesis", content, data=data, sources=sources, summary=summary)

    def add_notice(self, code: str, content: str) -> Step:
        """Say that code changed something, such as a slip in a model's reply."""
        return self.add_step("notice", content, data={"code": code}, summary=f"Notice: {code}.")
