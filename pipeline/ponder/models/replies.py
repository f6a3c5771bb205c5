"""Reads a model's reply into a typed value, in whatever form it came. It never fills a gap."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar, get_args

from pydantic import AliasChoices, BaseModel, ValidationError

from ponder.errors import PonderError, explain
from ponder.models.scanning import Scan, scan
from ponder.models.schemas import given_schema
from ponder.models.sections import markup, sections
from ponder.reasoning.text import nested_deeper_than, storable

R = TypeVar("R", bound=BaseModel)

TRUNCATED = "reply_truncated"
UNUSABLE = frozenset({TRUNCATED, "reply_empty", "reply_refused", "reply_malformed"})

MAX_REPLY_CHARACTERS = 1_000_000
_DEEPEST_VALUE = 64
_DEEPEST_WRAPPER = 4
_OPENS_AS_JSON = re.compile(r"(?:```\w*\s*+)?\[?\s*+\{(?!\\|\w+\})")
_SAYS_NOTHING = re.compile(r"(?:```\w*|[\s`])*+(?:null|None|undefined)?[\s`]*+")
_ESCAPED_OBJECT = re.compile(r'\{(?:\s|\\n)*+\\".*\}', re.DOTALL)
_QUALIFIERS = re.compile(
    r"\b(?:possible|potential|key|main|overall|final|remaining|found|identified|level|score)\b"
)


class Unusable(PonderError):
    """A reply holds no value of the shape that was asked for."""

    retryable = True


def read_reply(text: str, finish_reason: str, shape: type[R]) -> R:
    if finish_reason == "content_filter":
        raise Unusable("reply_refused", "The model refused, or its reply was filtered.")
    if len(text) > MAX_REPLY_CHARACTERS:
        raise _malformed(f"it is over {MAX_REPLY_CHARACTERS:,} characters long.")
    try:
        return _read(text, finish_reason == "length", shape)
    except RecursionError:
        raise _malformed("it is nested too deeply.") from None
    except ValueError:
        raise _malformed("it has a number that is too long to read.") from None


def _read(text: str, cut_off: bool, shape: type[R]) -> R:
    given = given_schema(shape) is not None
    found = scan(text if given else _decoded(text))
    # Whatever came before an unfinished reply may be only its draft.
    if found.still_thinking or any(
        cut_off or _opens_reply(found, at, shape) for at in found.unclosed
    ):
        raise _truncated()

    faults = []
    for reading in _as_given(found) if given else _as_fields(found, shape, cut_off):
        if nested_deeper_than(_DEEPEST_VALUE, reading):
            raise RecursionError
        try:
            return shape.model_validate(storable(reading))
        except ValidationError as error:
            faults.append(explain(error))

    if cut_off:
        raise _truncated()
    if _SAYS_NOTHING.fullmatch(found.text):
        raise Unusable("reply_empty", "The model's reply was empty.")
    raise _malformed(faults[0] if faults else "it has none of the fields that were asked for.")


def _opens_reply(found: Scan, at: int, shape: type[BaseModel]) -> bool:
    """Whether a brace begins the reply itself, and is not only code that prose quotes."""
    key = re.match(r"""\{\s*["']?([\w ]+)["']?\s*:""", found.text[at : at + 200])
    first = _OPENS_AS_JSON.fullmatch(found.text[: at + 1].lstrip())
    return bool(first or (key and _field_for(shape, key[1]) in _required(shape)))


def _as_given(found: Scan) -> list[Any]:
    """Under a caller's schema any JSON value may be right, and no key is respelt."""
    whole = []
    for text in (found.text, *re.findall(r"```\w*\n(.*?)```", found.text, re.DOTALL)):
        with suppress(ValueError):
            whole.append(json.loads(text, strict=False))
    return whole or [value for value in reversed(found.values) if value is not None]


def _as_fields(found: Scan, shape: type[BaseModel], cut_off: bool) -> list[Any]:
    """The fullest value comes first. Among equals the last does, as drafts come early."""
    text = found.text.strip()
    values = found.values
    if not cut_off and not _OPENS_AS_JSON.match(text):
        if prose_field := getattr(shape, "prose_field", None):
            values = _among_prose(text, values, shape, prose_field)
        else:
            labelled = sections(text, partial(_field_for, shape))
            # Tags around JSON are only its wrapping.
            values = [labelled, *(_holding_fields(values, shape) or _escaped(text) or markup(text))]
    readings = [list(_objects(value, shape, depth=0)) for value in values]
    ranked = sorted(filter(None, readings), key=lambda within: max(map(len, within)))
    return [fields for within in reversed(ranked) for fields in within]


def _holding_fields(values: list[Any], shape: type[BaseModel]) -> list[Any]:
    return [value for value in values if any(_objects(value, shape, depth=0))]


def _among_prose(text: str, values: list[Any], shape: type[BaseModel], name: str) -> list[Any]:
    """Prose may quote JSON and labels of its own, so only the field's own name marks a reply."""

    def field_for(label: str) -> str | None:
        return next((each for each in shape.model_fields if _stem(each) == _stem(label)), None)

    if re.search(rf"""["'](?:final_)?{name}\\?["']\s*:""", text, re.IGNORECASE):
        return values or _escaped(text)
    if sections(text.partition("\n")[0], field_for):
        return [sections(text, field_for)]
    return [] if _SAYS_NOTHING.fullmatch(text) else [{name: text}]


def _escaped(text: str) -> list[Any]:
    """An object whose quotes are escaped, as if it were inside a JSON string."""
    with suppress(ValueError):
        if escaped := _ESCAPED_OBJECT.search(text):
            return scan(json.loads(f'"{escaped[0]}"', strict=False)).values
    return []


def _required(shape: type[BaseModel]) -> list[str]:
    return [name for name, field in shape.model_fields.items() if field.is_required()]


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
        case str() if "{" in value:
            inner = scan(value).values
        case _:
            return
    fields = _fields(value, shape) if isinstance(value, dict) else {}
    # Dots in a required field's place are the format being echoed.
    if fields and not any(fields.get(name) in ("...", "…") for name in _required(shape)):
        yield fields
    for item in inner:
        yield from _objects(item, shape, depth + 1)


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
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", str(label)).lower()
    letters = "".join(_QUALIFIERS.sub("", words).split() or words.split())
    return re.sub(r"ies$|y$|e?s$|e$", "", letters)
