"""Chooses a workbook's sheet, and reads it as a table."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from openpyxl.utils import get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from ponder.errors import PonderError
from ponder_service.bulk.files import columns, delimited
from ponder_service.bulk.files.excel.archive import open_workbook, reading
from ponder_service.bulk.files.excel.sheet import SheetParser, SheetRow
from ponder_service.bulk.files.header import (
    SEARCHED_LINES,
    Header,
    Lines,
    best_header,
    likeliest_line,
)
from ponder_service.bulk.files.rows import MAX_COLUMNS, MAX_ROWS, Row
from ponder_service.bulk.files.source import MAX_BYTES, Source, invalid, quoted

_MOST_NOTED = 5


def read_sheet(path: Path, name: str | None, column: str | None) -> tuple[Source, Iterator[Row]]:
    """The sheet of that name, or else the one visible sheet that has a table of queries."""
    book, uncalculated = open_workbook(path)
    wanted = [_named(path, book.worksheets, name)] if name else book.worksheets
    with reading(path):
        tops = [_top(path, sheet, column, uncalculated) for sheet in wanted]
        top = _chosen(path, [top for top in tops if name or top.is_visible], tops, column)
        grid = _SheetGrid(top)
    if not name and sum(each.is_visible and bool(each.lines) for each in tops) > 1:
        top.source.notes.append(f"The queries are those of the sheet {quoted(top.sheet.title)}.")
    assert top.header
    return top.source, grid.table(top.header, column)


@dataclass(frozen=True)
class _SheetTop:
    sheet: Any
    source: Source
    lines: Lines
    """Its first rows that are not blank, without their empty columns."""
    header: Header | None
    parser: SheetParser
    rows: Iterator[tuple[int, SheetRow]]
    """All of them. Those below the first are read only if the sheet is chosen."""

    @property
    def is_visible(self) -> bool:
        return bool(self.sheet.sheet_state == "visible")

    @property
    def has_rows(self) -> bool:
        return self.header is not None and self.header.line < self.lines[-1][0]


def _top(path: Path, sheet: Any, column: str | None, uncalculated: bool) -> _SheetTop:
    parser = SheetParser(sheet, uncalculated=uncalculated)
    first = list(islice(rest := parser.rows(), SEARCHED_LINES + 1))
    used = sorted({place for _, cells in first for place in cells})
    lines = [(number, _texts(cells, used)) for number, cells in first]
    source = Source(Path(f"{path}#{sheet.title}"), "", plain_utf8=False)
    header = best_header({"": lines[:SEARCHED_LINES]}, column)
    return _SheetTop(sheet, source, lines, header, parser, chain(first, rest))


def _named(path: Path, sheets: list[Any], name: str) -> Any:
    """By its name, or else by its number, as in promptfoo."""
    known = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    known |= {sheet.title.strip().casefold(): sheet for sheet in sheets}
    if (sheet := known.get(name.strip().casefold())) is None:
        among = columns.listed([each.title for each in sheets])
        raise invalid(f"{path} has no sheet {quoted(name)} among {among}.")
    return sheet


def _chosen(
    path: Path, eligible: list[_SheetTop], every: list[_SheetTop], column: str | None
) -> _SheetTop:
    headed = [top for top in eligible if top.header]
    found = [top for top in headed if top.has_rows] or headed[:1]
    if len(found) == 1:
        return found[0]
    if choices := found or [top for top in every if top.has_rows]:
        titles = [top.sheet.title for top in choices]
        where = "several sheets" if found else "hidden sheets only"
        raise invalid(
            f"{path} has queries in {where}: {columns.listed(titles)}. "
            f"Choose one, as in {f'{path}#{titles[0]}'!r}."
        )
    if filled := [top for top in eligible if top.lines]:
        top = max(filled, key=lambda top: len(top.lines))
        line, names = likeliest_line([top.lines])
        others = " No other sheet has it either." if len(filled) > 1 else ""
        raise top.source.fault(line, columns.no_query(list(filter(None, names)), column) + others)
    raise invalid(f"{path} has no queries.")


class _SheetGrid:
    def __init__(self, top: _SheetTop) -> None:
        self._source = source = top.source
        self._characters = 0
        self._rows: dict[int, SheetRow] = {}
        for number, cells in top.rows:
            self._rows[number] = cells
            self._count(number, sum(len(cell.text) for cell in cells.values()))
            if len(self._rows) > MAX_ROWS + SEARCHED_LINES:
                raise source.fault(
                    number, f"There are more than {MAX_ROWS:,} rows. Split the file."
                )
            if max(cells) > MAX_COLUMNS:
                raise self._fault(
                    number, max(cells), f"is beyond the limit of {MAX_COLUMNS} columns."
                )
        self._merged = top.parser.merged()

    def table(self, header: Header, column: str | None) -> Iterator[Row]:
        titles = self._titles(header.line, column)
        self._rows = {n: cells for n, cells in sorted(self._rows.items()) if n > header.line}
        self._drop_headings(titles)
        self._fill_down()
        last = max(max(cells) for cells in (titles, *self._rows.values()))
        places = list(range(1, last + 1))
        for number, cells in ((header.line, titles), *self._rows.items()):
            self._require_values(number, cells)

        header = replace(header, names=_texts(titles, places))
        records = ((number, _texts(cells, places)) for number, cells in self._rows.items())
        for row in delimited.table_rows(self._source, header, records, column):
            place = header.names.index(row.query_column) + 1
            if (cell := self._rows[row.line][place]).is_error:
                raise self._fault(row.line, place, f"holds the error {quoted(cell.text)}. Mend it.")
            yield row

    def _titles(self, line: int, column: str | None) -> SheetRow:
        """Merged cells can make a header several rows high. A column's lowest text is its name."""
        wanted = set(map(columns.fold, columns.query_names(column)))
        titles, last = dict(self._rows[line]), line
        for span in self._merged:
            cell = self._rows.get(span.min_row, {}).get(span.min_col)
            if cell and span.min_row <= line <= span.max_row:
                titles[span.min_col] = cell
                if columns.fold(cell.text) in wanted:
                    last = max(last, span.max_row)
        for number in sorted(number for number in self._rows if line < number <= last):
            titles |= self._rows.pop(number)
        return titles

    def _drop_headings(self, titles: SheetRow) -> None:
        """A row that is one cell, merged across several columns of the table, heads a section."""
        dropped = []
        for span in self._merged:
            is_alone = self._rows.get(span.min_row, {}).keys() == {span.min_col}
            if is_alone and sum(span.min_col <= place <= span.max_col for place in titles) > 1:
                del self._rows[span.min_row]
                dropped.append(span.min_row)
        if dropped:
            numbers = ", ".join(map(str, sorted(dropped)[:_MOST_NOTED]))
            self._source.notes.append(
                "Rows that are one merged cell are taken as headings, and left out: "
                f"{numbers}{', …' if len(dropped) > _MOST_NOTED else '.'}"
            )

    def _fill_down(self) -> None:
        """A cell that is merged over several rows is in each of them that has anything else."""
        numbers = list(self._rows)
        for span in self._merged:
            if cell := self._rows.get(span.min_row, {}).get(span.min_col):
                for number in _covered(numbers, span):
                    self._rows[number][span.min_col] = cell
                    self._count(number, len(cell.text))

    def _require_values(self, number: int, cells: SheetRow) -> None:
        for place, cell in cells.items():
            if cell.lacks_value:
                cause = "is a formula with no saved value. Open the workbook in Excel and save it."
                raise self._fault(number, place, cause)

    def _count(self, number: int, characters: int) -> None:
        """A workbook stores a text once, however many cells have it."""
        self._characters += characters
        if self._characters > MAX_BYTES:
            raise self._source.fault(number, f"There are over {MAX_BYTES:,} characters. Split it.")

    def _fault(self, number: int, place: int, cause: str) -> PonderError:
        return self._source.fault(number, f"The cell {get_column_letter(place)}{number} {cause}")


def _covered(numbers: list[int], span: CellRange) -> list[int]:
    return numbers[bisect_right(numbers, span.min_row) : bisect_right(numbers, span.max_row)]


def _texts(cells: SheetRow, places: list[int]) -> list[str]:
    return [cells[place].text if place in cells else "" for place in places]
