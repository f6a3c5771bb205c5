"""Reads a model's reply into a typed value, in whatever form it came. It never fills a gap."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ponder.errors import PonderError, explain
from ponder.models.replies.moves import read_move
from ponder.models.replies.scanner import FENCED, Scan, scan
from ponder.models.replies.sections import markup, sections
from ponder.models.replies.shapes import field_for, objects_in, required_fields, stem
from ponder.models.requests.schemas import given_schema
from ponder.reasoning.fields import TextReply
from ponder.reasoning.move import MoveReply
from ponder.records.text import MAX_DEPTH, nested_deeper_than, storable

R = TypeVar("R", bound=BaseModel)

TRUNCATED = "reply_truncated"
OVERLONG = "reply_too_long"
"""A code, and the finish reason of a reply of which only the start was kept."""
UNUSABLE = frozenset(
    {TRUNCATED, OVERLONG}
    | {"reply_cut", "reply_empty", "reply_refused", "reply_malformed", "reply_unsound"}
)
FAULT = "error"
"""The finish reason of a reply that its provider cut short for a fault."""

MAX_REPLY_CHARACTERS = 1_000_000
OVER_THE_LIMIT = (
    f"the limit is {MAX_REPLY_CHARACTERS:,} characters. "
    "Check that its provider keeps to max_tokens."
)
_MOST_CHECKS = 20
"""Against a caller's schema, because each may take a process of its own."""
_MOST_ENCODINGS = 8
_OPENS_AS_JSON = re.compile(r"(?:```\w*\s*+)?\[?\s*+\{(?!\\|\w+\})")
_SAYS_NOTHING = re.compile(r"(?:```\w*|[\s`])*+(?:null|None|undefined)?[\s`]*+")
_QUOTED = re.compile(r'(?:```\w*\s*)?(".*")(?:\s*```)?', re.DOTALL)
_ESCAPED_OBJECT = re.compile(r'\{(?:\s|\\n)*+\\"')


class Unusable(PonderError):
    """A reply holds no value of the shape that was asked for."""

    retryable = True


def read_reply(
    text: str, finish_reason: str, shape: type[R], check: Callable[[R], object] | None = None
) -> R:
    if finish_reason == "content_filter":
        raise Unusable("reply_refused", "The model refused, or its reply was filtered.")
    require_intact(text, finish_reason, may_be_cut=True)
    read = _read_move if shape is MoveReply else _read_text if shape is TextReply else _read
    try:
        reply = read(text, finish_reason == "length", shape)
    except RecursionError:
        raise _malformed("it is nested too deeply.") from None
    except ValueError:
        raise _malformed("it has a number that is too long to read.") from None
    try:
        if check:
            check(reply)
    except ValueError as error:
        raise Unusable("reply_unsound", f"The model's reply was unsound: {error}") from None
    return reply


def require_intact(text: str, finish_reason: str, *, may_be_cut: bool) -> None:
    if finish_reason == FAULT:
        raise Unusable("reply_cut", "The provider cut the model's reply short, for a fault.")
    if finish_reason == OVERLONG or len(text) > MAX_REPLY_CHARACTERS:
        raise Unusable(OVERLONG, f"The model's reply was too long: {OVER_THE_LIMIT}")
    if finish_reason == "length" and not may_be_cut:
        raise _truncated()


def _read_text(text: str, cut_off: bool, shape: type[R]) -> R:
    found = scan(text)
    if cut_off or found.still_thinking:
        raise _truncated()
    if not found.text.strip():
        raise _empty()
    return shape(text=storable(found.text).strip("\n").rstrip())


def _read_move(text: str, cut_off: bool, shape: type[R]) -> R:
    reading = read_move(text)
    if cut_off and not reading.whole:
        raise _truncated()
    if nested_deeper_than(MAX_DEPTH, vars(reading)):
        raise _malformed("it is nested too deeply.")
    try:
        return shape.model_validate(storable(vars(reading)))
    except ValidationError as error:
        raise _malformed(explain(error)) from None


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
        if nested_deeper_than(MAX_DEPTH, reading):
            raise _malformed("it is nested too deeply.")
        try:
            return shape.model_validate(storable(reading))
        except ValidationError as error:
            faults.append(explain(error))

    if cut_off:
        raise _truncated()
    if _SAYS_NOTHING.fullmatch(found.text):
        raise _empty()
    raise _malformed(faults[0] if faults else "it has none of the fields that were asked for.")


