"""Reads a file of canned results: what tools give in an eval, in place of running."""

import json
from pathlib import Path
from typing import Any

from ponder.errors import PonderError, suggestion
from ponder.records.rehearsal import CannedResult, Rehearsal
from ponder_service.bulk.files import columns
from ponder_service.bulk.files.reader import read_table
from ponder_service.bulk.files.rows import Row, is_blank
from ponder_service.bulk.files.source import fault, quoted

_COLUMNS = ("tool", "arguments", "result", "error")
_REMARKS = ("id", "note", "notes", "comment")


def read_canned(path: Path) -> tuple[list[CannedResult], list[str]]:
    """The results, and notes on how the file was read."""
    table = read_table(path, column="tool")
    found: dict[str, CannedResult] = {}
    for row in table.rows:
        try:
            canned = _canned(row, typed=table.format == "jsonl")
        except PonderError as error:
            raise fault(path, row.line, error.message) from None
        use = json.dumps([canned.tool, canned.arguments], sort_keys=True)
        if found.setdefault(use, canned) != canned:
            cause = f"{quoted(canned.tool)} already has a result for these arguments."
            raise fault(path, row.line, cause)
    try:
        Rehearsal.parse({"canned": list(found.values())})
    except PonderError as error:
        raise PonderError("invalid_file", f"{path}: {error.message}") from None
    return list(found.values()), table.notes


def _canned(row: Row, *, typed: bool) -> CannedResult:
    """Unless the file is `typed`, every cell is text, which may be JSON."""
    for name, cell in row.cells.items():
        if columns.fold(name) not in (*_COLUMNS, *_REMARKS) and not is_blank(cell):
            cause = f"{quoted(name)} is none of {', '.join(_COLUMNS)} and note."
            raise PonderError("invalid_file", cause + suggestion(name, _COLUMNS))
    arguments, result, error = (row.value(name) for name in _COLUMNS[1:])
    has_result = not is_blank(result) or (
        typed and is_blank(error) and columns.find(row.cells, ["result"]) is not None
    )
    if has_result != is_blank(error):
        raise PonderError("invalid_file", "Give either a 'result' or an 'error'.")
    if isinstance(arguments, str) and not is_blank(arguments):
        arguments = _json(arguments, "arguments")
    if not typed and str(result).lstrip().startswith(("{", "[")):
        result = _json(result, "result")
    fields = {"tool": row.query, "arguments": {} if is_blank(arguments) else arguments}
    return CannedResult.parse(fields | ({"result": result} if has_result else {"error": error}))


def _json(text: str, column: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise PonderError("invalid_file", f"{quoted(column)} is not valid JSON: {error}.") from None
