"""Compares values as JSON has them: 1 is 1.0, but is not true."""

from typing import Any


def equal(one: Any, other: Any) -> bool:
    return holds(one, other) and holds(other, one)


def holds(given: Any, expected: Any) -> bool:
    """Whether they are equal but for fields that only `given` has."""
    match given, expected:
        case dict(), dict():
            return all(key in given and holds(given[key], expected[key]) for key in expected)
        case list(), list():
            return len(given) == len(expected) and all(map(holds, given, expected))
    return bool(given == expected) and isinstance(given, bool) == isinstance(expected, bool)
