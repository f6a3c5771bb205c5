"""Finds the columns that mean something to Ponder, however they are spelled."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from ponder.errors import PonderError
from ponder.records.text import in_plain_forms
from ponder_service.bulk.files.source import quoted

QUERY_NAMES = (
    *("query", "queries", "question", "questions", "prompt", "prompts"),
    *("input", "instruction", "problem", "request", "task", "text"),
)
"""The first is the column's own name, and is preferred to any other."""
OPTIONAL_NAMES = ("id", "mode", "model")

_DECORATION = re.compile(r"""[\s_\-:*#"'\u200b\ufeff]+""")
_MOST_LISTED = 8


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    """`User Query`, `user_query` and `userQuery:` are one name."""
    return _DECORATION.sub("", in_plain_forms(name).casefold()) or name.strip()


def query_names(column: str | None) -> Sequence[str]:
    return QUERY_NAMES if column is None else (column,)


def find(columns: Iterable[str], names: Sequence[str], *, flag: str = "") -> str | None:
    """The one column that has the first of `names`, or else the one that has any of them."""
    folded = [(fold(column), column) for column in columns]
    wanted = [fold(name) for name in names]
    found = [column for name, column in folded if name == wanted[0]]
    found = found or [column for name, column in folded if name in wanted]
    if len(found) < 2:
        return found[0] if found else None
    if len(set(map(fold, found))) == 1:
        raise PonderError("invalid_file", f"The columns {listed(found)} have one name. Rename one.")
    flag = "--column" if names[0] == QUERY_NAMES[0] else flag
    choice = f"Choose one with {flag}." if flag else "Rename one."
    raise PonderError("invalid_file", f"Any of {listed(found)} could be the {names[0]}. {choice}")


def no_query(columns: Sequence[str], column: str | None) -> str:
    if column is not None:
        return missing(columns, column)
    return f"There is no 'query' column {_among(columns)}. Name the one to use with --column."


def missing(columns: Sequence[str], column: str) -> str:
    return f"There is no column {quoted(column)} {_among(columns)}."


def _among(columns: Sequence[str]) -> str:
    return f"among {listed(columns)}" if columns else "here"


def listed(columns: Sequence[str]) -> str:
    more = ", …" if len(columns) > _MOST_LISTED else ""
    return ", ".join(map(quoted, columns[:_MOST_LISTED])) + more
