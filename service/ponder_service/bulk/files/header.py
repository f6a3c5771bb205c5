"""Finds a table's header, and with it the delimiter, below any title."""

import csv
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from statistics import mode

from ponder_service.bulk.files.columns import OPTIONAL_NAMES, fold, query_names
from ponder_service.bulk.files.source import MAX_BYTES, Source

SEARCHED_LINES = 30
"""How many lines that are not blank may hold the title and the header."""

Lines = list[tuple[int, list[str]]]
"""The first records that are not blank, each with the line that it starts on."""

_DELIMITERS = ",\t;|"
_DECLARATION = re.compile(r'\s*"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
_NUMBER = re.compile(r"[\d.,]+")
_LONGEST_NAME = 200

# The limit is the process's, and by default far below the length of a query.
csv.field_size_limit(MAX_BYTES)


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    """Empty for a worksheet."""
    names: list[str]
    titles: list[int]
    """The lines above it that hold any text."""


def find_header(source: Source, column: str | None) -> Header | None:
    return best_header({each: _first_lines(source, each) for each in _delimiters(source)}, column)


def best_header(readings: Mapping[str, Lines], column: str | None) -> Header | None:
    """The line that names the query's column, and that best fits the lines below it.

    `readings` has a table's first lines as each delimiter would split them.
    """
    wanted = set(map(fold, query_names(column)))
    ranked = []
    for delimiter, lines in readings.items():
        for index, (line, cells) in enumerate(lines):
            names = {fold(cell) for cell in cells if len(cell) <= _LONGEST_NAME}
            above, below = lines[:index], [cells for _, cells in lines[index + 1 :]]
            if not names & wanted or (above and _is_data(cells, above[-1][1], below)):
                continue
            usual = mode(map(_width, below)) if below else 2
            fits = _width(cells) >= usual and max(map(len, below), default=2) > 1 < _width(cells)
            rank = (fits, len(names.intersection(OPTIONAL_NAMES)), -line, len(cells))
            ranked.append((rank, Header(line, delimiter, cells, [line for line, _ in above])))
    return max(ranked, key=lambda entry: entry[0])[1] if ranked else None


def likeliest_header(source: Source) -> tuple[int, list[str]]:
    return likeliest_line(_first_lines(source, each) for each in _delimiters(source))


def likeliest_line(readings: Iterable[Lines]) -> tuple[int, list[str]]:
    """The line to quote when none names the query's column: the first of the usual width."""
    choices = []
    for lines in readings:
        if lines:
            usual = mode(len(cells) for _, cells in reversed(lines))
            full = (entry for entry in lines if sum(map(bool, entry[1])) >= usual)
            choices.append(next(full, lines[0]))
    return max(choices, key=lambda entry: len(entry[1]), default=(1, []))


def _delimiters(source: Source) -> str:
    declared = _DECLARATION.match(source.text)
    return declared[1] if declared and declared[1] not in '" ' else _DELIMITERS


def _first_lines(source: Source, delimiter: str) -> Lines:
    declared = _DECLARATION.match(source.text)
    number = declared[0].count("\n") if declared else 0
    text = (found[0] for found in re.finditer(r".*\n|.+", source.text))
    reader = csv.reader(islice(text, number, None), delimiter=delimiter, skipinitialspace=True)
    lines, start = [], number + 1
    with suppress(csv.Error):
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                lines.append((start, cells))
            if len(lines) == SEARCHED_LINES:
                break
            start = number + reader.line_num + 1
    return lines


def _is_data(cells: list[str], previous: list[str], below: list[list[str]]) -> bool:
    """Whether this is a row of a table that began earlier, with a value such as "question"."""
    if sum(map(bool, previous)) < max(sum(map(bool, cells)), 2):
        return False
    recurs = any(
        cell and cell == other
        for row in below
        if row != cells
        for cell, other in zip(cells, row, strict=False)
    )
    return recurs or any(_NUMBER.fullmatch(cell) or cell.endswith("?") for cell in cells)


def _width(cells: list[str]) -> int:
    return max(number for number, cell in enumerate(cells, 1) if cell)