def _opens_reply(found: Scan, at: int, shape: type[BaseModel]) -> bool:
    """Whether a brace begins the reply itself, and is not only code that prose quotes."""
    key = re.match(r"""\{\s*+["']?([\w ]++)["']?\s*:""", found.text[at : at + 200])
    first = _OPENS_AS_JSON.fullmatch(found.text[: at + 1].lstrip())
    openers = [*list(shape.model_fields)[:1], *required_fields(shape)]
    return bool(first or (key and field_for(shape, key[1]) in openers))


def _as_given(found: Scan) -> list[Any]:
    """Under a caller's schema any JSON value may be right, and no key is respelt."""
    whole = []
    for text in (found.text, *re.findall(FENCED, found.text)):
        with suppress(ValueError):
            whole.append(json.loads(text, strict=False))
    readings = whole or [value for value in reversed(found.values) if value is not None]
    return readings[:_MOST_CHECKS]


def _as_fields(found: Scan, shape: type[BaseModel], cut_off: bool) -> list[Any]:
    """The fullest value comes first. Among equals the last does, as drafts come early."""
    text = found.text.strip()
    values = found.values
    if not cut_off and not _OPENS_AS_JSON.match(text):
        if prose_field := getattr(shape, "prose_field", None):
            values = _among_prose(text, values, shape, prose_field)
        else:
            labelled = sections(text, partial(field_for, shape))
            # Tags around JSON are only its wrapping.
            values = [labelled, *(_holding_fields(values, shape) or _escaped(text) or markup(text))]
    readings = [list(objects_in(value, shape)) for value in values]
    ranked = sorted(filter(None, readings), key=lambda within: max(map(len, within)))
    return [fields for within in reversed(ranked) for fields in within]


def _holding_fields(values: list[Any], shape: type[BaseModel]) -> list[Any]:
    return [value for value in values if any(objects_in(value, shape))]


def _among_prose(text: str, values: list[Any], shape: type[BaseModel], name: str) -> list[Any]:
    """Prose may quote JSON and labels of its own, so only the field's own name marks a reply."""

    def own_field(label: str) -> str | None:
        return next((each for each in shape.model_fields if stem(each) == stem(label)), None)

    if re.search(rf"""["'](?:final_)?{name}\\?["']\s*:""", text, re.IGNORECASE):
        return values or _escaped(text)
    if sections(text.partition("\n")[0], own_field) and name in (own := sections(text, own_field)):
        return [own]
    return [] if _SAYS_NOTHING.fullmatch(text) else [{name: text}]


def _escaped(text: str) -> list[Any]:
    """An object whose quotes are escaped, as if it were inside a JSON string."""
    end = text.rfind("}") + 1
    with suppress(ValueError):
        if opening := _ESCAPED_OBJECT.search(text, 0, end):
            return scan(json.loads(f'"{text[opening.start() : end]}"', strict=False)).values
    return []


def _empty() -> Unusable:
    return Unusable("reply_empty", "The model's reply was empty.")


def _truncated() -> Unusable:
    return Unusable(TRUNCATED, "The model's reply was truncated before its end.")


def _malformed(why: str) -> Unusable:
    return Unusable("reply_malformed", f"The model's reply was malformed: {why}")


def _decoded(text: str) -> str:
    """Undo the encoding of a whole reply as one JSON string, fenced or not."""
    with suppress(ValueError):
        for _ in range(_MOST_ENCODINGS):
            if not (quoted := _QUOTED.fullmatch(text.strip())):
                break
            text = json.loads(quoted[1], strict=False)
    return text.removeprefix("\ufeff")
