"""Reads the rows of a CSV or TSV file."""

import csv
import re
from collections.abc import Iterable, Iterator
from io import StringIO

from ponder_service.bulk.files import columns
from ponder_service.bulk.files.header import Header
from ponder_service.bulk.files.rows import MAX_COLUMNS, Row, make_row
from ponder_service.bulk.files.source import Source, quoted

_QUOTED_OR_LINE = re.compile(r' *"((?:[^"]++|"")*+)"[ \t]*(?:\n|\Z)|(.*)\n?')


def table_rows(
    source: Source, header: Header, body: Iterable[tuple[int, list[str]]], column: str | None
) -> Iterator[Row]:
    """Name the cells of each record, which may be a worksheet's, after the header."""
    if len(header.names) > MAX_COLUMNS and any(header.names[MAX_COLUMNS:]):
        raise source.fault(header.line, f"There are more than {MAX_COLUMNS} columns.")
    with source.at(header.line):
        query = columns.find(header.names, columns.query_names(column))
        for name in columns.OPTIONAL_NAMES:
            columns.find(header.names, [name])
    if query is None:
        raise source.fault(header.line, columns.no_query(header.names, column))
    if header.titles:
        unit = "Line" if header.delimiter else "Row"
        source.notes.append(f"{unit} {header.line} is the header. The text above it is left out.")

    titles = header.names[:MAX_COLUMNS]
    names = _distinct(titles)
    for line, cells in body:
        if any(cells[len(names) :]):
            raise source.fault(
                line,
                f"There are {len(cells)} cells, but the header on line {header.line} has "
                f"{len(names)}. Put double quotes around a cell that holds {header.delimiter!r}.",
            )
        cells += [""] * (len(names) - len(cells))
        # Files that were joined repeat their header.
        if cells != titles:
            named = zip(names, titles, cells, strict=False)
            kept = {name: cell for name, title, cell in named if title or cell}
            yield make_row(source, line, kept, query)


def records(source: Source, header: Header) -> Iterator[tuple[int, list[str]]]:
    """The records below the header that are not blank, each with the line that it starts on."""
    last = header.line + sum(name.count("\n") for name in header.names)
    body = "".join(source.text.split("\n", last)[last:])
    found = _single_cells(body) if len(header.names) == 1 else _cells(body, header)
    line = last + 1
    try:
        for length, record in found:
            if any(cells := [cell.strip() for cell in record]):
                yield line, cells
            line += length
    except csv.Error:
        text = source.text.split("\n", line)[line - 1]
        raise source.fault(
            line,
            f"A quote in {quoted(text)} is not closed at the end of its cell. "
            'Put double quotes around the whole cell, and write a quote inside it as "".',
        ) from None


def _cells(body: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each record, after the number of lines that it takes."""
    literal = header.delimiter == "\t" and _has_literal_quotes(body, len(header.names))
    reader = csv.reader(
        StringIO(body),
        delimiter=header.delimiter,
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    read = 0
    for record in reader:
        yield reader.line_num - read, record
        read = reader.line_num


def _single_cells(body: str) -> Iterator[tuple[int, list[str]]]:
    """With one column nothing is delimited, so a comma needs no quotes."""
    for found in _QUOTED_OR_LINE.finditer(body):
        cell = found[2] if found[1] is None else found[1].replace('""', '"')
        yield found[0].count("\n"), [cell]


def _has_literal_quotes(body: str, width: int) -> bool:
    """Spreadsheets quote the cells of a TSV file. Most programs do not, and a quote is text."""
    if any(line.count("\t") != width - 1 for line in body.split("\n") if line.strip()):
        return False
    try:
        reader = csv.reader(StringIO(body), delimiter="\t", strict=True)
        return any("\n" in cell for record in reader for cell in record)
    except csv.Error:
        return True


def _distinct(titles: list[str]) -> list[str]:
    names: list[str] = []
    for number, title in enumerate(titles, 1):
        name = title or f"column_{number}"
        while name in names or (name != title and name in titles):
            name += f"_{number}"
        names.append(name)
    return names
