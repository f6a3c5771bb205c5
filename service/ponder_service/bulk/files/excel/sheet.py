"""The cells of a sheet that hold anything, and its merged ranges.

openpyxl's public readers either make an object of every empty or merged cell, or leave out the
merged ranges, and neither tells an empty cell from a formula with no value. So this uses the
parser that is behind both.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.worksheet.cell_range import CellRange

from ponder_service.bulk.files.excel.cells import cell_text


class SheetCell(NamedTuple):
    text: str
    is_error: bool = False
    lacks_value: bool = False
    """Whether it is a formula that was never calculated."""


SheetRow = dict[int, SheetCell]
"""By column, counting from 1."""


class SheetParser(WorkSheetParser):
    def __init__(self, sheet: Any, *, uncalculated: bool) -> None:
        book = sheet.parent
        super().__init__(
            sheet._get_source(),
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        self._sheet = sheet
        self._uncalculated = uncalculated

    def rows(self) -> Iterator[tuple[int, SheetRow]]:
        """Those that are not blank, each with its number."""
        found: Iterator[Any] = self.parse()
        return ((number, cells) for number, cells in found if cells)

    def merged(self) -> list[CellRange]:
        """They are known once every row has been read."""
        return list(self.merged_cells.mergeCell) if self.merged_cells else []

    def parse_row(self, row: Any) -> Any:
        # Formatting alone can leave a million rows, so those get no more than a glance.
        if not any(map(len, row)):
            self.row_counter = int(row.get("r", self.row_counter + 1))
            return self.row_counter, {}
        number, parsed = super().parse_row(row)
        cells = {
            fields["column"]: self._cell(element, fields)
            for element, fields in zip(row, parsed, strict=True)
            if len(element)
        }
        return number, {column: cell for column, cell in cells.items() if cell.text}

    def _cell(self, element: Element, fields: dict[str, Any]) -> SheetCell:
        formula, saved = element.findtext(FORMULA_TAG), element.findtext(VALUE_TAG)
        if formula is not None:
            is_empty_text = saved == "" and element.get("t") == "str"
            # XlsxWriter saves 0 as the value of every formula.
            is_stand_in = self._uncalculated and saved == "0"
            if is_stand_in or (fields["value"] is None and not is_empty_text):
                return SheetCell(f"={formula}", lacks_value=True)
        if (value := fields["value"]) is None:
            return SheetCell("")
        shape = "" if isinstance(value, str) else ReadOnlyCell(self._sheet, **fields).number_format
        text = cell_text(value, shape or "", calculated=formula is not None)
        return SheetCell(text, is_error=fields["data_type"] == "e")
