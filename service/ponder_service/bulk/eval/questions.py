"""Pairs each row's question with the checks that its answers must pass."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ponder.errors import PonderError
from ponder.records.request import Request
from ponder_service.bulk.batch.items import make_items, unapplied_settings
from ponder_service.bulk.eval.marks import assertions, checks
from ponder_service.bulk.eval.marks.checks import JUDGE, Check, Grading, JudgeCheck
from ponder_service.bulk.eval.marks.own_grader import OwnGrader
from ponder_service.bulk.files import columns
from ponder_service.bulk.files.rows import Row, Table, is_blank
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
_UNAPPLIED = ("__prefix", "__suffix", "__threshold", "__providerOutput", "__config", "threshold")
"""These change a test in promptfoo."""
_BY_DEFAULT = Grading()


@dataclass(frozen=True)
class ExamQuestion:
    row: Row
    request: Request
    """Holds the query or the conversation, and nothing else from the row."""
    key: str
    """Depends on the request alone, so a corrected answer is for the same question."""
    checks: list[Check]
    """An answer must pass all. With none, it is not graded."""


@dataclass(frozen=True)
class Exam:
    table: Table
    questions: list[ExamQuestion]
    notes: list[str]


def read_exam(
    table: Table,
    column: str | None,
    limit: int | None = None,
    *,
    grading: Grading = _BY_DEFAULT,
    may_lack_answers: bool = False,
) -> Exam:
    """Check every row, even those past the limit."""
    if column is not None and not column.strip():
        raise PonderError("invalid_request", f"{_FLAG} needs the name of a column.")
    key = _AnswerKey(table, column, grading, may_lack_answers)
    bare = replace(table, rows=[replace(row, mode=None, model=None) for row in table.rows])
    questions = [
        ExamQuestion(item.row, item.request, short_key(item.key), key.checks_for(item.row))
        for item in make_items(bare, {}, lambda request: request)
    ]
    notes = [*table.notes, *unapplied_settings(table), *key.notes(questions)]
    return Exam(table, questions[:limit], notes)


def short_key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


class _AnswerKey:
    """The columns that say how a table's answers are graded."""

    def __init__(self, table: Table, column: str | None, grading: Grading, optional: bool) -> None:
        self._table, self._grading, self._optional = table, grading, optional
        self._asserting = assertions.assertion_columns(table)
        self._named = None if column in self._asserting else column
        self._used: str | None = None
        self._unused: str | None = None

    def checks_for(self, row: Row) -> list[Check]:
        asserted: list[Check] = []
        for name in self._asserting:
            with self._blaming(row, name):
                asserted += assertions.read_assertions(name, row, self._grading.judge_model)
        rubric = self._grading.rubric
        with self._blaming(row, "grader"):
            named = self._cell(row, "grader") if self._names_graders else None
            grader = self._grading.grader if is_blank(named) else checks.grader_named(str(named))
        with self._blaming(row, "rubric"):
            if grader == JUDGE and not is_blank(own := self._cell(row, "rubric")):
                rubric = checks.checked_rubric(own)
        stands_alone = isinstance(grader, OwnGrader) or bool(grader == JUDGE and rubric)
        column = self._beside_assertions(row) if asserted else self._expected
        if column is None and not stands_alone:
            return asserted if asserted else self._without_answers(row, grader)
        self._used = self._used or column
        with self._blaming(row, column or "expected"):
            if column and columns.fold(column) == columns.fold(row.query_column):
                raise ValueError("cannot hold both the query and its expected answer.")
            cell = self._cell(row, column) if column else None
            if grader == JUDGE:
                return [*asserted, checks.judge_check(cell, rubric, self._grading.judge_model)]
            if grader == checks.DEFAULT_GRADER:
                assertions.refuse_stray(cell)
            semicolons = self._table.delimiter == ";"
            return [*asserted, checks.code_check(grader, cell, row, semicolons=semicolons)]

    def notes(self, questions: list[ExamQuestion]) -> Iterator[str]:
        table, used, grading = self._table, self._used, self._grading
        if used and self._named is None and columns.fold(used) != "expected":
            yield f"The expected answers are those in the column {quoted(used)}."
        if self._unused:
            yield f"Beside 'assert', {quoted(self._unused)} is graded only if {_FLAG} names it."
        judged = any(isinstance(each, JudgeCheck) for q in questions for each in q.checks)
        if (grading.rubric or grading.judge_model) and not judged:
            yield "No row is graded by a judge, so --rubric and --judge-model do nothing."
        unsent = set(table.unused_columns) - {used, table.rows[0].query_column}
        for name in table.columns:
            if columns.fold(name) in _UNSENT and name in unsent:
                yield f"The column {quoted(name)} reaches no job. It is only copied to the results."
            elif self._asserting and name.partition(":")[0] in _UNAPPLIED:
                yield f"The column {quoted(name)} is not applied. All assertions must pass."
            elif columns.fold(name) == "grader" and not self._names_graders:
                yield f"The column {quoted(name)} names no grader, so it is only copied."
            elif columns.fold(name) == "rubric" and not judged:
                yield f"The column {quoted(name)} is used only with --grader judge."

    @cached_property
    def _names_graders(self) -> bool:
        """A column of that name may be for something else, such as who marked the row."""
        named = [name for name in self._table.columns if columns.fold(name) == "grader"]
        cells = {str(row.cells.get(name)) for row in self._table.rows for name in named}
        return any(map(checks.is_like_a_grader, cells))

    @cached_property
    def _expected(self) -> str | None:
        return self._find(_TIERS)

    @cached_property
    def _plainly_expected(self) -> str | None:
        return self._find(_TIERS[:1])

    def _beside_assertions(self, row: Row) -> str | None:
        """To promptfoo, any other column is a variable, as is one that an assertion quotes."""
        column = self._plainly_expected
        with self._blaming(row, "expected"):
            if column is None or is_blank(self._cell(row, column)):
                return None
        if self._named:
            return column
        filled = [name for name in self._asserting if not is_blank(row.cells.get(name))]
        if "assert" in map(columns.fold, filled):  # Its variables are already filled in.
            self._unused = column
            return None
        cells = (row.cells[name] for name in filled)
        return None if any(column in assertions.variables_in(cell) for cell in cells) else column

    def _find(self, tiers: tuple[tuple[str, ...], ...]) -> str | None:
        table = self._table
        spelled = [name for name in table.columns if name not in self._asserting]
        if table.format == "jsonl":  # Its rows may spell one name in several ways.
            spelled = list({columns.fold(name): name for name in spelled}.values())
        for names in [(self._named,)] if self._named else tiers:
            try:
                if found := columns.find(spelled, names, flag=_FLAG):
                    return found
            except PonderError as error:
                raise PonderError(error.code, f"{table.path}: {error.message}") from None
        if self._named:
            cause = columns.missing(spelled, self._named)
            raise PonderError("invalid_file", f"{table.path}: {cause}")
        return None

    def _without_answers(self, row: Row, grader: object) -> list[Check]:
        table = self._table
        if self._asserting:
            cause = f"{quoted(self._asserting[0])} is empty. Fill it in, or delete the whole row."
            raise fault(table.path, row.line, cause)
        if grader == JUDGE:
            cause = "The judge needs an expected answer, a 'rubric' cell or --rubric."
            raise fault(table.path, row.line, cause)
        if self._optional:
            return []
        if table.format == "lines":
            raise PonderError(
                "invalid_file",
                f"{table.path} was read as one query to a line, so it has no expected answers. "
                "Give a table with the columns 'query' and 'expected'.",
            )
        among = columns.listed(table.columns)
        cause = f"There is no 'expected' column among {among}. Name the one to use with {_FLAG}."
        raise PonderError("invalid_file", f"{table.path}: {cause}")

    def _cell(self, row: Row, name: str) -> Any:
        found = columns.find((each for each in row.cells if each not in self._asserting), [name])
        return None if found is None else row.cells[found]

    @contextmanager
    def _blaming(self, row: Row, column: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise fault(self._table.path, row.line, f"{quoted(column)} {error}") from None
        except PonderError as error:
            raise fault(self._table.path, row.line, error.message) from None
