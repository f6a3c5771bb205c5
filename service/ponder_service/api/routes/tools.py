"""Routes about tools, and about the jobs that wait on one or on an answer."""

from uuid import UUID

from fastapi import APIRouter

from ponder.records.decisions import Answer, Approval, ToolOutcome
from ponder.records.job import Job
from ponder.records.reports import ToolList
from ponder_service.api.context import OwnJob, TheOperations, Writer

router = APIRouter(tags=["tools"])


@router.get("/tools")
def tools(operations: TheOperations) -> ToolList:
    """The tools that the caller may name in a job."""
    return operations.tools()


@router.post("/jobs/{id}/approvals/{wait_id}")
def approve(
    job_id: OwnJob, _: Writer, operations: TheOperations, wait_id: UUID, approval: Approval
) -> Job:
    """Approve, edit or reject one of the job's `waits`."""
    return operations.decide(job_id, wait_id, approval)


@router.post("/jobs/{id}/tool-results/{wait_id}")
def supply(
    job_id: OwnJob, _: Writer, operations: TheOperations, wait_id: UUID, outcome: ToolOutcome
) -> Job:
    """Say how a tool went: one that the caller ran, or one whose outcome is unknown."""
    return operations.decide(job_id, wait_id, outcome)


@router.post("/jobs/{id}/answers/{wait_id}")
def answer(
    job_id: OwnJob, _: Writer, operations: TheOperations, wait_id: UUID, given: Answer
) -> Job:
    """Answer a question that is among the job's `waits`."""
    return operations.decide(job_id, wait_id, given)
