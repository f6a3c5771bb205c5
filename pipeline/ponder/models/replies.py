"""Reads a model's reply into a typed value, in whatever form it came. It never fills a gap."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar, get_args

from pydantic import AliasChoices, BaseModel, ValidationError

from ponder.errors import PonderError, explain
from ponder.models.scanning import scan
from ponder.models.sections import sections
from ponder.reasoning.text import storable

R = TypeVar("R", bound=BaseModel)

TRUNCATED = "reply_truncated"
UNUSABLE = frozenset({TRUNCATED, "reply_empty", "reply_refused", "reply_malformed"})

MAX_REPLY_CHARACTERS = 1_000_000
_DEEPEST_WRAPPER = 4
_OPENS_AS_JSON = re.compile(r"(?:```\w*\s*)?\[?\s*\{")


class Unusable(PonderError):
    """A reply holds no value of the shape that was asked for."""

    retryable = True


def read_reply(text: str, finish_reason: str, shape: type[R]) -> R:
    if finish_reason == "content_filter":
        raise Unusable("reply_refused", "The model refused, or its reply was filtered.")
    if len(text) > MAX_REPLY_CHARACTERS:
        raise _malformed(f"it is over {MAX_REPLY_CHARACTERS:,} characters long.")
    try:
        return _read(_decoded(text), finish_reason == "length", shape)
    except RecursionError:
        raise _malformed("it is nested too deeply.") from None


def _read(text: str, cut_off: bool, shape: type[R]) -> R:
    found = scan(text)
    prose = found.text.strip()
    # Whatever came before an unfinished object may be only its draft.
    if found.unfinished:
        raise _truncated()
    readings = [fields for value in found.values for fields in _objects(value, shape, depth=0)]
    if not cut_off and not _OPENS_AS_JSON.match(prose):
        readings = _as_prose(prose, shape, has_objects=bool(readings)) + readings

    # The fullest reading is the reply. Among equals it is the last, as drafts come first.
    faults = []
    for fields in sorted(filter(None, readings), key=len)[::-1]:
        try:
            return shape.model_validate(storable(fields))
        except ValidationError as error:
            faults.append(explain(error))

    if cut_off:
        raise _truncated()
    if not prose:
        raise Unusable("reply_empty", "The model's reply was empty.")
    raise _malformed(faults[0] if faults else "it has none of the fields that were asked for.")


def _as_prose(text: str, shape: type[BaseModel], *, has_objects: bool) -> list[dict[str, Any]]:
    """Read labelled sections or, for a shape that allows it, plain prose."""
    field_for = partial(_field_for, shape)
    prose_field = getattr(shape, "prose_field", None)
    if prose_field is None or sections(text.partition("\n")[0], field_for):
        return [sections(text, field_for)]
    return [{prose_field: text}] if text and not has_objects else []


def _truncated() -> Unusable:
    return Unusable(TRUNCATED, "The model's reply was truncated before its end.")


def _malformed(why: str) -> Unusable:
    return Unusable("reply_malformed", f"The model's reply was malformed: {why}")


def _decoded(text: str) -> str:
    """Undo the encoding of a whole reply as one JSON string, fenced or not."""
    with suppress(ValueError):
        while quoted := re.fullmatch(r'(?:```\w*\s*)?(".*")(?:\s*```)?', text.strip(), re.DOTALL):
            text = json.loads(quoted[1], strict=False)
    return text.removeprefix("\ufeff")


def _objects(value: Any, shape: type[BaseModel], depth: int) -> Iterator[dict[str, Any]]:
    """The value, and every object that it wraps, each with only the fields of `shape`."""
    if depth > _DEEPEST_WRAPPER:
        return
    match value:
        case dict():
            inner = list(value.values())
        case list():
            inner = value
        case str() if value.lstrip().startswith("{"):
            inner = scan(value).values
        case _:
            return
    for item in inner:
        yield from _objects(item, shape, depth + 1)
    if isinstance(value, dict) and (fields := _fields(value, shape)):
        yield fields


def _fields(value: dict[str, Any], shape: type[BaseModel]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    # A key that is a field's own name wins over another spelling of it.
    for key, item in sorted(value.items(), key=lambda pair: pair[0] in shape.model_fields):
        if (name := _field_for(shape, key)) and item is not None:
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


def _field_for(shape: type[BaseModel], label: str) -> str | None:
    return _spellings(shape).get(_stem(label))


@cache
def _spellings(shape: type[BaseModel]) -> dict[str, str]:
    aliases = {
        _stem(str(alias)): name
        for name, field in shape.model_fields.items()
        if isinstance(field.validation_alias, AliasChoices)
        for alias in field.validation_alias.choices
    }
    return aliases | {_stem(name): name for name in shape.model_fields}


def _stem(label: str) -> str:
    """`Key Insights`, `keyInsights` and `key_insight` are one label."""
    letters = re.sub(r"[\W_]", "", str(label).lower())
    return re.sub(r"ies$|y$|e?s$|e$", "", letters)
