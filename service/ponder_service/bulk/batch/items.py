"""Makes a request of each row, with the key by which a later run finds its job."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from ponder.client.attachments import with_attachments
from ponder.errors import PonderError
from ponder.records.request import Request
from ponder_service.bulk.files import columns
from ponder_service.bulk.files.rows import Row, Table
from ponder_service.bulk.files.source import fault

_LIKE_SETTINGS = ("options", "passes", "budget_usd", "output_schema", "tools", "deadline_seconds")


@dataclass(frozen=True)
class Item:
    row: Row
    request: Request
    key: str

    def with_files(self) -> Request:
        if not self.row.files:
            return self.request
        fields = self.request.model_dump(exclude_defaults=True)
        paths = [file.path for file in self.row.files]
        return Request.parse(with_attachments(fields | {"attachments": paths}))


def make_items(
    table: Table, flags: dict[str, Any], pin: Callable[[Request], Request]
) -> list[Item]:
    """Check every row. `flags` are the fields of each request, unless its row has its own.

    A key depends on no file name, position, ID, other column or budget, so those may change.
    Identical requests are numbered, and each gets a job of its own.
    """
    # Tried alone first, so that no row is blamed for a bad flag.
    Request.parse(flags | {"query": "Any query."})
    items = []
    occurrences: Counter[str] = Counter()
    for row in table.rows:
        request = _request(table, row, flags, pin)
        digest = _digest(request, row)
        occurrences[digest] += 1
        items.append(Item(row, request, f"batch-{digest}-{occurrences[digest]}"))
    return items


def unapplied_settings(table: Table) -> list[str]:
    """Notes on the columns that look as if they set something."""
    settings = set(map(columns.fold, _LIKE_SETTINGS))
    return [
        f"The column {columns.listed([name])} sets nothing. It is only copied to the results."
        for name in table.unused_columns
        if columns.fold(name) in settings
    ]


def _request(
    table: Table, row: Row, flags: dict[str, Any], pin: Callable[[Request], Request]
) -> Request:
    own = {name: value for name, value in (("mode", row.mode), ("model", row.model)) if value}
    if row.model_yields and flags.get("model"):
        own.pop("model", None)
    own |= _terms(row, flags)
    task = {"query" if isinstance(row.query, str) else "messages": row.query}
    try:
        request = Request.parse(flags | own | task)
    except PonderError as error:
        raise fault(table.path, row.line, error.message) from None
    try:
        return pin(request)
    except PonderError as error:
        if error.retryable or not own:
            raise
        is_replaceable = error.code == "unknown_model" and row.model_yields and "model" in own
        advice = " Give --model to run the file on another model." if is_replaceable else ""
        raise fault(table.path, row.line, error.message + advice) from None


def _terms(row: Row, flags: dict[str, Any]) -> dict[str, Any]:
    """A row's options and tools are added to the flags', and both budgets are ceilings."""
    terms = dict(row.terms)
    if "options" in terms:
        terms["options"] = flags.get("options", {}) | terms["options"]
    if "tools" in terms:
        terms["tools"] = [*flags.get("tools", []), *terms["tools"]]
    if "budget_usd" in terms and flags.get("budget_usd") is not None:
        terms["budget_usd"] = min(terms["budget_usd"], Decimal(flags["budget_usd"]))
    return terms


def _digest(request: Request, row: Row) -> str:
    # Without the defaults, a field that a later release adds changes no key.
    fields = request.model_dump(mode="json", exclude_defaults=True, exclude={"budget_usd"})
    fields["mode"] = request.mode
    fields |= {"files": [file.digest for file in row.files]} if row.files else {}
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
