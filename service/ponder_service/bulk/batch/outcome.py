"""What became of a row. It is small, because a batch holds one for each."""

from decimal import Decimal
from typing import Literal, Self
from uuid import UUID

from ponder.records.base import Record, Usd
from ponder.records.job import Job, Status, whole_cost
from ponder_service.openai.parameters import KeptTerms
from ponder_service.openai.texts import answer_text


class RowOutcome(Record):
    """The fields are the columns that the results add."""

    answer: str | None = None
    confidence: float | None = None
    status: Status | Literal["not_started"] = "not_started"
    error_code: str | None = None
    error: str | None = None
    dropped: str | None = None
    """The stages that were left out to fit the budget."""
    tokens: int = 0
    cost_usd: Usd | None = Decimal(0)
    """None if the model's price is unknown."""
    request_id: UUID | None = None

    @classmethod
    def of(cls, job: Job) -> Self:
        code, cause = (job.error.code, job.error.message) if job.error else (None, None)
        if job.status == "cancelled" and not job.error:
            code, cause = "cancelled", "The job was cancelled."
        dropped = job.result.dropped if job.result else []
        return cls(
            answer=_answer(job),
            confidence=job.result.confidence if job.result else None,
            status=job.status,
            error_code=code,
            error=cause,
            dropped=", ".join(fault.stage or fault.code for fault in dropped) or None,
            tokens=job.metrics.total_tokens,
            cost_usd=whole_cost(job.metrics),
            request_id=job.id,
        )


def _answer(job: Job) -> str | None:
    """A line for OpenAI's Batch API gets the text that the route in its `url` would give."""
    if job.result is None:
        return None
    return answer_text(job) if KeptTerms.of(job).from_file else job.result.answer
