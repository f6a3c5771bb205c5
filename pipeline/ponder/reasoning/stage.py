"""Declares stages: the units of work that a strategy awaits."""

import inspect
from collections.abc import Callable, Coroutine, Generator, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import (
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    Protocol,
    TypeVar,
    cast,
    get_type_hints,
    overload,
)

from pydantic import BaseModel, TypeAdapter, ValidationError, create_model

from ponder.errors import PonderError, explain
from ponder.reasoning.engine import AsyncReasoningEngine, ReasoningEngine
from ponder.records.step import Phase
from ponder.records.text import storable
from ponder.records.tools import ToolInfo

P = ParamSpec("P")
T = TypeVar("T")

MAX_RETRIES = 100
MAX_BACKOFF_SECONDS = 3600

STAGES: dict[str, "Stage[..., Any]"] = {}
"""Every declared stage, by kind."""


class StageFailed(PonderError):
    """Awaiting a stage raises this if the stage failed. Uncaught, it fails the job.

    `code` and `message` are the stage's, and are the same on every replay. A cancellation, a
    deadline and an empty budget end the job without raising it.
    """

    stage: str
    """The key of the stage, such as `draft.1`."""

    def __init__(self, code: str, message: str, stage: str = "") -> None:
        super().__init__(code, message)
        self.stage = stage


class Stage(Generic[P, T]):
    """A kind of stage. Calling it gives something for a strategy to await."""

    def __init__(
        self, kind: str, phase: Phase, function: Callable[..., Any], *, calls_back: bool = False
    ) -> None:
        self.kind = kind
        self.phase = phase
        self.function = function
        self.is_async = inspect.iscoroutinefunction(function)
        hints = get_type_hints(function, include_extras=True)
        _engine, *parameters = inspect.signature(function).parameters.values()
        self._signature = inspect.Signature(parameters)
        fields: dict[str, Any] = {p.name: (hints.get(p.name, Any), ...) for p in parameters}
        self.input: type[BaseModel] = create_model(f"{kind.title()}Input", **fields)
        self.is_built_in = is_ponders_own(function)
        self.calls_back = calls_back
        self.output: TypeAdapter[T] = TypeAdapter(hints.get("return", Any))

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> "Invocation[T]":
        arguments = self._signature.bind(*args, **kwargs)
        arguments.apply_defaults()
        checked = self.input(**arguments.arguments)
        # An input may be read more than once, and Pydantic makes an iterator of any `Iterable`.
        listed = {name: list(value) for name, value in checked if isinstance(value, Iterator)}
        return Invocation(self, checked.model_copy(update=listed) if listed else checked)

    def stored(self, returned: object) -> Any:
        """What its function returned, as JSON for the record."""
        try:
            output = self.output.validate_python(returned)
        except ValidationError as error:
            said = f"The stage returned a {type(returned).__name__}, unlike its annotation"
            raise PonderError("stage_error", f"{said}: {explain(error)}") from None
        return storable(self.output.dump_python(output, mode="json"))


@dataclass(frozen=True)
class Means:
    """What a stage works with, where that is not all that its job has."""

    model: str | None = None
    tools: Callable[[ToolInfo], bool] = lambda _: True
    """Says which of the job's tools the stage may see and use."""
    replies: int | None = None
    """The most that a question may use up. With 1, no other model may stand in either."""
    spare: bool = False
    """Whether an optional stage is dropped for want of money, whatever the job's `on_budget`."""


@dataclass(frozen=True, repr=False)
class Invocation(Generic[T]):
    """A stage with its input. Inputs are never stored: replay makes them again."""

    stage: Stage[..., T]
    input: BaseModel
    calls_after: int | None = None
    """For an optional stage: how many later calls matter more than its own."""
    expendable: bool = False
    means: Means = Means()
    retries: int = 0
    backoff_seconds: float = 0
    failed_tries: tuple[str, ...] = ()
    """The keys of the stages that this one repeats."""

    def __repr__(self) -> str:
        return f"<the stage {self.stage.kind!r}, which only a strategy can await>"

    def __hash__(self) -> int:
        """Its input need not have one."""
        return hash(self.stage)

    def __await__(self) -> Generator[Any, Any, T]:
        attempt = self
        while True:
            try:
                output = yield attempt
                break
            except StageFailed as failure:
                if len(attempt.failed_tries) == self.retries:
                    raise
                attempt = replace(attempt, failed_tries=(*attempt.failed_tries, failure.stage))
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

    def retry(self, times: int = 3, *, backoff_seconds: float = 1) -> "Invocation[T]":
        """If the stage fails, run it up to `times` more times, as in `await draft(task).retry()`.

        The wait before a try starts at about `backoff_seconds`, and doubles up to an hour. Each try
        is a new stage that asks its models afresh. A tool with side effects that succeeded in an
        earlier try gives its recorded result. One that failed runs again, with the same idempotency
        key, and one whose outcome is unknown needs approval first.
        """
        if times not in range(MAX_RETRIES + 1) or not 0 <= backoff_seconds <= MAX_BACKOFF_SECONDS:
            raise ValueError(
                f"retry takes 0 to {MAX_RETRIES} times, "
                f"and a back-off of 0 to {MAX_BACKOFF_SECONDS:,} seconds."
            )
        return replace(self, retries=times, backoff_seconds=backoff_seconds)

    def using(self, means: Means | None) -> "Invocation[T]":
        return replace(self, means=means) if means else self

    @property
    def delay_seconds(self) -> float:
        """How long this try holds back."""
        doubled = self.backoff_seconds * 2.0 ** (len(self.failed_tries) - 1)
        return min(doubled, MAX_BACKOFF_SECONDS) if self.failed_tries else 0

    def call(self, engine: ReasoningEngine) -> Any:
        """For an async stage, this gives its coroutine."""
        # The strategy lives on, and must not see what a stage does to its arguments. Ponder's own
        # stages only read theirs.
        given = dict(self.input) if self.stage.is_built_in else deepcopy(dict(self.input))
        return self.stage.function(engine, **given)


class _Declaring(Protocol):
    @overload
    def __call__(
        self, function: Callable[Concatenate[AsyncReasoningEngine, P], Coroutine[Any, Any, T]], /
    ) -> Stage[P, T]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[ReasoningEngine, P], T], /
    ) -> Stage[P, T]: ...


def stage(kind: str, *, phase: Phase = "execution") -> _Declaring:
    """Make a function into a stage, which runs as the Celery task `ponder.KIND`.

    The function takes a `ReasoningEngine` or, if it is `async`, an `AsyncReasoningEngine`. Then
    come typed arguments, of which it gets deep copies. Its return value is stored as JSON. A
    strategy calls it without the engine, and awaits the call. `phase` labels its steps, for
    editors and the `analytics` views.
    """
    if not kind.isidentifier() or kind in ("advance", "parallel", *STAGES):
        raise ValueError(f"A stage kind must be an identifier that is not taken, unlike {kind!r}.")
    return reserved_stage(kind, phase)


def reserved_stage(
    kind: str, phase: Phase = "execution", *, calls_back: bool = False
) -> _Declaring:
    """A new built-in's kind has a hyphen, so that it cannot take one that a user already has.

    One that `calls_back` may call a user's function itself, and not through the engine.
    """

    def declare(function: Callable[..., Any]) -> Stage[..., Any]:
        STAGES[kind] = Stage(kind, phase, function, calls_back=calls_back)
        return STAGES[kind]

    return cast("_Declaring", declare)


def is_ponders_own(function: Callable[..., Any]) -> bool:
    return (function.__module__ or "").startswith("ponder.")
