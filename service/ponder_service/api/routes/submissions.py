"""Routes that make jobs."""

from typing import Any

from fastapi import APIRouter

from ponder.records.job import Job
from ponder.records.request import AgentRequest, Fork, PlannerRequest, Request
from ponder_service.api.context import OwnJob
from ponder_service.api.desk import TheJobDesk

router = APIRouter(tags=["jobs"])

_CREATES: dict[str, Any] = {
    "status_code": 202,
    "responses": {200: {"model": Job, "description": "The job that this key made before."}},
}


@router.post("/jobs", **_CREATES)
async def submit(desk: TheJobDesk, request: Request) -> Job:
    """Start a job."""
    return await desk.accept(lambda submitter: submitter.submit(request))


@router.post("/jobs/{id}/fork", **_CREATES)
async def fork(job_id: OwnJob, desk: TheJobDesk, changes: Fork | None = None) -> Job:
    """Start a job that reuses this one's stages before `stage`."""
    return await desk.accept(lambda submitter: submitter.fork(job_id, changes or Fork()))


@router.post("/agents/complexity", **_CREATES)
async def complexity(desk: TheJobDesk, request: AgentRequest) -> Job:
    """Judge how hard a request is."""
    return await desk.accept(lambda submitter: submitter.run_alone("complexity", request))


@router.post("/agents/thought", **_CREATES)
async def thought(desk: TheJobDesk, request: AgentRequest) -> Job:
    """Think once, after the parent's thoughts."""
    return await desk.accept(lambda submitter: submitter.run_alone("thought", request))


@router.post("/agents/planner", **_CREATES)
async def planner(desk: TheJobDesk, request: PlannerRequest) -> Job:
    """Plan from the parent's thoughts, or refine the parent's plan."""
    return await desk.accept(lambda submitter: submitter.run_alone("planner", request))


@router.post("/agents/critic", **_CREATES)
async def critic(desk: TheJobDesk, request: AgentRequest) -> Job:
    """Criticise the parent's plan, or else the query."""
    return await desk.accept(lambda submitter: submitter.run_alone("critic", request))
