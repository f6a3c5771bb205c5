"""Commands' jobs, through the HTTP API."""

from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from uuid import UUID

from ponder.client import Client
from ponder.records.decisions import Approval, ToolOutcome
from ponder.records.job import Job
from ponder.records.reports import Evidence, JobFilter, Page, ToolList
from ponder.records.request import Feedback, Fork, Request
from ponder.records.step import HiddenStep, Step
from ponder_service.backend import Backend


@dataclass(frozen=True)
class Remote(Backend):
    client: Client
    default_model: str | None
    poll_seconds = 1

    def pin(self, request: Request) -> Request:
        return request.model_copy(update={"model": request.model or self.default_model})

    def submit(self, request: Request, *, idempotency_key: str | None = None) -> Job:
        fields = request.model_dump(exclude_defaults=True)
        return self.client.submit(idempotency_key=idempotency_key, **fields)

    def submitted_as(self, idempotency_key: str) -> Job | None:
        return next(iter(self.client.jobs(idempotency_key=idempotency_key).data), None)

    def fork(self, job_id: UUID, fork: Fork) -> Job:
        return self.client.fork(job_id, **fork.model_dump(exclude_unset=True))

    def job(self, job_id: UUID) -> Job:
        return self.client.get(job_id)

    def jobs(self, wanted: JobFilter) -> Page[Job]:
        return self.client.jobs(**wanted.model_dump(mode="json", exclude_none=True))

    def steps(self, job_id: UUID, *, after: int = 0) -> list[Step | HiddenStep]:
        return self.client.steps(job_id, after=after)

    def evidence(self, job_id: UUID) -> Evidence:
        return self.client.evidence(job_id)

    def rate(self, job_id: UUID, feedback: Feedback) -> None:
        self.client.feedback(job_id, feedback.score, feedback.comment)

    def cancel(self, job_id: UUID) -> Job:
        return self.client.cancel(job_id)

    def resume(self, job_id: UUID, *, budget_usd: Decimal | None = None) -> Job:
        return self.client.resume(job_id, budget_usd=budget_usd)

    def requeue(self, job_id: UUID) -> None:
        self.client.resume(job_id)

    def decide(self, job: Job, wait_id: UUID, decision: Approval | ToolOutcome) -> Job:
        if isinstance(decision, ToolOutcome):
            return self.client.tool_result(job.id, wait_id, **dict(decision))
        if decision.decision == "reject":
            return self.client.reject(job.id, wait_id, decision.reason, by=decision.by)
        return self.client.approve(job.id, wait_id, arguments=decision.arguments, by=decision.by)

    def tools(self) -> ToolList:
        return self.client.tools()

    def interrupt(self, job_id: UUID) -> None:
        """The job goes on without us."""

    def tend(self, job_ids: Collection[UUID]) -> None:
        """The workers are the operator's."""
