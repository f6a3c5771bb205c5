"""What every format is read into."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ponder.records.text import in_plain_forms
from ponder_service.bulk.files import columns
from ponder_service.bulk.files.source import Source, file_and_sheet, quoted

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
    terms: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of its request, such as `output_schema`."""
    model_yields: bool = False
    """Whether `--model` replaces its model, which the format obliged it to name."""
    used: Collection[str] = ()
    """The columns that a template put into the query."""

    def value(self, *names: str) -> Any:
        """The cell in the column with one of these names, however it is spelled, or None."""
        column = columns.find(self.cells, names)
        return None if column is None else self.cells[column]


@dataclass(frozen=True)
class Table:
    path: Path
    """For a workbook it names the sheet too, as `book.xlsx#Sheet2`."""
    format: Format
    """A workbook counts as CSV, and YAML as JSON Lines."""
    columns: list[str]
    rows: list[Row]
    plain_utf8: bool
    """False for a byte order mark or another encoding, which point to a Windows program."""
    notes: list[str]
    """What was assumed in reading it, for the user to check."""
    delimiter: str | None = None
    sheet: str | None = None
    """The one that the user chose, if any."""

    @property
    def file(self) -> Path:
        return file_and_sheet(self.path)[0]

    @property
    def stem(self) -> str:
        """Each sheet that is chosen has its own results, and its own eval."""
        return ".".join(filter(None, [self.file.stem, self.sheet]))

    @property
    def unused_columns(self) -> list[str]:
        """Those that no template put into a query."""
        used = {name for row in self.rows for name in row.used}
        return [name for name in self.columns if name not in used]


def make_row(
    source: Source, line: int, cells: dict[str, Any], query_column: str, used: Collection[str] = ()
) -> Row:
    query = cells[query_column]
    if isinstance(query, str):
        query = trimmed(query)
    if is_blank(query):
        raise source.fault(
            line, f"{quoted(query_column)} is empty. Fill it in, or delete the whole row."
        )
    if not isinstance(query, str | list):
        raise source.fault(line, f"{quoted(query_column)} must be text or a list of messages.")
    others = [name for name in cells if name != query_column and name not in used]
    with source.at(line):
        id, mode, model = (_text(cells, others, name) for name in columns.OPTIONAL_NAMES)
    if mode is not None:
        mode = in_plain_forms(mode).lower().rstrip(".") or mode
    return Row(line, query, id, mode, model, cells, query_column, used=used)


def is_blank(cell: Any) -> bool:
    return cell is None or cell == [] or (isinstance(cell, str) and not trimmed(cell))


def trimmed(cell: str) -> str:
    return cell.strip().rstrip(_PADDING).rstrip()


def as_typed(value: Any) -> Any:
    """A number or a boolean as text, and likewise those in a list."""
    if isinstance(value, list):
        return [each if isinstance(each, list) else as_typed(each) for each in value]
    if isinstance(value, bool):
        return json.dumps(value)
    return str(value) if isinstance(value, int | float) else value


def _text(cells: dict[str, Any], among: Sequence[str], name: str) -> str | None:
    column = columns.find(among, [name])
    if column is None or cells[column] is None:
        return None
    return str(cells[column]).strip() or None
