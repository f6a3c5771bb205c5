"""What a stage can do to the world. The runtime implements it."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    ParamSpec,
    Protocol,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

from pydantic import BaseModel

from ponder.reasoning.prompts import Prompt
from ponder.records.job import Job
from ponder.records.memory import NewMemory, Recalled
from ponder.records.messages.message import Message
from ponder.records.step import Step
from ponder.records.tools import ToolInfo, ToolResult

if TYPE_CHECKING:
    from openai import AsyncOpenAI, OpenAI

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R", bound=BaseModel)
Data = BaseModel | dict[str, Any] | None


class MemoryStore(Protocol):
    """Bound to one job, and so to its tenant and its query."""

    def recall(self) -> list[Recalled]:
        """The earlier jobs that are most like this one, the closest first."""

    def remember(self, memories: Sequence[NewMemory]) -> None:
        """Keep this job's memories, which start with its episode. A second call adds nothing."""


class WaitOpener(Protocol):
    """Each suspends its stage until it has something to give."""

    def sleep(self, seconds: float) -> None: ...

    def answer(
        self,
        question: str,
        schema: dict[str, Any] | None,
        seconds: float | None,
        check: Callable[[Any], object],
    ) -> Any: ...

    def child(self, fields: dict[str, Any]) -> Job: ...


class CallSettings(TypedDict, total=False):
    """The keywords of `call_llm`. A `[stages.KIND]` table overrides the first two."""

    temperature: float
    max_tokens: int
    messages: Sequence[Message | Mapping[str, Any]] | None
    """In OpenAI's form, and in place of the job's request and the `prompt`."""
    system: str | None
    """Comes before the `messages`. With a `prompt`, it replaces Ponder's own system text."""
    model: str | None
    """An entry of `ponder.toml`, in place of the stage's model."""
    final: bool
    """Whether the reply is the job's answer, which its caller may want as it is written."""


class ReasoningEngine(ABC):
    """A stage's first argument, through which it records steps and calls models and tools.

    A stage may run again after a crash or a wait. It then gets the recorded reply to each request
    that it had made, and the recorded result of each use of a tool. A request that differs is a
    new call. A side effect that differs from the one on record fails the stage, and does not run.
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
    def call_llm(
        self, prompt: Prompt | str | None = None, **settings: Unpack[CallSettings]
    ) -> str: ...
    @overload
    def call_llm(
        self,
        prompt: Prompt | str | None = None,
        reply: type[R] = ...,
        *,
        check: Callable[[R], object] | None = None,
        **settings: Unpack[CallSettings],
    ) -> R: ...
    def call_llm(
        self,
        prompt: Prompt | str | None = None,
        reply: Any = None,
        *,
        check: Any = None,
        **settings: Any,
    ) -> Any:
        """Send the job's request and then the instruction `prompt` to the stage's model.

        Given `messages` in place of a `prompt`, it sends exactly those, and never shortens them.
        Only the form of a typed reply, and the fault in an unusable one, are added.

        Returns the reply as text or, if `reply` is a Pydantic model, as an instance of it. An
        unusable reply is asked for again, and after the third the stage fails. A reply is also
        unusable if `check(reply)` raises `ValueError`, whose message the model is shown.

        The other `settings` are `system`, `model`, `temperature`, `max_tokens`, and `final=True` if
        the reply is the job's answer and may be streamed.
        """
        return self._ask(prompt, reply, check, **settings)

    @abstractmethod
    def _ask(self, prompt: Prompt | str | None, reply: Any, check: Any) -> Any: ...

    @abstractmethod
    def openai(self) -> "OpenAI":
        """Return an OpenAI client for an agent of your own. It works until the stage ends.

        Each request to Chat Completions or Responses is a call in the ledger, and goes to the
        provider of the entry in `ponder.toml` that its `model` names.
        """

    @abstractmethod
    def tool(self, name: str) -> Callable[..., Any]:
        """Return one of the job's tools as a function, with its name, docstring and signature.

        It runs as `call_tool` does, and returns the value or else a text that starts with `Error:`.
        """

    @property
    @abstractmethod
    def model(self) -> str:
        """The name of the stage's model: the job's, unless a `[stages.KIND]` table sets another."""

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

    @property
    @abstractmethod
    def _waiter(self) -> WaitOpener: ...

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


def _awaited(
    method: Callable[Concatenate[ReasoningEngine, P], T],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    return method  # type: ignore[return-value]


class AsyncReasoningEngine(ABC):
    """The first argument of an async stage. It has `ReasoningEngine`'s methods, which are awaited.

    Up to 32 of them run at once. `model`, `openai` and `tool` are not awaited.
    """

    add_step = _awaited(ReasoningEngine.add_step)
    add_thinking = _awaited(ReasoningEngine.add_thinking)
    add_synthesis = _awaited(ReasoningEngine.add_synthesis)
    call_tool = _awaited(ReasoningEngine.call_tool)
    run_python = _awaited(ReasoningEngine.run_python)
    get_available_tools = _awaited(ReasoningEngine.get_available_tools)
    get_steps = _awaited(ReasoningEngine.get_steps)

    @overload
    async def call_llm(
        self, prompt: str | None = None, **settings: Unpack[CallSettings]
    ) -> str: ...
    @overload
    async def call_llm(
        self,
        prompt: str | None = None,
        reply: type[R] = ...,
        *,
        check: Callable[[R], object] | None = None,
        **settings: Unpack[CallSettings],
    ) -> R: ...
    @abstractmethod
    async def call_llm(self, *arguments: Any, **settings: Any) -> Any:
        """As in a plain stage."""

    @property
    @abstractmethod
    def model(self) -> str:
        """As in a plain stage."""

    @abstractmethod
    def openai(self) -> "AsyncOpenAI":
        """As in a plain stage, but the client is an `AsyncOpenAI`."""

    @abstractmethod
    def tool(self, name: str) -> Callable[..., Awaitable[Any]]:
        """As in a plain stage, but the function is async."""
