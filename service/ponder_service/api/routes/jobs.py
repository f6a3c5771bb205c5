"""Routes that read jobs and act on them."""

from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from pydantic import BeforeValidator, WithJsonSchema

from ponder.records.job import Job
from ponder.records.messages.parts import Digest
from ponder.records.reports.evidence import Evidence, Funds, Rating
from ponder.records.reports.pages import JobFilter, Page, paged
from ponder.records.reports.tenancy import Erased
from ponder.records.request import Feedback, Resumption
from ponder.records.step import HiddenStep, Step
from ponder_service.api.bodies import parse_json
from ponder_service.api.context import (
    FOR_ADMINS,
    OwnJob,
    TheOperations,
    TheService,
    TheViewer,
    Writer,
)

router = APIRouter(tags=["jobs"])


def _from_json(text: Any) -> Any:
    return parse_json(text, "metadata") if isinstance(text, str) else text


class JobQuery(JobFilter):
    metadata: Annotated[
        dict[str, Any] | None, BeforeValidator(_from_json), WithJsonSchema({"type": "string"})
    ] = None


@router.get("/jobs")
def list_jobs(operations: TheOperations, wanted: Annotated[JobQuery, Query()]) -> Page[Job]:
    """Newest first. `metadata` is a JSON object that a job's metadata must contain."""
    return operations.jobs(**dict(wanted))


@router.get("/jobs/{id}/steps")
def steps(
    job_id: OwnJob,
    operations: TheOperations,
    cursor: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
) -> Page[Step | HiddenStep]:
    """The job's chain, in order."""
    found = operations.steps(job_id, after=cursor, limit=limit + 1)
    return paged(found, limit, lambda step: step.number)


@router.get("/jobs/{id}/evidence")
def evidence(job_id: OwnJob, operations: TheOperations) -> Evidence:
    """The request, steps, prompts, replies, models, costs and result, in one document."""
    return operations.evidence(job_id)


@router.get("/jobs/{id}/budget")
def budget(job_id: OwnJob, service: TheService, viewer: TheViewer) -> Funds:
    """What is spent and held under each of the job's budgets, and what its next call needs."""
    return service.query(viewer.funds, job_id)


@router.get(
    "/jobs/{id}/attachments/{digest}",
    response_class=Response,
    responses={200: {"content": {"*/*": {}}}},
)
def attachment(job_id: OwnJob, service: TheService, viewer: TheViewer, digest: Digest) -> Response:
    """The bytes of an image or a PDF that the job's evidence lists."""
    found, data = service.query(viewer.file, job_id, digest)
    # A browser that is led here saves the file, and runs nothing that is in it.
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(found.name, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(data, headers=headers, media_type=found.media_type)


@router.delete("/jobs/{id}", dependencies=[FOR_ADMINS])
def erase(job_id: OwnJob, operations: TheOperations) -> Erased:
    """Cancel the job, and erase its text and that of every job made from it. Costs stay."""
    return Erased(jobs=operations.erase(job_id))


@router.post("/jobs/{id}/cancel")
def cancel(job_id: OwnJob, _: Writer, operations: TheOperations) -> Job:
    """End the job for good, and abort its calls."""
    return operations.cancel(job_id)


@router.post("/jobs/{id}/resume", status_code=202)
def resume(
    job_id: OwnJob, caller: Writer, operations: TheOperations, body: Resumption | None = None
) -> Job:
    """Carry on a failed or waiting job from its record."""
    job = operations.get(job_id)
    caller.tenant.require_model(job.model)
    if job.parent_id is None:  # A child's mode was its strategy's choice.
        caller.tenant.require_mode(job.mode)
    return operations.resume(job_id, budget_usd=body.budget_usd if body else None)


@router.post("/jobs/{id}/feedback", status_code=201)
def feedback(job_id: OwnJob, _: Writer, operations: TheOperations, given: Feedback) -> Feedback:
    """Say how good the answer was."""
    operations.feedback(job_id, given.score, given.comment)
    return given


@router.put("/jobs/{id}/feedback")
def replace_feedback(
    job_id: OwnJob, _: Writer, operations: TheOperations, given: Feedback
) -> Feedback:
    """Set this key's own rating, in place of the last that it set. Posted ratings stay."""
    operations.replace_feedback(job_id, given)
    return given


@router.get("/jobs/{id}/feedback")
def list_feedback(job_id: OwnJob, operations: TheOperations) -> Page[Rating]:
    """Every rating, oldest first."""
    return Page[Rating](data=operations.ratings(job_id), next_cursor=None)
