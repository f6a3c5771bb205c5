"""Declares strategies: the recipes that jobs follow."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError

from ponder.errors import PonderError, explain, suggestion
from ponder.reasoning import waits  # noqa: F401 - every worker needs the tasks of its stages
from ponder.reasoning.replay import GiveUp
from ponder.reasoning.stage import is_ponders_own
from ponder.reasoning.stages.memory import recall, remember
from ponder.reasoning.stages.output import shape_output
from ponder.records.base import Record
from ponder.records.request import Task
from ponder.records.result import Result

_SWITCH = {"true": "on", "false": "off"}

MemoryUse = Annotated[
    Literal["off", "write", "on"],
    BeforeValidator(lambda given: _SWITCH.get(str(given).lower(), given)),
]
"""With `write` a job is remembered, and with `on` it recalls others too."""

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


def _is_unset(value: object) -> bool:
    """Such an option is not stored, so the last release can still fork the job."""
    return value is None


class Options(Record):
    """The base class of a strategy's options, which is a Pydantic model.

    A job stores its options with the defaults filled in. An unknown option is refused.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    memory: MemoryUse = "off"
    """`off`, `write` to remember the job, or `on` to recall similar jobs too."""
    temperature: float | None = Field(None, ge=0, le=2)
    """Replaces each stage's own temperature."""
    top_p: float | None = Field(None, ge=0, le=1, exclude_if=_is_unset)
    """Is sent with each call, in place of the model's own."""
    reasoning_effort: Effort | None = Field(None, exclude_if=_is_unset)
    """Likewise, to a model that can think."""
    max_unsupported_claims: int = Field(2, ge=0, le=10_000)
    """How many sentences of the answer may hold a figure that nothing in the job supports."""

    def models_named(self) -> list[str]:
        """The models that these options name, which the job's tenant must be allowed."""
        return []

    def tools_named(self) -> list[str]:
        """The tools that these options name, which must be among the job's."""
        return []


F = TypeVar("F", bound=Callable[..., Awaitable[Result]])

STRATEGIES: dict[str, "Strategy"] = {}
"""The newest version of every declared mode, which new jobs take."""
VERSIONS: dict[tuple[str, int], "Strategy"] = {}
"""Every declared strategy, by mode and version."""


@dataclass(frozen=True)
class Strategy:
    mode: str
    version: int
    options: type[Options] | None
    function: Callable[..., Awaitable[Result]]
    uses_tools: bool
    asks: Sequence[str]
    shows: Sequence[str]
    tools: Sequence[str]
    """Its own, which each of its jobs has."""
    shapes_output: bool = False
    """Whether it fits its answer to the `output_schema` itself."""
    gives_way: bool = False
    """Whether a user's strategy may take its name."""

    @property
    def is_built_in(self) -> bool:
        return is_ponders_own(self.function)

    def output_follows(self, task: Task) -> bool:
        return task.output_schema is not None and not self.shapes_output

    def kinds_after(self, kind: str, task: Task) -> list[str]:
        """The kinds of stage that are expected to ask a model about the task, after this one."""
        asks = [*self.asks, *([shape_output.kind] if self.output_follows(task) else [])]
        if kind in asks:
            return asks[asks.index(kind) + 1 :]
        return asks[len(self.asks) :]

    def pin(self, options: dict[str, Any]) -> Options:
        """Check a request's options and fill in the defaults, which may change in a release."""
        shape = self.options or Options
        try:
            return shape.model_validate(options)
        except ValidationError as error:
            unknown = options.keys() - shape.model_fields.keys()
            known = f" Its options are {', '.join(shape.model_fields)}." if unknown else ""
            raise PonderError(
                "invalid_request", f"Bad option for mode {self.mode!r}: {explain(error)}{known}"
            ) from None

    def tuning(self, pinned: dict[str, Any]) -> dict[str, Any]:
        """The options that go to the model, unless the mode has its own option of the same name."""
        own, common = (self.options or Options).model_fields, Options.model_fields
        return {
            name: pinned[name]
            for name in ("top_p", "reasoning_effort")
            if pinned.get(name) is not None and repr(own[name]) == repr(common[name])
        }

    async def start(self, task: Task, pinned: dict[str, Any]) -> Result:
        shape = self.options or Options  # It may have lost an option since the job pinned them.
        options = shape.model_validate({k: v for k, v in pinned.items() if k in shape.model_fields})
        if options.memory == "on" and (recalled := await recall().optional()) and recalled.note:
            task = task.model_copy(update={"recalled": [recalled.note]})
        try:
            result = await self.function(task, *([options] if self.options else []))
        except GiveUp as failure:
            if options.memory != "off":
                await remember(self.mode, f"The job failed with {failure.code}.", None, 0)
            raise
        if not isinstance(result, Result):
            raise TypeError("A strategy must return a Result.")
        if self.output_follows(task):
            output = await shape_output(task, result.answer)
            result = result.model_copy(update={"output": output.value})
        if options.memory != "off":
            passed = getattr(result, "passed", None)
            await remember(self.mode, result.answer, result.confidence, passed)
        return result


