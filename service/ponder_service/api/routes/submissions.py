"""Routes that make jobs."""

from typing import Any

from fastapi import APIRouter

from ponder.records.job import Job
from ponder.records.request import AgentRequest, Fork, PlannerRequest, Request
from ponder_service.api.context import OwnJob
from ponder_service.api.desk import TheDesk

router = APIRouter(tags=["jobs"])

_CREATES: dict[str, Any] = {
    "status_code": 202,
    "responses": {200: {"model": Job, "description": "The job that this key made before."}},
}


@router.post("/jobs", **_CREATES)
def submit(desk: TheDesk, request: Request) -> Job:
    """Start a job."""
    return desk.accept(lambda submitter: submitter.submit(request))


@router.post("/jobs/{id}/fork", **_CREATES)
def fork(job_id: OwnJob, desk: TheDesk, changes: Fork | None = None) -> Job:
    """Start a job that reuses this one's stages before `stage`."""
    return desk.accept(lambda submitter: submitter.fork(job_id, changes or Fork()))


@router.post("/agents/complexity", **_CREATES)
def complexity(desk: TheDesk, request: AgentRequest) -> Job:
    """Judge how hard a request is."""
    return desk.accept(lambda submitter: submitter.run_alone("complexity", request))


@router.post("/agents/thought", **_CREATES)
def thought(desk: TheDesk, request: AgentRequest) -> Job:
    """Think once, after the parent's thoughts."""
    return desk.accept(lambda submitter: submitter.run_alone("thought", request))


@router.post("/agents/planner", **_CREATES)
def planner(desk: TheDesk, request: PlannerRequest) -> Job:
    """Plan from the parent's thoughts, or refine the parent's plan."""
    return desk.accept(lambda submitter: submitter.run_alone("planner", request))


@router.post("/agents/critic", **_CREATES)
def critic(desk: TheDesk, request: AgentRequest) -> Job:
    """Criticise the parent's plan, or else the query."""
    return desk.accept(lambda submitter: submitter.run_alone("critic", request))
