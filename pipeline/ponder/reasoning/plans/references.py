"""References in a plan's arguments to the results of earlier steps, such as `$1.items[0].id$`."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ponder.reasoning.plans.dependencies import bare_id
from ponder.records.text import texts_in
from ponder.records.tools import MAX_RESULT_CHARACTERS, as_text

# A key neither starts with a digit nor ends with a space, so "$1.50 or $2" stays money.
_TARGET = r"(\w{1,40})((?:\.[^\W\d][^$.\[\]{}\n]{0,99}(?<! )|\[\d{1,9}\]){0,20})"
_REFERENCE = re.compile(rf"\${_TARGET}\$|\$\{{{_TARGET}\}}|\{{\{{ ?{_TARGET} ?\}}\}}")
_LIKE_AN_ID = re.compile(r"(?:step|var)?_?\d+", re.IGNORECASE)
_NEAR_MISS = re.compile(
    r"\$(?:steps?|var)?_?\d+(?:\.[^\W\d]|\[)\S*|\{\{? ?(?:steps?|var)[._]?\d\S*"
    r"|\$\w+\.[^\W\d]\S{0,200}\$",
    re.IGNORECASE,
)
_PIECE = re.compile(r"\.([^.\[]+)|\[(\d+)\]")
_MOST_CHARACTERS = 10 * MAX_RESULT_CHARACTERS
"""A short plan can refer to a long result any number of times."""


def steps_named_in(value: Any, ids: Collection[str]) -> Iterator[str]:
    """The ID of each step that `value` refers to, whether or not there is such a step."""
    for text in texts_in(value):
        for reference in _REFERENCE.finditer(text):
            name, _ = _parts(reference)
            if step := _step(name, ids) or (_LIKE_AN_ID.fullmatch(name) and name):
                yield step


def near_misses(value: Any, ids: Collection[str]) -> Iterator[str]:
    """What is meant as a reference and is none, and so would reach a tool as text."""

    def unless_sound(reference: re.Match[str]) -> str:
        name, _ = _parts(reference)
        return " " if _step(name, ids) or _LIKE_AN_ID.fullmatch(name) else reference[0]

    for text in texts_in(value):
        yield from _NEAR_MISS.findall(_REFERENCE.sub(unless_sound, text))


@dataclass
class Resolver:
    results: Mapping[str, Any]
    room: int = _MOST_CHARACTERS

    def resolve(self, value: Any) -> Any:
        """Raises `LookupError`. What a result holds is never itself read as a reference."""
        match value:
            case dict():
                return {key: self.resolve(item) for key, item in value.items()}
            case list():
                return [self.resolve(item) for item in value]
            case str() if whole := _REFERENCE.fullmatch(value.strip()):
                return self._target(whole)
            case str():
                return _REFERENCE.sub(lambda reference: as_text(self._target(reference)), value)
        return value

    def _target(self, reference: re.Match[str]) -> Any:
        name, path = _parts(reference)
        if (step := _step(name, self.results)) is None:
            return reference[0]
        found = _follow(self.results[step], path, reference[0])
        self.room -= len(as_text(found)) if self.room >= 0 else 0
        if self.room < 0:
            raise LookupError(f"its references come to over {_MOST_CHARACTERS:,} characters.")
        return found


def _parts(reference: re.Match[str]) -> tuple[str, str]:
    name, path = (group for group in reference.groups() if group is not None)
    return name, path


def _step(name: str, ids: Collection[str]) -> str | None:
    return name if name in ids else _by_bare_id(tuple(ids)).get(bare_id(name))


@lru_cache(maxsize=64)
def _by_bare_id(ids: tuple[str, ...]) -> dict[str, str]:
    return {bare_id(id): id for id in reversed(ids)}


def _follow(value: Any, path: str, written: str) -> Any:
    for key, index in _PIECE.findall(path):
        match value:
            case dict() if key in value:
                value = value[key]
            case list() if index and int(index) < len(value):
                value = value[int(index)]
            case dict():
                raise LookupError(f"{written} finds no {key or index} in an object.")
            case list():
                raise LookupError(f"{written} finds no {key or index} in a list of {len(value)}.")
            case _:
                raise LookupError(f"{written} finds no {key or index} in a plain value.")
    return value
