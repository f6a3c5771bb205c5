"""Grades a job, and keeps the grade with it as feedback."""

import json
from collections.abc import Sequence
from datetime import timedelta

from ponder.reasoning.grading.answers import matches
from ponder.records.job import Job
from ponder.records.reports import Call
from ponder.records.request import Feedback
from ponder.records.text import clipped
from ponder_service.backend import Backend
from ponder_service.bulk.batch.outcome import RowOutcome

OUT_OF_BUDGET = "budget_exceeded"

# `analytics.eval_results` knows a grade by this prefix, and leaves out the same calls.
_GRADE = "Eval expected: "
_CUT_SHORT = ("interrupted", "worker_lost", "worker_stopped")
_LONGEST_COMMENT = 10_000


class Grade(RowOutcome):
    """The fields are the columns that the results add."""

    mode: str
    model: str | None
    correct: bool | None = None
    """False too for a failure. None if the job is unfinished, or ran out of money."""
    latency_ms: int | None = None

    @property
    def is_final(self) -> bool:
        """A model that gave no usable reply gets no second chance, which would flatter it."""
        unusable = self.status == "failed" and (self.error_code or "").startswith("reply_")
        return unusable or self.status in ("completed", "cancelled")


def grade(backend: Backend, job: Job, accepted: Sequence[str]) -> Grade:
    found = Grade(**dict(RowOutcome.of(job)), mode=job.mode, model=job.model)
    if job.result is None:
        failed = job.status in ("failed", "cancelled") and found.error_code != OUT_OF_BUDGET
        return found.model_copy(update={"correct": False if failed else None})

    correct = any(matches(job.result.answer, expected) for expected in accepted)
    comment = _GRADE + json.dumps(list(accepted), ensure_ascii=False)
    feedback = Feedback(score=correct, comment=clipped(comment, _LONGEST_COMMENT, "…"))
    evidence = backend.evidence(job.id)
    earlier = [each for each in evidence.feedback if (each.comment or "").startswith(_GRADE)]
    if earlier[-1:] != [feedback]:
        backend.feedback(job.id, feedback.score, feedback.comment)
    return found.model_copy(update={"correct": correct, "latency_ms": busy_ms(evidence.calls)})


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
