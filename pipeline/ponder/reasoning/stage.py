"""Declares stages: the units of work that a strategy awaits."""

import inspect
from collections.abc import Callable, Generator, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast, get_type_hints

from pydantic import BaseModel, TypeAdapter, create_model

from ponder.reasoning.engine import ReasoningEngine
from ponder.records.step import Phase
from ponder.records.text import storable
from ponder.records.tools import ToolInfo

P = ParamSpec("P")
T = TypeVar("T")

STAGES: dict[str, "Stage[..., Any]"] = {}
"""Every declared stage, by kind."""


class Stage(Generic[P, T]):
    """A kind of stage. Calling it gives something for a strategy to await."""

    def __init__(
        self, kind: str, phase: Phase, function: Callable[Concatenate[ReasoningEngine, P], T]
    ) -> None:
        self.kind = kind
        self.phase = phase
        self.function = function
        hints = get_type_hints(function, include_extras=True)
        _engine, *parameters = inspect.signature(function).parameters.values()
        if inspect.iscoroutinefunction(function):
            raise TypeError(f"The stage {kind!r} must be a plain function, and not an async one.")
        self._signature = inspect.Signature(parameters)
        fields: dict[str, Any] = {p.name: (hints.get(p.name, Any), ...) for p in parameters}
        self.input: type[BaseModel] = create_model(f"{kind.title()}Input", **fields)
        self.output: TypeAdapter[T] = TypeAdapter(hints.get("return", Any))

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> "Invocation[T]":
        arguments = self._signature.bind(*args, **kwargs)
        arguments.apply_defaults()
        checked = self.input(**arguments.arguments)
        # An input may be read more than once, and Pydantic makes an iterator of any `Iterable`.
        listed = {name: list(value) for name, value in checked if isinstance(value, Iterator)}
        return Invocation(self, checked.model_copy(update=listed) if listed else checked)


@dataclass(frozen=True)
class Means:
    """What a stage works with, where that is not all that its job has."""

    model: str | None = None
    tools: Callable[[ToolInfo], bool] = lambda _: True
    """Says which of the job's tools the stage may see and use."""


@dataclass(frozen=True)
class Invocation(Generic[T]):
    """A stage with its input. Inputs are never stored: replay makes them again."""

    stage: Stage[..., T]
    input: BaseModel
    calls_after: int | None = None
    """For an optional stage: how many later calls matter more than its own."""
    expendable: bool = False
    means: Means = Means()

    def __await__(self) -> Generator[Any, Any, T]:
        output = yield self
        if output is None and self.calls_after is not None:
            return cast("T", None)
        return self.stage.output.validate_python(output)

    def optional(self, *, calls_after: int = 1, expendable: bool = False) -> "Invocation[T | None]":
        """Let the job skip this stage, as in `await critique(draft).optional()`.

        The await gives None if running the stage would leave too little money or time for
        `calls_after` more calls. An `expendable` stage also gives None if it gets no usable reply.
        """
        changed = replace(self, calls_after=calls_after, expendable=expendable)
        return cast("Invocation[T | None]", changed)

    def using(self, means: Means | None) -> "Invocation[T]":
        return replace(self, means=means) if means else self

    def run(self, engine: ReasoningEngine) -> Any:
        """Do the work, and return its output as JSON for the record."""
        # The strategy lives on, and must not see what a stage does to its arguments.
        arguments = deepcopy(dict(self.input))
        output = self.stage.output.validate_python(self.stage.function(engine, **arguments))
        return storable(self.stage.output.dump_python(output, mode="json"))


def stage(
    kind: str, *, phase: Phase = "execution"
) -> Callable[[Callable[Concatenate[ReasoningEngine, P], T]], Stage[P, T]]:
    """Make a function into a stage, which runs as the Celery task `ponder.KIND`.

    The function is not async. It takes a `ReasoningEngine` and then typed arguments, of which it
    gets deep copies. Its return value is stored as JSON. A strategy calls it without the engine,
    and awaits the call. `phase` labels its steps, for editors and the `analytics` views.
    """
    if not kind.isidentifier() or kind in ("advance", "parallel", *STAGES):
        raise ValueError(f"A stage kind must be an identifier that is not taken, unlike {kind!r}.")

    def declare(function: Callable[Concatenate[ReasoningEngine, P], T]) -> Stage[P, T]:
        declared = Stage(kind, phase, function)
        STAGES[kind] = declared
        return declared

    return declare
