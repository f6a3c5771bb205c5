"""Runs a strategy against a job's record, to learn what the job needs next.

There is no event loop. Awaiting a stage yields it to `_Walk`, which answers with the recorded
output, or throws the recorded failure, or, where there is neither yet, stops that branch.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from ponder.errors import PonderError
from ponder.reasoning.stage import Invocation, StageFailed

T = TypeVar("T")

_BLOCKED: Any = object()
_MOST_CLEANUPS = 100


class Departure(PonderError):
    """The strategy's code no longer fits the job's record."""

    def __init__(self, how: str) -> None:
        super().__init__(
            "strategy_changed",
            f"The strategy changed under this job: {how}. "
            "Resume it on workers with the code that started it, or cancel it.",
        )


class GiveUp(PonderError):
    """A strategy raises `GiveUp(code, message)` to fail its job. The job's chain is kept."""


@dataclass(frozen=True)
class _Parallel(Generic[T]):
    branches: list[Awaitable[T]]

    def __repr__(self) -> str:
        return "<parallel(), which only a strategy can await>"

    def __await__(self) -> Generator[Any, Any, list[T]]:
        outputs: list[T] = yield self
        return outputs


def parallel(branches: Iterable[Awaitable[T]]) -> Awaitable[list[T]]:
    """Run stages side by side, and return their outputs in order.

    A branch may also be a coroutine that awaits stages of its own. If branches fail and the
    strategy catches `StageFailed`, the others finish, and then the first failure is raised.
    """
    return _Parallel(list(branches))


@dataclass(frozen=True)
class Branch(Generic[T]):
    needs: Collection[str]
    """The names of earlier branches."""
    start: Callable[[dict[str, T]], Awaitable[T]]
    """Is given their outputs."""


@dataclass(frozen=True)
class _Dataflow(Generic[T]):
    nodes: Mapping[str, Branch[T]]

    def __await__(self) -> Generator[Any, Any, dict[str, T]]:
        outputs: dict[str, T] = yield self
        return outputs


def dataflow(nodes: Mapping[str, Branch[T]]) -> Awaitable[dict[str, T]]:
    """Like `parallel`, but each branch waits for those that it needs, and for no others."""
    return _Dataflow(nodes)


@dataclass(frozen=True)
class Wanted:
    """A stage that the strategy awaits, and that has no output yet."""

    invocation: Invocation[Any]
    chord: str | None
    """The key of the `parallel` that awaits it directly, if one does."""


@dataclass(frozen=True)
class Progress(Generic[T]):
    """Either the stages wanted, by key, or the strategy's result."""

    wanted: dict[str, Wanted]
    result: T | None


class Replay(Generic[T]):
    """One run of a strategy. It can be left where it stands, and given more of the record later."""

    def __init__(self, run: Awaitable[T], *, hasty: bool = False) -> None:
        """If it is `hasty`, a branch's failure is raised without waiting for the other branches."""
        self._walk = _Walk(hasty)
        self._root = self._walk.drive(run, path="")
        self.awaiting = 0
        """How many stages it stands at. They are the last in the record, and the next `given` needs
        only those and later ones. At 0 it cannot go on: branches that are coroutines would then
        interleave by their timing, and differ from a replay that starts afresh."""

    def given(self, outputs: Mapping[str, Any], unfinished: Collection[str] = ()) -> Progress[T]:
        """Go on with the stages' `outputs`. It must also reach every `unfinished` stage.

        The output of a stage that failed is its `StageFailed`.
        """
        walk, result = self._walk, None
        walk.outputs, walk.reached, walk.wanted, self.awaiting = outputs, set(), {}, 0
        try:
            self.awaiting = _stages_in(next(self._root))
        except StopIteration as returned:
            result = returned.value
        if not self.awaiting:
            self._root.close()
        for key in (*outputs, *unfinished):
            if key not in walk.reached:
                found = next((other for other in walk.wanted if other not in unfinished), None)
                raise Departure(f"expected stage {key}, found {found or 'the end of its branch'}")
        walk.outputs, walk.reached = {}, set()
        return Progress(walk.wanted, result)


