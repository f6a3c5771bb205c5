"""Reads the values in JSON Lines, or in a JSON list."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ponder.errors import PonderError
from ponder.records.text import storable
from ponder_service.bulk.files import columns, promptfoo
from ponder_service.bulk.files.source import Source, quoted

_UP_TO_A_ROW = re.compile(r"(?:[\s,\x1e]++|(?://|#).*+)*+(?=.)")
_LIST_END = re.compile(r"\](?:\s*+\})?")
_LIST_IN_OBJECT = re.compile(r'\{\s*"([^"\\]*)"\s*:\s*\[')
_TOKEN = re.compile(r"[^\s,:]")


def read_values(source: Source, column: str | None) -> Iterator[tuple[int, Any]]:
    """Each row with its line, whether or not a list holds it."""
    text, conversations = source.text, ("messages", columns.fold(column or ""))
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_object)
    start = end = opened = after_config = 0
    line = 1
    while gap := _UP_TO_A_ROW.match(text, end):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        if opened and (closing := _LIST_END.match(text, start)):
            opened, end = 0, max(closing.end(), after_config)
        elif not opened and text[start] == "[":
            opened, end = line, start + 1
        else:
            value, end = _value_at(source, decoder, start, line)
            wrapper = None if opened else _LIST_IN_OBJECT.match(text, start)
            if not opened and promptfoo.is_config(value, column):
                yield line, value
                if value.get("tests"):
                    opened, end, after_config = line, _tests_at(text, decoder, start), end
            elif wrapper and len(value) == 1 and columns.fold(wrapper[1]) not in conversations:
                opened, end = line, wrapper.end()
            elif opened and isinstance(value, dict) and value.keys() == {"role", "content"}:
                raise source.fault(line, 'Write a conversation as {"messages": […]}.')
            else:
                yield line, value
    if opened:
        raise source.fault(opened, "This list is never closed. Is the file cut short?")


def _tests_at(text: str, decoder: json.JSONDecoder, config: int) -> int:
    """Where the items of a config's `tests` start. They are read again, to learn their lines."""
    end = config + 1
    while True:
        key, end = decoder.raw_decode(text, _next_token(text, end))
        if key == "tests":
            return _next_token(text, end) + 1
        _, end = decoder.raw_decode(text, _next_token(text, end))


def _next_token(text: str, end: int) -> int:
    found = _TOKEN.search(text, end)
    assert found
    return found.start()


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
