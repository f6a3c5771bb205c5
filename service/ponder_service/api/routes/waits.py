"""Routes that list what waits for a person, and that decide it."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query

from ponder.records.decisions import Answer, Approval, ToolOutcome
from ponder.records.job import Job
from ponder.records.reports.evidence import Inbox
from ponder_service.api.context import OwnJob, TheOperations, TheService, TheViewer, Writer

router = APIRouter()


@router.get("/waits", tags=["jobs"])
def list_waits(
    service: TheService,
    viewer: TheViewer,
    cursor: UUID | None = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> Inbox:
    """The approvals, questions and unknown outcomes that can be decided now, oldest first."""
    return service.query(viewer.inbox, cursor=cursor, limit=limit)


@router.post("/jobs/{id}/approvals/{wait_id}", tags=["tools"])
def approve(
    job_id: OwnJob, _: Writer, operations: TheOperations, wait_id: UUID, approval: Approval
) -> Job:
    """Approve, edit or reject one of the job's `waits`."""
    return operations.decide(job_id, wait_id, approval)


@router.post("/jobs/{id}/tool-results/{wait_id}", tags=["tools"])
def supply(
    job_id: OwnJob, _: Writer, operations: TheOperations, wait_id: UUID, outcome: ToolOutcome
) -> Job:
    """Say how a tool went: one that the caller ran, or one whose outcome is unknown."""
    return operations.decide(job_id, wait_id, outcome)


@router.post("/jobs/{id}/answers/{wait_id}", tags=["tools"])
def answer(
    job_id: OwnJob, _: Writer, operations: TheOperations, wait_id: UUID, given: Answer
) -> Job:
    """Answer a question that is among the job's `waits`."""
    return operations.decide(job_id, wait_id, given)
