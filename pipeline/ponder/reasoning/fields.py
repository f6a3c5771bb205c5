"""Field types for models' replies. Each takes the forms that models really write."""

import json
import re
from contextlib import suppress
from typing import Annotated, Any, ClassVar

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    WithJsonSchema,
)

LEVELS = {"very low": 0.1, "low": 0.3, "medium": 0.6, "high": 0.8, "very high": 0.95}
_LEVELS_AND_SYNONYMS = LEVELS | {"moderate": LEVELS["medium"]}

_BULLET = re.compile(
    r"([ \t]*)(?:[-*+•–][ \t]|\(?\d{1,3}[.)][ \t]|\**(?:step|issue) \d{1,3}[:.]\**)", re.IGNORECASE
)
_NOTHING = re.compile(r"(?:none|n/a|null|nil|nothing|\[\]|-)?\.?", re.IGNORECASE)
_NUMBER = re.compile(
    r"(?:about|around|roughly|approximately|~|[a-z ]+\()?\s*(\d*[.,]?\d++)(?!e)"
    r"\s*(?:(%|percent)|(?:/|out of)\s*(\d+))?"
)
_LEVEL = re.compile(r"((?:very[ -])?\w++)(?: confidence)?(?! \w)")


class Reply(BaseModel):
    """The shape in which a stage asks a model to reply. Descriptions are shown to the model."""

    prose_field: ClassVar[str | None] = None
    """The field that a reply in plain prose fills. Without one, prose is unusable."""


def essentials(*names: str) -> ConfigDict:
    """As a reply's `model_config`: a small model is asked for these fields alone."""
    return ConfigDict(json_schema_extra={"essentials": list(names)})


def _prose(value: Any) -> Any:
    match value:
        case bool():
            return str(value).lower()
        case int() | float():
            return str(value)
        case list():
            return "\n".join(lines(value))
        case dict() if "type" not in value:  # With that key, it is the schema being echoed.
            return "\n".join(lines(value))
    return value


def _line(item: Any) -> str:
    match item:
        case None:
            return ""
        case dict() if any(str(key).lower() in ("name", "title", "description") for key in item):
            return ": ".join(filter(None, map(_line, item.values())))
        case dict():
            return "; ".join(f"{key}: {_line(value)}" for key, value in item.items())
        case list():
            return ", ".join(map(_line, item))
    return str(item).strip()


def lines(value: Any) -> list[str]:
    if isinstance(value, str) and value.startswith("["):
        with suppress(ValueError):
            value = json.loads(value)
    match value:
        case str():
            items: list[Any] = _bulleted(value) or value.splitlines()
        case dict() if not any(str(key).lower() in ("name", "title") for key in value):
            items = [f"{key}: {_line(item)}" for key, item in value.items()]
        case list():
            items = value
        case _:
            items = [value]
    return [line for line in map(_line, items) if not _NOTHING.fullmatch(line)]


def _bulleted(text: str) -> list[str]:
    """A list's items. What is indented belongs to the item above, and other text ends the list."""
    items: list[list[str]] = []
    margin = None
    for line in filter(str.strip, text.splitlines()):
        bullet = _BULLET.match(line)
        indent = len(line) - len(line.lstrip())
        if bullet and (margin is None or indent <= margin):
            margin = indent
            items.append([re.sub(r'^"([^"]*)"$', r"\1", line[bullet.end() :].strip())])
        elif margin is None:
            items += [] if line.rstrip().endswith(":") else [[line]]
        elif indent > margin or line.lstrip()[0].islower():
            items[-1].append(line.strip())
        else:
            break
    return [] if margin is None else [" ".join(item) for item in items]


def _names(value: Any) -> list[str]:
    """Short identifiers, which models also run together on one line."""
    if isinstance(value, list):
        value = [item.get("name", item) if isinstance(item, dict) else item for item in value]
    parts = (part for line in lines(value) for part in re.split(r"[,;]| and ", line))
    return list(dict.fromkeys(filter(None, (part.strip(" []`'\"") for part in parts))))


def _confidence(value: Any) -> float | None:
    """A share from 0 to 1, or None where the model gave none that has one meaning."""
    if type(value) is float and 0 <= value <= 1:
        return value
    if isinstance(value, dict):
        value = next((value[key] for key in ("score", "value", "level") if key in value), None)
    text = str(value).lower().replace("_", " ").strip(" *\"'")[:100]
    if number := _NUMBER.match(text):
        amount = float(number[1].replace(",", "."))
        # A bare 85 can only be a percentage, but a bare 4 may be out of 5, 10 or 100.
        scale = int(number[3]) if number[3] else 100 if number[2] or amount > 10 else 1
        return amount / scale if scale and amount <= scale else None
    level = _LEVEL.match(text)
    return _LEVELS_AND_SYNONYMS.get(level[1].replace("-", " ")) if level else None


Prose = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), BeforeValidator(_prose)
]
"""Text that must be there."""

Line = Annotated[str, BeforeValidator(_line)]
"""Text that may be empty."""

Lines = Annotated[list[str], BeforeValidator(lines)]
Names = Annotated[list[str], BeforeValidator(_names)]

NUMERAL = Field(json_schema_extra={"numeral": True})
"""Marks text, or a list of it, that a model's grammar may hold to whole numbers."""

Share = Annotated[
    float | None, BeforeValidator(_confidence), WithJsonSchema({"type": "number", "share": True})
]
"""A number from 0 to 1, which may be given as one of the `LEVELS`."""

Confidence = Annotated[Share, Field(description="how sure you are, from 0 to 1")]

Score = Annotated[
    float, BeforeValidator(_confidence), WithJsonSchema({"type": "number", "share": True})
]
"""A share that must be there."""


Working = Annotated[
    Line, Field(description="your working, step by step", json_schema_extra={"stepwise": True})
]
"""Comes first in a reply, because a model cannot think about what it has already written."""


class FinalReply(Reply):
    prose_field = "answer"

    reasoning: Working = ""
    answer: Prose = Field(
        description="the whole answer, for a reader who does not see your working",
        validation_alias=AliasChoices("answer", "final_answer", "response"),
    )


class TextReply(Reply):
    """Whatever the model writes, with no form asked of it."""

    text: str
