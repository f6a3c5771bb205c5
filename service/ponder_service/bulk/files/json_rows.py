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

_UP_TO_A_ROW = re.compile(r"(?:[\s,\x1e]++|(?://|#).*+)*+(?=.)")
_LIST_END = re.compile(r"\](?:\s*+\})?")
_LIST_IN_OBJECT = re.compile(r'\{\s*"([^"\\]*)"\s*:\s*\[')


def read_rows(source: Source, column: str | None) -> Iterator[Row]:
    names = columns.query_names(column)
    for line, value in _values(source, column):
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


def _values(source: Source, column: str | None) -> Iterator[tuple[int, Any]]:
    """Each row with its line, whether or not a list holds it."""
    text, conversations = source.text, ("messages", columns.fold(column or ""))
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_object)
    start = end = opened = 0
    line = 1
    while gap := _UP_TO_A_ROW.match(text, end):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        if opened and (closing := _LIST_END.match(text, start)):
            opened, end = 0, closing.end()
        elif not opened and text[start] == "[":
            opened, end = line, start + 1
        else:
            value, end = _value_at(source, decoder, start, line)
            wrapper = None if opened else _LIST_IN_OBJECT.match(text, start)
            if wrapper and len(value) == 1 and columns.fold(wrapper[1]) not in conversations:
                opened, end = line, wrapper.end()
            elif opened and isinstance(value, dict) and value.keys() == {"role", "content"}:
                raise source.fault(line, 'Write a conversation as {"messages": […]}.')
            else:
                yield line, value
    if opened:
        raise source.fault(opened, "This list is never closed. Is the file cut short?")


def _value_at(source: Source, decoder: json.JSONDecoder, start: int, line: int) -> tuple[Any, int]:
    try:
        value, end = decoder.raw_decode(source.text, start)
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
    raise source.fault(line, cause)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # The NULs that pad a text go before `storable` would turn them into visible characters.
    value = {name: item.rstrip("\x00") if isinstance(item, str) else item for name, item in pairs}
    if len(value) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise PonderError("invalid_file", f"The key {quoted(name)} is given twice.")
    return value
