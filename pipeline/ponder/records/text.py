"""Text as it is stored and shown: made safe for Postgres, clipped or counted."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, ValuesView
from typing import Any

MAX_DEPTH = 64
"""Of any JSON value that Ponder takes in or stores."""

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_PIECE = re.compile(r".{1,200}[^\x00-\x7f]{0,200}", re.DOTALL)


def storable(value: Any) -> Any:
    """Copy a JSON value, replacing what Postgres refuses.

    NUL and lone surrogates become U+FFFD, and NaN and the infinities become null.
    """
    match value:
        case str() if _UNSTORABLE.search(value):
            paired = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            return paired.replace("\x00", "\ufffd")
        case float() if not math.isfinite(value):
            return None
        case dict():
            return {storable(key): storable(item) for key, item in value.items()}
        case list() | tuple():
            return [storable(item) for item in value]
    return value


def json_list(items: Iterable[str]) -> str:
    """Of items that are JSON already, spelt as `json.dumps` would."""
    return f"[{', '.join(items)}]"


def texts_in(value: Any) -> Iterator[str]:
    """Of a JSON value, without its keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def nested_deeper_than(levels: int, value: Any) -> bool:
    """Without recursion, so that it is safe on the values that it exists to refuse."""
    level = [value]
    for _ in range(levels):
        lists = [item.values() if isinstance(item, dict) else item for item in level]
        level = [
            inner for items in lists if isinstance(items, list | ValuesView) for inner in items
        ]
    return bool(level)


def in_plain_forms(text: str) -> str:
    """As NFKC, a piece at a time, because a long run of combining marks takes quadratic time."""
    return "".join(unicodedata.normalize("NFKC", piece) for piece in _PIECE.findall(text))


def clipped(text: str, limit: int, mark: str) -> str:
    """Text that is over `limit` loses its middle to `mark`."""
    if len(text) <= limit:
        return text
    half = (limit - len(mark)) // 2
    return text[:half] + mark + text[-half:]


def counted(count: int, one: str, many: str | None = None) -> str:
    """Such as `1 call` and `1,200 calls`."""
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"
