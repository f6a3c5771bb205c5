"""What a stage can do to the world. The runtime implements it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel

from ponder.reasoning.chain import Step
from ponder.reasoning.prompts import Prompt
from ponder.reasoning.tools import ToolInfo, ToolResult

R = TypeVar("R", bound=BaseModel)
Data = BaseModel | dict[str, Any] | None


class ReasoningEngine(ABC):
    """A stage's only way to record a step, or to call a model or a tool.

    A stage may be run again after a crash. Its operations are matched to the record by their
    order, so it must make the same ones when given the same replies. A step that is already
    recorded is returned and not added again, and so is a reply.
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

    @abstractmethod
    def call_llm(
        self,
        prompt: Prompt,
        reply: type[R],
        *,
        temperature: float,
        max_tokens: int = 4096,
        check: Callable[[R], object] | None = None,
    ) -> R:
        """Ask the stage's model for a `reply`. If it gives no usable one, the stage fails.

        A reply is unusable too if `check` raises `ValueError`, whose message the model is shown.
        """

    @abstractmethod
    def call_tool(
        self, name: str, arguments: dict[str, Any] | str, *, sources: Sequence[int] = ()
    ) -> ToolResult:
        """Use one of the job's tools. An unknown name or a failure is a result, and no error."""

    @abstractmethod
    def get_available_tools(self) -> Sequence[ToolInfo]:
        """The tools that this job may use."""

    def add_thinking(
        self, content: str, *, data: Data = None, sources: Sequence[int] = (), summary: str = ""
    ) -> Step:
        return self.add_step("thinking", content, data=data, sources=sources, summary=summary)

    def add_synthesis(
        self, content: str, *, data: Data = None, sources: Sequence[int], summary: str = ""
    ) -> Step:
        return self.add_step("synthesis", content, data=data, sources=sources, summary=summary)

    def add_notice(self, code: str, content: str) -> Step:
        """Say that code changed something, such as a slip in a model's reply."""
        return self.add_step("notice", content, data={"code": code}, summary=f"Notice: {code}.")
