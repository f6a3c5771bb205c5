"""Pairs each row's question with its accepted answers."""

import hashlib
from dataclasses import dataclass, replace

from ponder.errors import PonderError
from ponder.records.request import Request
from ponder_service.bulk.batch.items import make_items, unapplied_settings
from ponder_service.bulk.eval.expected import accepted_answers
from ponder_service.bulk.files import columns
from ponder_service.bulk.files.rows import Row, Table
from ponder_service.bulk.files.source import fault, quoted

_FLAG = "--expected-column"
_NAMES = (
    *("expected answer", "expected answers", "expected output", "answer", "answers", "gold"),
    *("gold answer", "correct answer", "final answer", "answer key", "target", "targets"),
    *("label", "labels", "ground truth", "ideal", "reference answer"),
)
_TIERS = (("expected",), _NAMES, ("solution", "reference", "output"))
"""A tier is tried only if the file has no name from those before it."""
_UNSENT = ("mode", "model", "choices", "context", "passage")


@dataclass(frozen=True)
class ExamQuestion:
    row: Row
    request: Request
    """Holds the query or the conversation, and nothing else from the row."""
    key: str
    """Depends on the request alone, so a corrected answer is for the same question."""
    accepted: list[str]


@dataclass(frozen=True)
class Exam:
    table: Table
    questions: list[ExamQuestion]
    notes: list[str]


def read_exam(table: Table, column: str | None, limit: int | None = None) -> Exam:
    """Check every row, even those past the limit."""
    if column is not None and not column.strip():
        raise PonderError("invalid_request", f"{_FLAG} needs the name of a column.")
    if table.format == "lines":
        raise PonderError(
            "invalid_file",
            f"{table.path} was read as one query to a line, so it has no expected answers. "
            "Give a table with the columns 'query' and 'expected'.",
        )
    chosen = _expected_column(table, column)
    bare = replace(table, rows=[replace(row, mode=None, model=None) for row in table.rows])
    questions = [
        ExamQuestion(
            item.row, item.request, short_key(item.key), _accepted(table, item.row, chosen)
        )
        for item in make_items(bare, {}, lambda request: request)
    ]
    notes = [*table.notes, *unapplied_settings(table)]
    if column is None and columns.fold(chosen) != "expected":
        notes.append(f"The expected answers are those in the column {quoted(chosen)}.")
    notes += [
        f"The column {quoted(name)} reaches no job. It is only copied to the results."
        for name in table.columns
        if columns.fold(name) in _UNSENT and name not in (chosen, table.rows[0].query_column)
    ]
    return Exam(table, questions[:limit], notes)


def short_key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _expected_column(table: Table, column: str | None) -> str:
    # The rows of a JSON file may spell one name in several ways.
    spelled = table.columns
    if table.format == "jsonl":
        spelled = list({columns.fold(name): name for name in spelled}.values())
    for names in [(column,)] if column else _TIERS:
        try:
            if found := columns.find(spelled, names, flag=_FLAG):
                return found
        except PonderError as error:
            raise PonderError(error.code, f"{table.path}: {error.message}") from None
    among = columns.listed(table.columns)
    cause = f"There is no 'expected' column among {among}. Name the one to use with {_FLAG}."
    if column:
        cause = f"There is no column {quoted(column)} among {among}."
    raise PonderError("invalid_file", f"{table.path}: {cause}")


def _accepted(table: Table, row: Row, column: str) -> list[str]:
    try:
        if columns.fold(column) == columns.fold(row.query_column):
            raise ValueError("cannot hold both the query and its expected answer.")
        return accepted_answers(row.value(column), semicolons=table.delimiter == ";")
    except ValueError as error:
        raise fault(table.path, row.line, f"{quoted(column)} {error}") from None
    except PonderError as error:
        raise fault(table.path, row.line, error.message) from None
