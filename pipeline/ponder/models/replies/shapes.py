"""Fits a value that a model wrote to the fields of a shape, however it wrapped and spelt them."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, get_args

from pydantic import AliasChoices, BaseModel

from ponder.models.replies.scanner import scan

_DEEPEST_WRAPPER = 4
_QUALIFIERS = re.compile(
    r"\b(?:possible|potential|key|main|overall|final|remaining|found|identified|level|score)\b"
)


def required_fields(shape: type[BaseModel]) -> list[str]:
    return [name for name, field in shape.model_fields.items() if field.is_required()]


def objects_in(value: Any, shape: type[BaseModel], depth: int = 0) -> Iterator[dict[str, Any]]:
    """The value, and every object that it wraps, each with only the fields of `shape`."""
    if depth > _DEEPEST_WRAPPER:
        return
    match value:
        case dict():
            inner = list(value.values())
        case list():
            inner = value
        case str() if "{" in value:
            inner = scan(value).values
        case _:
            return
    fields = _fields(value, shape) if isinstance(value, dict) else {}
    # Dots in a required field's place are the format being echoed.
    if fields and not any(fields.get(name) in ("...", "…") for name in required_fields(shape)):
        yield fields
    for item in inner:
        yield from objects_in(item, shape, depth + 1)


def _fields(value: dict[str, Any], shape: type[BaseModel]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    # A key that is a field's own name wins over another spelling of it.
    for key, item in sorted(value.items(), key=lambda pair: pair[0] in shape.model_fields):
        if (name := field_for(shape, key)) and item is not None:
            fields[name] = _nested(item, shape.model_fields[name].annotation)
    return fields


def _nested(value: Any, annotation: Any) -> Any:
    """Respell the keys of the objects inside a field too."""
    for inner in (annotation, *get_args(annotation)):
        if isinstance(inner, type) and issubclass(inner, BaseModel):
            if isinstance(value, list):
                return [_nested(item, inner) for item in value]
            if isinstance(value, dict):
                return _fields(value, inner) or {k: _nested(v, inner) for k, v in value.items()}
    return value


def field_for(shape: type[BaseModel], label: str) -> str | None:
    return _spellings(shape).get(stem(label))


@cache
def _spellings(shape: type[BaseModel]) -> dict[str, str]:
    aliases = {
        stem(str(alias)): name
        for name, field in shape.model_fields.items()
        if isinstance(field.validation_alias, AliasChoices)
        for alias in field.validation_alias.choices
    }
    return aliases | {stem(name): name for name in shape.model_fields}


def stem(label: str) -> str:
    """`Key Insights`, `keyInsights` and `key_insight` are one label."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", str(label)).lower()
    letters = "".join(_QUALIFIERS.sub("", words).split() or words.split())
    return re.sub(r"ies$|y$|e?s$|e$", "", letters)
