"""What an answer must meet, and the graders that a flag or a `grader` column can name."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, Self

from ponder.errors import PonderError, suggestion
from ponder.reasoning.grading import graders
from ponder.reasoning.grading.matching.agreement import asks_for_exact_text
from ponder.reasoning.grading.matching.answers import matches
from ponder.records.text import nested_deeper_than
from ponder_service.bulk.eval.marks.expected import accepted_answers, as_written
from ponder_service.bulk.eval.marks.own_grader import OwnGrader
from ponder_service.bulk.files.rows import Row, is_blank
from ponder_service.bulk.files.source import quoted

DEFAULT_GRADER = "matches"
JUDGE = "judge"
GRADERS = (DEFAULT_GRADER, "exact", "numeric", "contains", "icontains", "regex", "json", JUDGE)
MAX_RUBRIC_CHARACTERS = 20_000
MAX_JSON_DEPTH = 50

_NUMERIC = re.compile(r"numeric ?: ?(\d{0,20}\.?\d{1,20}) ?(%?)")
_EMPTY_LIST = re.compile(r"""\[[\s,'"]*+\]""")
_FUNCTION = re.compile(r".+:[^\W\d]\w*")
_SAME_ANSWER = (
    "The response commits to an answer that means the same as one of the reference answers, and "
    "contradicts it nowhere. Wording, case and further detail do not matter."
)


@dataclass(frozen=True)
class CodeCheck:
    grader: str
    expected: Sequence[str]
    """For the record."""
    passes: Callable[[str], bool]
    """It may raise `NoVerdict`."""


@dataclass(frozen=True)
class JudgeCheck:
    rubric: str
    model: str | None
    references: Sequence[str] = ()
    negated: bool = False
    grader = JUDGE

    @property
    def expected(self) -> Sequence[str]:
        return self.references or [f"{'not-' * self.negated}llm-rubric: {self.rubric}"]


Check = CodeCheck | JudgeCheck


@dataclass(frozen=True)
class Grading:
    """How to grade the rows that do not say."""

    grader: str | OwnGrader = DEFAULT_GRADER
    rubric: str | None = None
    judge_model: str | None = None

    @classmethod
    def checked(cls, grader: str | None, rubric: str | None, judge_model: str | None) -> Self:
        """From `--grader`, `--rubric` and `--judge-model`. A rubric alone asks for the judge."""
        name = (JUDGE if rubric else DEFAULT_GRADER) if grader is None else grader.strip()
        try:
            rubric = None if rubric is None else checked_rubric(rubric)
        except ValueError as error:
            raise PonderError("invalid_request", f"--rubric {error}") from None
        if _FUNCTION.fullmatch(name):
            return cls(OwnGrader.load(name), rubric, judge_model)
        try:
            return cls(grader_named(name), rubric, judge_model)
        except ValueError as error:
            own = "" if "Did you" in str(error) else " Name your own as FILE.py:FUNCTION."
            raise PonderError("invalid_request", f"--grader {error}{own}") from None


def grader_named(text: str) -> str:
    """Raises `ValueError` with the rest of a sentence, as the functions below do."""
    name = text.strip().lower().removesuffix(".")
    if name in GRADERS or _NUMERIC.fullmatch(name):
        return name
    raise ValueError(
        f"names {quoted(text)}, but the graders are {', '.join(GRADERS)} and numeric:TOLERANCE."
        + suggestion(name, GRADERS)
    )


def is_like_a_grader(text: str) -> bool:
    name = text.strip().lower()
    return name.startswith(GRADERS) or bool(suggestion(name, GRADERS))


def checked_rubric(text: Any) -> str:
    if not isinstance(text, str) or not 0 < len(text.strip()) <= MAX_RUBRIC_CHARACTERS:
        raise ValueError(f"needs a rubric of 1 to {MAX_RUBRIC_CHARACTERS:,} characters.")
    return text.strip()


def checked_pattern(pattern: str) -> str:
    try:
        graders.compiled(pattern)
    except ValueError as error:
        raise ValueError(f"holds {quoted(pattern)}, which {error}.") from None
    return pattern


def judge_check(cell: Any, rubric: str | None, model: str | None) -> JudgeCheck:
    """With a rubric, the expected answer may be left out."""
    references = [] if rubric and is_blank(cell) else as_written(cell)
    return JudgeCheck(rubric or _SAME_ANSWER, model, references)


def code_check(grader: str | OwnGrader, cell: Any, row: Row, *, semicolons: bool) -> CodeCheck:
    if isinstance(grader, OwnGrader):
        shown = [] if is_blank(cell) else as_written(cell)
        return CodeCheck(grader.name, shown, partial(grader.passes, expected=cell, row=row.cells))
    if grader == "json":
        wanted = _json_in(cell)
        shown = [json.dumps(wanted, ensure_ascii=False)]
        return CodeCheck(grader, shown, lambda answer: graders.has_fields(answer, wanted))
    if grader == "regex":
        return _any_of(grader, graders.searches, [*map(checked_pattern, as_written(cell))])
    if grader == "exact":
        return _any_of(grader, graders.exact, as_written(cell))
    if grader in ("contains", "icontains"):
        test = graders.contains if grader == "contains" else graders.icontains
        return _any_of(grader, test, accepted_answers(cell, numbers=False))
    if grader == DEFAULT_GRADER and _is_empty_in_code(cell, row):
        return _any_of(grader, matches, as_written(cell))
    accepted = accepted_answers(cell, semicolons=semicolons)
    if grader != DEFAULT_GRADER:
        return _numeric(grader, accepted)
    # A cell such as ['a', 'b'] lists two answers, and is also one.
    whole = [cell] if isinstance(cell, str) and cell.lstrip().startswith("[") else []
    forms = [*accepted, *whole]
    return CodeCheck(grader, accepted, lambda answer: any(matches(answer, each) for each in forms))


def _is_empty_in_code(cell: Any, row: Row) -> bool:
    """Elsewhere `[]` lists no answer, but code may well return it."""
    is_empty = isinstance(cell, str) and _EMPTY_LIST.fullmatch(cell.strip())
    return bool(is_empty) and asks_for_exact_text(str(row.query))


def _any_of(grader: str, test: Callable[[str, str], bool], expected: list[str]) -> CodeCheck:
    return CodeCheck(grader, expected, lambda answer: any(test(answer, each) for each in expected))


def _numeric(grader: str, accepted: list[str]) -> CodeCheck:
    for each in accepted:
        try:
            graders.number_of(each)
        except ValueError:
            raise ValueError(f"holds {quoted(each)}, but its grader needs one number.") from None
    amount, percent = within.groups() if (within := _NUMERIC.fullmatch(grader)) else ("0", "")
    tolerance = Fraction(amount) / (100 if percent else 1)
    test = partial(graders.numeric, tolerance=tolerance, relative=bool(percent))
    return _any_of(grader, test, accepted)


def _json_in(cell: Any) -> Any:
    try:
        wanted = json.loads(cell) if isinstance(cell, str) else cell
    except (ValueError, RecursionError):
        wanted = None
    if not (wanted and isinstance(wanted, dict)) and not isinstance(wanted, list):
        raise ValueError('must hold the fields for the grader json, such as {"city": "Lima"}.')
    if nested_deeper_than(MAX_JSON_DEPTH, wanted):
        raise ValueError(f"is nested more than {MAX_JSON_DEPTH} levels deep.")
    return wanted
