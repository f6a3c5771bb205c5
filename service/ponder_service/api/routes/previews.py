"""The route that says how a job would be run."""

from fastapi import APIRouter

from ponder.records.reports.offers import Preview
from ponder.records.request import Request
from ponder_service.api.desk import TheDesk

router = APIRouter(tags=["jobs"])


@router.post("/previews")
def preview(desk: TheDesk, request: Request) -> Preview:
    """Say how this job would be run, and start nothing."""
    return desk.submitter.preview(request)
