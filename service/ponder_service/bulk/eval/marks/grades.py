"""A job's grade, and how it is kept with the job as feedback."""

import json
from collections.abc import Sequence
from datetime import timedelta
from typing import Literal

from ponder.records.job import Job
from ponder.records.reports.evidence import Call
from ponder.records.request import Feedback
from ponder.records.text import clipped
from ponder_service.backend import Backend
from ponder_service.bulk.batch.outcome import RowOutcome
from ponder_service.bulk.eval.marks.checks import DEFAULT_GRADER, Check

OUT_OF_BUDGET = "budget_exceeded"
MODEL_LABELLED = "model-labelled"

# `analytics.eval_results` reads a grade's lines by these prefixes, and leaves out the same calls.
_GRADE = "Eval expected: "
_GRADER = "Grader: "
_JUDGE = "Model-labelled by: "
_CUT_SHORT = ("interrupted", "worker_lost", "worker_stopped")
_LONGEST_COMMENT = 10_000


class Grade(RowOutcome):
    """The fields are the columns that the results add."""

    mode: str
    model: str | None
    correct: bool | None = None
    """False too for a failure. None if the job is unfinished, out of money or ungraded."""
    latency_ms: int | None = None
    graded_by: Literal["code", "model-labelled"] | None = None
    grade_reason: str | None = None
    """The judge's words, the assertion that failed, or why there is no grade."""

    @property
    def has_failed(self) -> bool:
        return self.status in ("failed", "cancelled") and self.error_code != OUT_OF_BUDGET

    @property
    def has_ended(self) -> bool:
        """A model that gave no usable reply gets no second chance, which would flatter it."""
        unusable = self.status == "failed" and (self.error_code or "").startswith("reply_")
        return unusable or self.status in ("completed", "cancelled")

    @property
    def lacks_verdict(self) -> bool:
        """Whether there is an answer that its grader has not managed to grade."""
        return self.correct is None and self.grade_reason is not None

    @property
    def is_final(self) -> bool:
        return self.has_ended and not self.lacks_verdict


def as_feedback(correct: bool, checks: Sequence[Check], judge: str | None) -> Feedback:
    expected = json.dumps([text for each in checks for text in each.expected], ensure_ascii=False)
    names = ", ".join(dict.fromkeys(each.grader for each in checks))
    more = "" if names == DEFAULT_GRADER else f"\n{_GRADER}{names[:500]}"
    more += f"\n{_JUDGE}{judge}" if judge else ""
    comment = clipped(_GRADE + expected, _LONGEST_COMMENT - len(more), "…") + more
    return Feedback(score=correct, comment=comment)


def latest_among(feedback: Sequence[Feedback]) -> Feedback | None:
    return next((each for each in feedback[::-1] if (each.comment or "").startswith(_GRADE)), None)


def stored_grade(backend: Backend, job: Job) -> bool | None:
    """As the last run left it."""
    if job.status != "completed":
        found = Grade(**dict(RowOutcome.of(job)), mode=job.mode, model=job.model)
        return False if found.has_failed else None
    stored = latest_among(backend.evidence(job.id).feedback)
    return None if stored is None else stored.score == 1


def busy_ms(calls: Sequence[Call]) -> int:
    """How long at least one call was in flight, which no queue or pause adds to."""
    spans = sorted(
        (call.started_at, call.finished_at)
        for call in calls
        if call.finished_at and call.error_code not in _CUT_SHORT
    )
    busy, covered = timedelta(), None
    for start, end in spans:
        start = max(start, covered or start)
        covered = max(start, end)
        busy += covered - start
    return round(busy / timedelta(milliseconds=1))
