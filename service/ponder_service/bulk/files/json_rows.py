"""Reads the rows of JSON Lines, or of a JSON list."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ponder.errors import PonderError
from ponder.records.text import storable
from ponder_service.bulk.files import columns
from ponder_service.bulk.files.rows import Row, make_row
from ponder_service.bulk.files.source import Source, quoted

_BETWEEN_ROWS = re.compile(r"(?:[\s,\x1e]++|(?://|#).*+)*+")
_LIST_IN_OBJECT = re.compile(r'\{\s*"([^"\\]*)"\s*:\s*(?=\[)')


def read_rows(source: Source, column: str | None) -> Iterator[Row]:
    names = columns.query_names(column)
    for line, value in _Scanner(source, column).values():
        cells = {names[0]: value} if isinstance(value, str) else value
        if not isinstance(cells, dict):
            raise source.fault(
                line, 'A row must be an object, such as {"query": "…"}, or a string.'
            )
        if all(map(_blank, cells.values())):
            continue
        try:
            query = _query_column(cells, names, column)
        except PonderError as error:
            raise source.fault(line, error.message) from None
        yield make_row(source, line, cells, query)


def _query_column(cells: dict[str, Any], names: Sequence[str], column: str | None) -> str:
    # Exports of a table give every row every key, with null where it has no value.
    filled = [name for name, value in cells.items() if not _blank(value)]
    query = columns.find(filled, names)
    messages = columns.find(filled, ["messages"]) if column is None else None
    if query and messages:
        raise PonderError(
            "invalid_file",
            f"There are both {quoted(query)} and {quoted(messages)}. Choose one with --column.",
        )
    if found := query or messages or columns.find(cells, names):
        return found
    raise PonderError("invalid_file", columns.no_query(list(cells), column))


def _blank(value: Any) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


class _Scanner:
    """Takes one row at a time, so that each has its line, whether or not a list holds them."""

    def __init__(self, source: Source, column: str | None) -> None:
        self._source = source
        self._text = source.text
        self._column = column
        self._decoder = json.JSONDecoder(strict=False, object_pairs_hook=_object)
        self._position = 0
        self._line = 1

    def values(self) -> Iterator[tuple[int, Any]]:
        while character := self._next_character():
            if character == "[":
                yield from self._list()
            elif start := self._wrapped_list():
                self._move(start)
                yield from self._list()
                self._next_character()
                self._move(self._position + 1)
            else:
                yield self._value()

    def _wrapped_list(self) -> int | None:
        """Where the list starts in an object that holds nothing else: `{"rows": […]}`."""
        found = _LIST_IN_OBJECT.match(self._text, self._position)
        if not found or columns.fold(found[1]) in ("messages", columns.fold(self._column or "")):
            return None
        return found.end() if len(self._decode()[0]) == 1 else None

    def _list(self) -> Iterator[tuple[int, Any]]:
        opened = self._line
        self._move(self._position + 1)
        while (character := self._next_character()) != "]":
            if not character:
                raise self._source.fault(
                    opened, "This list is never closed. Is the file cut short?"
                )
            line, value = self._value()
            if isinstance(value, dict) and value.keys() == {"role", "content"}:
                raise self._source.fault(line, 'Write a conversation as {"messages": […]}.')
            yield line, value
        self._move(self._position + 1)

    def _value(self) -> tuple[int, Any]:
        line = self._line
        value, end = self._decode()
        self._move(end)
        return line, value

    def _decode(self) -> tuple[Any, int]:
        try:
            value, end = self._decoder.raw_decode(self._text, self._position)
            return storable(value), end
        except json.JSONDecodeError as error:
            what = error.msg.removesuffix(" at")
            cause = f"This is not valid JSON: {what} at line {error.lineno}, column {error.colno}."
        except PonderError as error:
            cause = error.message
        except RecursionError:
            cause = "This is nested too deeply."
        except ValueError:
            cause = "A number here is too long."
        raise self._source.fault(self._line, cause)

    def _next_character(self) -> str:
        skipped = _BETWEEN_ROWS.match(self._text, self._position)
        assert skipped
        self._move(skipped.end())
        return self._text[self._position : self._position + 1]

    def _move(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # The NULs that pad a text go before `storable` would turn them into visible characters.
    value = {name: item.rstrip("\x00") if isinstance(item, str) else item for name, item in pairs}
    if len(value) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise PonderError("invalid_file", f"The key {quoted(name)} is given twice.")
    return value
