"""What every format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ponder.errors import PonderError
from ponder.records.text import in_plain_forms
from ponder_service.bulk.files import columns
from ponder_service.bulk.files.source import Source, quoted

Format = Literal["csv", "tsv", "jsonl", "lines"]

MAX_ROWS = 100_000
MAX_COLUMNS = 200

_PADDING = "\x00"
"""What fixed-width exports leave after a text."""


@dataclass(frozen=True)
class NamedFile:
    """Its bytes are read again when its job starts, so that a batch holds few in memory."""

    path: Path
    digest: str


@dataclass(frozen=True)
class Row:
    line: int
    """Where it starts in the file, counting from 1."""
    query: str | list[Any]
    """The text, or the messages of a conversation."""
    id: str | None
    mode: str | None
    model: str | None
    cells: dict[str, Any]
    """Every value, those above included, under the file's own name for its column."""
    query_column: str = "query"
    files: Sequence[NamedFile] = ()

    def value(self, *names: str) -> Any:
        """The cell in the column with one of these names, however it is spelled, or None."""
        column = columns.find(self.cells, names)
        return None if column is None else self.cells[column]


@dataclass(frozen=True)
class Table:
    path: Path
    format: Format
    columns: list[str]
    rows: list[Row]
    plain_utf8: bool
    """False for a byte order mark or another encoding, which point to a Windows program."""
    notes: list[str]
    """What was assumed in reading it, for the user to check."""
    delimiter: str | None = None


def make_row(source: Source, line: int, cells: dict[str, Any], query_column: str) -> Row:
    query = cells[query_column]
    if isinstance(query, str):
        query = query.strip().rstrip(_PADDING).rstrip()
    if query is None or query in ("", []):
        raise source.fault(
            line, f"{quoted(query_column)} is empty. Fill it in, or delete the whole row."
        )
    if not isinstance(query, str | list):
        raise source.fault(line, f"{quoted(query_column)} must be text or a list of messages.")
    others = [name for name in cells if name != query_column]
    try:
        id, mode, model = (_text(cells, others, name) for name in columns.OPTIONAL_NAMES)
    except PonderError as error:
        raise source.fault(line, error.message) from None
    if mode is not None:
        mode = in_plain_forms(mode).lower().rstrip(".") or mode
    return Row(line, query, id, mode, model, cells, query_column)


def _text(cells: dict[str, Any], among: Sequence[str], name: str) -> str | None:
    column = columns.find(among, [name])
    if column is None or cells[column] is None:
        return None
    return str(cells[column]).strip() or None
