"""What a query comes to, whichever database answers it: rows within limits, or a failure."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from ponder.records.tools import MAX_RESULT_CHARACTERS
from ponder.tools.plain_values import plain
from ponder.tools.tool import ToolFailed

MAX_BYTES = MAX_RESULT_CHARACTERS - 100
"""For all the rows as JSON, leaving room for what encloses them."""
ONLY_READS = "Only a single SELECT that changes nothing is allowed."


def result_of(
    columns: Sequence[str], rows: Iterable[Sequence[Any] | None], max_rows: int
) -> dict[str, Any]:
    """Reads no further than the first row that does not fit. None stands for such a row."""
    names = _distinct(columns)
    kept: list[dict[str, Any]] = []
    room = MAX_BYTES
    for values in rows:
        if values is not None and len(kept) < max_rows:
            row = dict(zip(names, map(plain, values), strict=True))
            room -= len(json.dumps(row)) + 2
            if room >= 0:
                kept.append(row)
                continue
        if not kept:
            raise too_large()
        return {"rows": kept, "truncated": True}
    return {"rows": kept, "truncated": False}


def _distinct(columns: Sequence[str]) -> list[str]:
    """A second `id` becomes `id_2`, unless a column has that name already."""
    names: dict[str, None] = {}
    taken = set(columns)
    for column in columns:
        name, number = column, 1
        while name in names or (number > 1 and name in taken):
            number += 1
            name = f"{column}_{number}"
        names[name] = None
    return list(names)


def too_large() -> ToolFailed:
    message = "A row is too large to return. Select fewer columns, or part of a value with substr."
    return ToolFailed("tool_failed", message)


def timed_out(seconds: float) -> ToolFailed:
    message = f"The query was stopped at its limit of {seconds:g} seconds. Ask for less work."
    return ToolFailed("tool_timeout", message)


def unreachable(cause: str) -> ToolFailed:
    message = f"The database cannot be reached: {cause}."
    return ToolFailed("tool_unreachable", message, ran="no", retryable=True)
