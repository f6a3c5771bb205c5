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
    temperature: float
    max_tokens: int
    final: bool
    """Whether the reply is the job's answer, which its caller may want as it is written."""


class ReasoningEngine(ABC):
    """A stage's only way to record a step, or to call a model or a tool.

    A stage may be run again after a crash or a wait. Its steps, its questions and its uses of tools
    are each matched to the record by their order, and what is recorded is returned and not redone.
    So given the same replies, it must make the same ones.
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
        """Add a step of any type.

        `sources` are the numbers of the steps that it rests on. `summary` is for readers who may
        not see its content, so it should quote none.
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
        """Ask the stage's model for a `reply`, or for text. With no usable one, the stage fails.

        A string is an instruction that follows the job's request. A reply is unusable too if
        `check` raises `ValueError`, whose message the model is shown.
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
        """Use one of the job's tools. An unknown name or a failure is a result, and no error."""

    @abstractmethod
    def get_available_tools(self) -> Sequence[ToolInfo]:
        """The tools that this job may use."""

    @abstractmethod
    def run_python(self, code: str, *, sources: Sequence[int] = ()) -> ToolResult:
        """Run a program in the sandbox. Its value has the `value`, the `output` and the `steps`."""

    @abstractmethod
    def get_steps(self) -> Sequence[Step]:
        """The job's chain so far."""

    @property
    @abstractmethod
    def memory(self) -> MemoryStore: ...

    def add_thinking(
        self, content: str, *, data: Data = None, sources: Sequence[int] = (), summary: str = ""
    ) -> Step:
        return self.add_step("thinking", content, data=data, sources=sources, summary=summary)

    def add_synthesis(
        self, content: str, *, data: Data = None, sources: Sequence[int] = (), summary: str = ""
    ) -> Step:
        return self.add_step("synthesis", content, data=data, sources=sources, summary=summary)

    def add_notice(self, code: str, content: str) -> Step:
        """Say that code changed something, such as a slip in a model's reply."""
        return self.add_step("notice", content, data={"code": code}, summary=f"Notice: {code}.")
