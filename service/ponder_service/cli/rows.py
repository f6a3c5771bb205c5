"""Prints a query's rows as a table, as CSV or as JSON."""

import csv
import json
import math
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ponder.errors import PonderError
from ponder_service.terminal import one_line, out, say, spreadsheet_cell

Rows = Iterable[Sequence[Any]]

MAX_TABLE_ROWS = 1000
_UNBROKEN = 36
"""A column no wider than a request ID is never wrapped."""
_GAP = 2


def print_table(names: Sequence[str], rows: Rows) -> None:
    """A terminal too narrow for the columns gets each row as a list of names and values."""
    rows = iter(rows)
    shown = list(islice(rows, MAX_TABLE_ROWS))
    heads = [one_line(name) for name in names]
    cells = [[one_line(_text(value)) for value in row] for row in shown]
    widths = [max(cell.cell_len for cell in column) for column in zip(heads, *cells, strict=True)]
    if out.is_terminal and cells and sum(min(w, _UNBROKEN) + _GAP for w in widths) > out.width:
        _print_records(heads, cells)
    else:
        columns = [
            Column(
                head,
                justify="right" if any(_is_number(row[index]) for row in shown) else "left",
                no_wrap=widths[index] <= _UNBROKEN,
                overflow="fold",
            )
            for index, head in enumerate(heads)
        ]
        table = Table(*columns, box=None, pad_edge=False)
        for row in cells:
            table.add_row(*row)
        console = out if out.is_terminal else Console(width=sum(widths) + _GAP * len(widths) + 1)
        console.print(table)
    if not shown:
        say("No rows.")
    elif next(rows, None) is not None:
        say(f"These are the first {MAX_TABLE_ROWS:,} rows. Pass --csv or --json for all.")


def print_csv(names: Sequence[str], rows: Rows) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_csv_cell, names))
    writer.writerows(map(_csv_cell, row) for row in rows)


def print_json(names: Sequence[str], rows: Rows) -> None:
    """A list of objects, one to a line."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise PonderError(
            "invalid_query", f"Several columns are named {repeated[0]!r}. Rename them with AS."
        )
    sys.stdout.write("[")
    for index, row in enumerate(rows):
        record = json.dumps(dict(zip(names, map(_jsonable, row), strict=True)))
        sys.stdout.write(f"{',' if index else ''}\n  {record}")
    sys.stdout.write("\n]\n")


def _print_records(heads: Sequence[Text], cells: Sequence[Sequence[Text]]) -> None:
    grid = Table.grid(
        Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, _GAP)
    )
    for index, row in enumerate(cells):
        if index:
            grid.add_row()
        for head, cell in zip(heads, row, strict=True):
            grid.add_row(head, cell)
    out.print(grid)


def _csv_cell(value: Any) -> str:
    if _is_number(value) and Decimal(value).is_finite():
        return _text(value)
    return spreadsheet_cell(_text(value))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _text(value: Any) -> str:
    match value:
        case None:
            return ""
        case Decimal():
            return f"{value:f}"
        case bool() | list() | dict():
            return json.dumps(_jsonable(value), ensure_ascii=False)
    return str(value)


def _jsonable(value: Any) -> Any:
    match value:
        case None | bool() | int() | str():
            return value
        case Decimal() | float() if math.isfinite(value):
            whole = isinstance(value, Decimal) and value.as_tuple().exponent == 0
            return int(value) if whole else float(value)
        case list():
            return [_jsonable(item) for item in value]
        case dict():
            return {name: _jsonable(item) for name, item in value.items()}
    return str(value)