def _stages_in(awaited: object) -> int:
    """0 unless each branch is exactly one stage."""
    if not isinstance(awaited, _Parallel):
        return isinstance(awaited, Invocation)
    single = (isinstance(each, Invocation) and not each.retries for each in awaited.branches)
    return len(awaited.branches) if all(single) else 0


@contextmanager
def _abandoning(awaits: Generator[Any, Any, Any]) -> Iterator[Generator[Any, Any, Any]]:
    """Closing a coroutine runs its `finally` blocks. What they await is not wanted yet."""
    try:
        yield awaits
    finally:
        for _ in range(_MOST_CLEANUPS):
            with suppress(Exception):
                awaits.close()
                break


@dataclass(frozen=True)
class _Thrown:
    failure: StageFailed


@dataclass
class _Walk:
    hasty: bool
    outputs: Mapping[str, Any] = field(default_factory=dict)
    reached: set[str] = field(default_factory=set)
    wanted: dict[str, Wanted] = field(default_factory=dict)

    def drive(
        self, run: Awaitable[Any], path: str, chord: str | None = None
    ) -> Generator[object, None, Any]:
        """Yields what it cannot get past, and tries that again when it is resumed.

        Keys count within a branch, so they do not depend on which branch finishes first.
        """
        counts: Counter[str] = Counter()
        value: Any = None
        with _abandoning(run.__await__()) as awaits:
            while True:
                try:
                    thrown = isinstance(value, _Thrown)
                    awaited = awaits.throw(value.failure) if thrown else awaits.send(value)
                except StopIteration as returned:
                    return returned.value
                kind = awaited.stage.kind if isinstance(awaited, Invocation) else "parallel"
                counts[kind] += 1
                key = f"{path}{kind}.{counts[kind]}"
                while (value := self._answer(key, awaited, chord)) is _BLOCKED:
                    yield awaited

    def _answer(self, key: str, awaited: object, chord: str | None) -> Any:
        match awaited:
            case Invocation():
                return self._stage(key, Wanted(awaited, chord))
            case _Parallel():
                return self._parallel(key, awaited.branches)
            case _Dataflow():
                return self._dataflow(key, awaited.nodes)
        raise TypeError("A strategy may await only stages, parallel(), sleep(), ask() and child().")

    def _branch(self, run: Awaitable[Any], path: str, chord: str | None = None) -> Any:
        with closing(self.drive(run, path, chord)) as branch:
            try:
                next(branch)
            except StopIteration as returned:
                return returned.value
            except StageFailed as failure:
                return _Thrown(failure)
        return _BLOCKED

    def _stage(self, key: str, wanted: Wanted) -> Any:
        self.reached.add(key)
        if key in self.outputs:
            output = self.outputs[key]
            return _Thrown(output) if isinstance(output, StageFailed) else output
        self.wanted[key] = wanted
        return _BLOCKED

    def _parallel(self, key: str, branches: list[Awaitable[Any]]) -> Any:
        values = [
            self._branch(run, f"{key}/{index}/", key if isinstance(run, Invocation) else None)
            for index, run in enumerate(branches)
        ]
        return self._setback(values) or values

    def _dataflow(self, key: str, nodes: Mapping[str, Branch[Any]]) -> Any:
        values: dict[str, Any] = {}
        for index, (name, node) in enumerate(nodes.items()):
            if not self._setback([values.get(need, _BLOCKED) for need in node.needs]):
                run = node.start({need: values[need] for need in node.needs})
                values[name] = self._branch(run, f"{key}/{index}/")
        return self._setback(values.values()) or (values if len(values) == len(nodes) else _BLOCKED)

    def _setback(self, values: Collection[Any]) -> Any:
        """Only once every branch has ended is the first failure the same on every replay."""
        thrown = next((value for value in values if isinstance(value, _Thrown)), None)
        blocked = any(value is _BLOCKED for value in values)
        return _BLOCKED if blocked and not (thrown and self.hasty) else thrown
