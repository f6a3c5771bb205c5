"""Reads the values in a YAML file, and keeps each scalar as it was typed.

PyYAML's loaders make False of `no` and 7 of `007`, and bound neither aliases nor depth. So the
values are built from its parser's events.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from ponder.errors import PonderError
from ponder.records.text import MAX_DEPTH, storable
from ponder_service.bulk.files import promptfoo
from ponder_service.bulk.files.rows import as_typed
from ponder_service.bulk.files.source import MAX_BYTES, Source, quoted

MAX_VALUES = 2_000_000

_NULLS = ("", "~", "null", "Null", "NULL")
_LITERAL = re.compile(r"true|false|0|-?[1-9][0-9]{0,17}")
_FRACTION = re.compile(r"-?(?:0|[1-9][0-9]{0,17})\.[0-9]+")
_HARMLESS_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map"))}


class _TypedFraction(float):
    """`1.10` is a number in a JSON Schema, and those four characters as an expected answer."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


class _LinedList(list[Any]):
    lines: list[int]
    """Where each item starts."""


def read_values(source: Source, column: str | None) -> Iterator[tuple[int, Any]]:
    """Each row with its line, whether or not a list holds it."""
    for line, value in _YamlBuilder(source).documents():
        if promptfoo.is_config(value, column):
            yield line, value
            value = value.get("tests") or _no_items()
        elif isinstance(value, dict) and len(value) == 1 and "messages" not in value:
            [inner] = value.values()
            value = inner if isinstance(inner, list) else value
        if isinstance(value, _LinedList):
            items = zip(value.lines, value, strict=True)
            yield from ((line, _row(item)) for line, item in items if item is not None)
        elif isinstance(value, str):
            raise source.fault(
                line,
                "This is one text, and not a list or an object. A dash or a key's colon "
                "needs a plain space after it. If each line is a query, give --format lines.",
            )
        elif value is not None:
            yield line, _row(value)


def _row(value: Any) -> Any:
    """Its cells are text, as in a CSV file."""
    if not isinstance(value, dict):
        return as_typed(value)
    return {name: as_typed(cell) for name, cell in value.items()}


def _no_items() -> _LinedList:
    items = _LinedList()
    items.lines = []
    return items


class _YamlBuilder:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._events: Iterator[Any] = yaml.parse(source.text, yaml.CSafeLoader)
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}
        """Each with the values, characters and levels that an alias of it adds."""
        self._values = self._characters = self._deepest = 0

    def documents(self) -> Iterator[tuple[int, Any]]:
        try:
            for event in self._events:
                if isinstance(event, yaml.NodeEvent):
                    yield _line(event), self._value(event, 1)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise self._source.fault(line, f"This is not valid YAML: {error.problem}.") from None
        except yaml.reader.ReaderError as error:
            line = self._source.text.encode().count(b"\n", 0, error.position) + 1
            raise self._source.fault(line, f"This is not valid YAML: {error.reason}.") from None

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._fault(
                    event, f"No value before this is named {quoted(f'&{event.anchor}')}."
                )
            value, values, characters, levels = self._anchors[event.anchor]
            self._count(event, values, characters, depth + levels)
            return value
        if event.tag not in _HARMLESS_TAGS:
            raise self._fault(event, f"Remove the tag {quoted(event.tag, 80)}.")

        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        self._count(event, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._list(depth + 1)
        else:
            value = self._object(depth + 1)
        if event.anchor:
            added = (self._values - values, self._characters - characters, self._deepest - depth)
            self._anchors[event.anchor] = (value, *added)
        self._deepest = max(self._deepest, deepest)
        return value

    def _list(self, depth: int) -> _LinedList:
        items = _no_items()
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._value(event, depth))
            items.lines.append(_line(event))
        return items

    def _object(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._fault(event, "A key must be text. Put quotes around a {{var}}.")
            self._value(event, depth)
            key, value = storable(event.value), self._value(next(self._events), depth)
            if key in own:
                raise self._fault(event, f"The key {quoted(key)} is given twice.")
            if key != "<<" or event.style:
                own[key] = value
                continue
            for each in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(each, dict):
                    raise self._fault(event, "'<<' can merge only objects.")
                merged |= each
        return merged | own

    def _count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._fault(event, f"This is nested over {MAX_DEPTH} levels deep.")
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            limits = f"{MAX_VALUES:,} values or {MAX_BYTES:,} characters"
            raise self._fault(event, f"With its aliases written out, the file is over {limits}.")

    def _fault(self, event: Any, cause: str) -> PonderError:
        return self._source.fault(_line(event), cause)


def _scalar(event: yaml.ScalarEvent) -> Any:
    """Only what JSON would write in the same way is anything but text."""
    text = event.value
    if event.style or event.tag:
        return storable(text)
    if text in _NULLS:
        return None
    if _FRACTION.fullmatch(text):
        return _TypedFraction(text)
    return json.loads(text) if _LITERAL.fullmatch(text) else text


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
