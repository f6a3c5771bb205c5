"""Decides which marks a fit can rest on."""

from collections.abc import Sequence

from ponder.reasoning.grading.matching.answers import is_prose
from ponder.records.routes import Marks
from ponder_service.bulk.eval.marks.checks import DEFAULT_GRADER
from ponder_service.bulk.eval.marks.grades import MODEL_LABELLED, Grade
from ponder_service.bulk.eval.plan import Entry

_MOST_DOUBTED = 0.05
"""With more of its marks in doubt, a route's confidence could be off by more than this."""


def marks_of(grades: Sequence[Grade]) -> Marks:
    graders = {grade.graded_by for grade in grades} - {None}
    return "model-labelled" if MODEL_LABELLED in graders else "expected" if graders else "none"


def doubt_about(entries: Sequence[Entry], grades: Sequence[Grade], strong: str) -> str | None:
    """Why the default grader's marks will not do, if so.

    Where it rejects right answers in prose, any cheap model looks as good as the strong one.
    """
    own = [pair for pair in zip(entries, grades, strict=True) if pair[1].model == strong]
    doubted = sum(
        grade.correct is False
        and {check.grader for check in entry.question.checks} == {DEFAULT_GRADER}
        and is_prose(grade.answer or "")
        for entry, grade in own
    )
    if doubted <= _MOST_DOUBTED * len(own):
        return None
    return (
        f"The model {strong!r} answered {doubted:,} of {len(own):,} questions in prose that the "
        "default grader rejected, so this fit ignores the expected answers. To have a model mark "
        "them, run it again with --grader judge. The answers are reused, so only the judge costs."
    )


def unmarked(grades: Sequence[Grade]) -> list[Grade]:
    return [grade.model_copy(update={"correct": None, "graded_by": None}) for grade in grades]
