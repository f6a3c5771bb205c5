"""Records that many of a job's calls share, so that what follows from each is worked out once.

`of_each` is for a list that grows, and `once_each` for arguments that differ from record to record.
No caller may change a result.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from ponder.records.base import Record

P = ParamSpec("P")
T = TypeVar("T")

_FEW = 8
"""So few records are quicker to go through than to remember."""
_MOST_ADDED = 64
"""How far from a list's end the last list is looked for."""


class Lasting(Record):
    __slots__ = ("_derived",)  # A slot is no part of a copy, which may have other values.


L = TypeVar("L", bound=Lasting)


def once_each(function: Callable[Concatenate[L, P], T]) -> Callable[Concatenate[L, P], T]:
    """Keep a function's results on its first argument."""

    @wraps(function)
    def recalled(record: L, /, *arguments: Any) -> Any:
        derived, name = _derived_from(record), (function, arguments)
        if name not in derived:
            derived[name] = function(record, *arguments)  # type: ignore[call-arg]
        return derived[name]

    return recalled  # type: ignore[return-value]


def of_each(function: Callable[..., T], records: Sequence[L], *arguments: Any) -> list[T]:
    """Its result for each record. If they go on from a list that it has seen, so does the work.

    A list's results are kept on its last record, until a longer list takes them over.
    """
    if len(records) <= _FEW:
        return [function(record, *arguments) for record in records]
    name = (of_each, function, arguments)
    results: list[T] = []
    for record in reversed(records[-_MOST_ADDED:]):
        if kept := _derived_from(record).pop(name, None):
            before, found = kept
            if [*before, record] == list(records[: len(found)]):
                results = found
            break
    results += [function(record, *arguments) for record in records[len(results) :]]
    _derived_from(records[-1])[name] = records[:-1], [*results]
    return results


def _derived_from(record: Lasting) -> dict[object, Any]:
    try:
        derived: dict[object, Any] = object.__getattribute__(record, "_derived")
    except AttributeError:
        object.__setattr__(record, "_derived", derived := {})
    return derived
