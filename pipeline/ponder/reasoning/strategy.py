"""Declares strategies: the recipes that jobs follow."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import ConfigDict, ValidationError

from ponder.errors import PonderError, explain, suggestion
from ponder.reasoning.chain import Record, Result
from ponder.reasoning.request import Task
from ponder.reasoning.stages.output import shape_output


class Options(Record):
    """The base of a strategy's options. A job stores them with their defaults filled in."""

    model_config = ConfigDict(extra="forbid")


F = TypeVar("F", bound=Callable[..., Awaitable[Result]])

STRATEGIES: dict[str, "Strategy"] = {}
"""Every declared strategy, by mode."""


@dataclass(frozen=True)
class Strategy:
    mode: str
    version: int
    options: type[Options] | None
    function: Callable[..., Awaitable[Result]]

    def pin(self, options: dict[str, Any]) -> dict[str, Any]:
        """Check a request's options and fill in the defaults, which may change in a release."""
        try:
            return (self.options or Options).model_validate(options).model_dump(mode="json")
        except ValidationError as error:
            raise PonderError(
                "invalid_request", f"Bad option for mode {self.mode!r}: {explain(error)}"
            ) from None

    async def start(self, task: Task, options: dict[str, Any]) -> Result:
        arguments = [self.options.model_validate(options)] if self.options else []
        result = await self.function(task, *arguments)
        if not isinstance(result, Result):
            raise TypeError("A strategy must return a Result.")
        if task.output_schema is None:
            return result
        output = await shape_output(task, result.answer)
        return result.model_copy(update={"output": output.value})


def strategy(
    mode: str, *, version: int = 1, options: type[Options] | None = None
) -> Callable[[F], F]:
    """Make an `async def` of a task, and of `options` if given, into a mode.

    It is replayed many times, so it may await only stages and `parallel`, and must decide from
    their outputs alone. Raise `version` when a change alters which stages it awaits.
    """
    if mode in STRATEGIES:
        raise ValueError(f"The mode {mode!r} is taken.")

    def declare(function: F) -> F:
        STRATEGIES[mode] = Strategy(mode, version, options, function)
        return function

    return declare


def find_strategy(mode: str) -> Strategy:
    if mode not in STRATEGIES:
        raise PonderError(
            "unknown_mode",
            f"Unknown mode {mode!r}. The modes are {', '.join(sorted(STRATEGIES))}."
            + suggestion(mode, STRATEGIES),
        )
    return STRATEGIES[mode]
