"""References in a plan's arguments to the results of earlier steps, such as `$1.items[0].id$`."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ponder.reasoning.plans.dependencies import bare_id
from ponder.records.tools import as_text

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


def steps_named_in(value: Any, ids: Collection[str]) -> Iterator[str]:
    """The ID of each step that `value` refers to, whether or not there is such a step."""
    for text in _texts(value):
        for reference in _REFERENCE.finditer(text):
            name, _ = _parts(reference)
            if step := _step(name, ids) or (_LIKE_AN_ID.fullmatch(name) and name):
                yield step


def near_misses(value: Any, ids: Collection[str]) -> Iterator[str]:
    """What is meant as a reference and is none, and so would reach a tool as text."""

    def unless_sound(reference: re.Match[str]) -> str:
        name, _ = _parts(reference)
        return " " if _step(name, ids) or _LIKE_AN_ID.fullmatch(name) else reference[0]

    for text in _texts(value):
        yield from _NEAR_MISS.findall(_REFERENCE.sub(unless_sound, text))


def resolve(value: Any, results: Mapping[str, Any]) -> Any:
    """Raises `LookupError`. What a result holds is never itself read as a reference."""

    def target(reference: re.Match[str]) -> Any:
        name, path = _parts(reference)
        step = _step(name, results)
        return reference[0] if step is None else _follow(results[step], path, reference[0])

    match value:
        case dict():
            return {key: resolve(item, results) for key, item in value.items()}
        case list():
            return [resolve(item, results) for item in value]
        case str() if whole := _REFERENCE.fullmatch(value.strip()):
            return target(whole)
        case str():
            return _REFERENCE.sub(lambda reference: as_text(target(reference)), value)
    return value


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _parts(reference: re.Match[str]) -> tuple[str, str]:
    name, path = (group for group in reference.groups() if group is not None)
    return name, path


def _step(name: str, ids: Collection[str]) -> str | None:
    return name if name in ids else next((id for id in ids if bare_id(id) == bare_id(name)), None)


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
