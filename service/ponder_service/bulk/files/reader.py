"""Reads a file of queries: CSV, TSV, a workbook, JSON, YAML or plain lines."""

import re
from collections.abc import Iterator
from io import StringIO
from pathlib import Path

from ponder.errors import PonderError
from ponder_service.bulk.files import columns, delimited, json_values, objects, yaml_values
from ponder_service.bulk.files.header import Header, find_header, likeliest_header
from ponder_service.bulk.files.rows import MAX_COLUMNS, MAX_ROWS, Format, Row, Table, make_row
from ponder_service.bulk.files.source import Source, file_and_sheet, quoted, read_source

_BY_SUFFIX: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".json": "jsonl",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
_WORKBOOKS = (".xlsx", ".xlsm")
_YAML = (".yaml", ".yml")
_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*"[^\n]*?"\s*(,|\]\s*\Z)')


def read_table(
    path: Path,
    *,
    column: str | None = None,
    format: Format | None = None,
    encoding: str | None = None,
) -> Table:
    """Read every row, or raise an error that names the first line at fault."""
    if column is not None and not column.strip():
        raise PonderError("invalid_request", "--column needs the name of a column.")
    file, sheet = file_and_sheet(path)
    if file.suffix.lower() in _WORKBOOKS and format is None:
        from ponder_service.bulk.files.excel.workbook import read_sheet  # It is slow to import.

        source, found = read_sheet(file, sheet, column)
        format, delimiter = "csv", None
    else:
        source = read_source(file, encoding)
        if not source.text.strip():
            raise PonderError("invalid_file", f"{path} has no queries.")
        format, found, delimiter = _rows(source, format, column)
    rows: list[Row] = []
    names: dict[str, None] = {}
    for row in found:
        rows.append(row)
        names |= dict.fromkeys(row.cells)
        if len(rows) > MAX_ROWS:
            raise source.fault(row.line, f"There are more than {MAX_ROWS:,} rows. Split the file.")
        if len(names) > MAX_COLUMNS:
            raise source.fault(row.line, f"There are more than {MAX_COLUMNS} columns.")
    if not rows:
        raise PonderError("invalid_file", f"{path} has no queries.")
    return Table(
        source.path, format, list(names), rows, source.plain_utf8, source.notes, delimiter, sheet
    )


def _rows(
    source: Source, forced: Format | None, column: str | None
) -> tuple[Format, Iterator[Row], str | None]:
    format = forced or _BY_SUFFIX.get(source.path.suffix.lower())
    if format == "jsonl" or (not forced and _STARTS_AS_JSON.match(source.text)):
        return (
            "jsonl",
            objects.read_rows(source, json_values.read_values(source, column), column),
            None,
        )
    if not forced and source.path.suffix.lower() in _YAML:
        return (
            "jsonl",
            objects.read_rows(source, yaml_values.read_values(source, column), column),
            None,
        )
    if format == "lines":
        if column is not None:
            raise PonderError("invalid_request", "Plain lines have no columns. Leave out --column.")
        return "lines", _lines(source), None

    header = find_header(source, column)
    if format is None and column is None and not _is_table(source, header):
        return "lines", _lines(source, headed=True), None
    if header is None:
        line, names = likeliest_header(source)
        lines = " If each line is a query, give --format lines." if column is None else ""
        raise source.fault(line, columns.no_query(names, column) + lines)
    format = "tsv" if header.delimiter == "\t" else format or "csv"
    rows = delimited.table_rows(source, header, delimited.records(source, header), column)
    return format, rows, header.delimiter


def _is_table(source: Source, header: Header | None) -> bool:
    """Decide for a file whose name does not, such as the .txt that Excel saves."""
    if header is None or len(header.names) == 1:
        lines = [line for line in source.text.split("\n") if line.strip()]
        return len(lines) > 1 and all("\t" in line.strip() for line in lines)
    if header.delimiter == "\t":
        return True
    try:
        widths = {len(cells) for _, cells in delimited.records(source, header)}
    except PonderError:
        widths = set()
    if widths == {len(header.names)} and not header.titles:
        return True
    raise source.fault(
        header.line,
        f"{quoted(header.delimiter.join(header.names))} could be a header or a query. "
        "Give --format csv or --format lines.",
    )


def _lines(source: Source, *, headed: bool = False) -> Iterator[Row]:
    """One query to a line. If `headed`, the first may be the name of the column instead."""
    for line, text in enumerate(StringIO(source.text), 1):
        if not (query := text.strip()):
            continue
        if headed and columns.fold(query) in columns.QUERY_NAMES:
            source.notes.append(f"Line {line}, {quoted(query)}, is taken as a heading.")
        else:
            yield make_row(source, line, {"query": query}, "query")
        headed = False
