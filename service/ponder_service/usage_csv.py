"""Spend as a table for billing."""

import csv
from collections.abc import Sequence
from decimal import Decimal
from io import StringIO

from ponder.records.reports.usage import Dimension, SpendGroup
from ponder_service.terminal import spreadsheet_cell

FOR_BILLING: tuple[Dimension, ...] = ("user", "model", "mode")
FIGURES = ("calls", "tokens", "settled_usd", "held_usd", "unpriced_calls")


def as_csv(groups: Sequence[SpendGroup], by: Sequence[Dimension]) -> str:
    names, text = [*dict.fromkeys(by), *FIGURES], StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(names)
    writer.writerows([_cell(getattr(group, name)) for name in names] for group in groups)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    return spreadsheet_cell(value) if isinstance(value, str) else value