def strategy(
    mode: str,
    *,
    version: int = 1,
    options: type[Options] | None = None,
    uses_tools: bool = True,
    asks: Sequence[str] = (),
    shows: Sequence[str] = (),
    tools: Sequence[str] = (),
) -> Callable[[F], F]:
    """Register an `async def` as the mode `mode`.

    The function takes a `Task` and returns a `Result`. If `options` is a subclass of `Options`, the
    function gets an instance as its second argument.

    It is replayed many times, so it may await only stages, `parallel`, `sleep`, `ask` and `child`,
    and must decide from their outputs alone. Raise `version` when a change alters what it awaits.
    Several versions of a mode may be registered: a new job takes the highest, unless its request
    names one as in `refund@1`, and keeps it.

    `tools` names the strategy's own tools or MCP servers. Each of its jobs has them, no request
    for another mode may name them, and no caller's tool can take their place. With
    `uses_tools=False`, a request that names any tool is refused.

    `asks` lists the kinds of its stages that call a model, in their order. Ponder pays to put a
    long request into a provider's cache only when a later stage can read it from there.

    `shows` lists the result's own fields that quote no step, such as `"score"` or `"tally.count"`.
    In a job with restricted steps, only admins see the others.
    """
    if (mode, version) in VERSIONS and not VERSIONS[mode, version].gives_way:
        raise ValueError(f"The mode {mode!r} is taken, at version {version}.")
    if isinstance(tools, str):
        raise TypeError(f"tools is a list of names, such as [{tools!r}].")

    def declare(function: F) -> F:
        _register(Strategy(mode, version, options, function, uses_tools, asks, shows, tuple(tools)))
        return function

    return declare


def reserved_strategy(
    mode: str, *, options: type[Options], shows: Sequence[str], shapes_output: bool
) -> Callable[[F], F]:
    """A new built-in mode, which leaves its name to a user who already has a mode of that name."""

    def declare(function: F) -> F:
        if mode not in STRATEGIES:
            own = {"shapes_output": shapes_output, "gives_way": True}
            _register(Strategy(mode, 1, options, function, False, (), shows, (), **own))
        return function

    return declare


def _register(declared: Strategy) -> None:
    mode = declared.mode
    if mode in STRATEGIES and STRATEGIES[mode].gives_way:
        del VERSIONS[mode, STRATEGIES.pop(mode).version]
    VERSIONS[mode, declared.version] = declared
    STRATEGIES[mode] = max(STRATEGIES.get(mode, declared), declared, key=lambda s: s.version)


def owned_tools() -> set[str]:
    return {name for each in VERSIONS.values() for name in each.tools}


def find_strategy(mode: str) -> Strategy:
    """The newest version of a mode, or the one that is named as in `refund@1`."""
    name, _, version = mode.rpartition("@")
    if mode not in STRATEGIES and name in STRATEGIES:
        known = {str(number): each for (of, number), each in sorted(VERSIONS.items()) if of == name}
        if version not in known:
            message = f"Unknown mode {mode!r}. Its registered versions are {', '.join(known)}."
            raise PonderError("unknown_mode", message)
        return known[version]
    if mode not in STRATEGIES:
        raise PonderError(
            "unknown_mode",
            f"Unknown mode {mode!r}. The modes are {', '.join(sorted(STRATEGIES))}."
            + suggestion(mode, STRATEGIES),
        )
    return STRATEGIES[mode]
