"""Records that many of a job's calls share, so that what follows from each is worked out once."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from ponder.records.base import Record

P = ParamSpec("P")
T = TypeVar("T")


class Lasting(Record):
    __slots__ = ("_derived",)  # A slot is no part of a copy, which may have other values.


L = TypeVar("L", bound=Lasting)


def once_each(function: Callable[Concatenate[L, P], T]) -> Callable[Concatenate[L, P], T]:
    """Keep a function's results on its first argument. No caller may change one."""

    @wraps(function)
    def recalled(record: L, /, *arguments: Any) -> Any:
        try:
            derived = object.__getattribute__(record, "_derived")
            return derived[function, arguments]
        except AttributeError:
            object.__setattr__(record, "_derived", derived := {})
        except KeyError:
            pass
        derived[function, arguments] = found = function(record, *arguments)  # type: ignore[call-arg]
        return found

    return recalled  # type: ignore[return-value]
