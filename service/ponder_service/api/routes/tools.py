"""Routes about tools, and about the jobs that wait on one."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends

from ponder.records.decisions import Approval, ToolOutcome
from ponder.records.job import Job
from ponder.records.reports import ToolList
from ponder.records.tools import User
from ponder.runtime.jobs import waits
from ponder.runtime.jobs.waits import Decider
from ponder_service.api.context import OwnJob, Reader, TheService, TheViewer, Writer

router = APIRouter(tags=["tools"])


async def _decider(caller: Writer) -> Decider:
    return Decider(f"key {caller.key_id}", caller.role)


TheDecider = Annotated[Decider, Depends(_decider)]


@router.get("/tools")
def tools(service: TheService, caller: Reader) -> ToolList:
    """The tools that the caller may name in a job."""
    return service.runtime.toolbox.listing(User(tenant=caller.tenant.name, role=caller.role))


@router.post("/jobs/{id}/approvals/{wait_id}")
def approve(
    job_id: OwnJob,
    decider: TheDecider,
    service: TheService,
    viewer: TheViewer,
    wait_id: UUID,
    approval: Approval,
) -> Job:
    """Approve, edit or reject one of the job's `waits`."""
    waits.approve(service.runtime, job_id, wait_id, approval, decider)
    return service.query(viewer.job, job_id)


@router.post("/jobs/{id}/tool-results/{wait_id}")
def supply(
    job_id: OwnJob,
    decider: TheDecider,
    service: TheService,
    viewer: TheViewer,
    wait_id: UUID,
    outcome: ToolOutcome,
) -> Job:
    """Say how a tool went: one that the caller ran, or one whose outcome is unknown."""
    waits.supply(service.runtime, job_id, wait_id, outcome, decider)
    return service.query(viewer.job, job_id)
