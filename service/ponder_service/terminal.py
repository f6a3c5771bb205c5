"""Writes to the terminal. Text from users and models is shown, and never obeyed."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

# Control characters can move the cursor or set the clipboard; bidirectional overrides can
# make a line read as another.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# A spreadsheet may trim a cell first, read full-width signs as plain ones, or be set to split
# cells at semicolons or tabs.
_FORMULA = re.compile(r"\A(?=\t|[\s\ufeff]*[-=+@－＝＋＠])|(?<=[;\t])(?=\"*[-=+@－＝＋＠])")

out = Console(markup=False, emoji=False, highlight=False)
"""For what a command was asked for."""
err = Console(markup=False, emoji=False, highlight=False, stderr=True)
"""For progress, warnings and errors."""


def plain(text: str, style: str = "") -> Text:
    return Text(_ACTIVE.sub("\ufffd", text.replace("\r\n", "\n")), style)


def one_line(text: str, style: str = "", *, most: int = 300) -> Text:
    line = " ".join(text.split())
    return plain(line if len(line) <= most else f"{line[: most - 1]}…", style)


def print_line(text: str, style: str = "") -> None:
    """A sentence of a report, which the terminal wraps."""
    out.print(one_line(text, style, most=2000), soft_wrap=True)


def spreadsheet_cell(text: str) -> str:
    """Text that neither a spreadsheet nor a terminal will obey."""
    return _FORMULA.sub("'", plain(text).plain)


def usd(amount: Decimal | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.2f}" if amount == 0 or amount >= 1 else f"${amount:.6f}"


def say(message: str, style: str = "") -> None:
    err.print(plain(message, style), soft_wrap=True)


def print_rows(rows: Sequence[Mapping[str, Any]]) -> None:
    if not rows:
        return say("There are none.")
    cells = [[one_line(_shown(value)) for value in row.values()] for row in rows]
    # At its natural width, an ID or a name is never broken across lines.
    table = Table(*rows[0], box=None, pad_edge=False)
    for row in cells:
        table.add_row(*row)
    return Console(width=10_000).print(table)


def _shown(value: Any) -> str:
    return "-" if value is None else ",".join(value) if isinstance(value, list) else str(value)


def print_json(value: Any) -> None:
    sys.stdout.write(json.dumps(value, indent=2) + "\n")
