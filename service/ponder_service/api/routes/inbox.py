"""The route that lists what waits for a person."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Query

from ponder.records.reports import Inbox
from ponder_service.api.context import TheService, TheViewer

router = APIRouter(tags=["jobs"])


@router.get("/waits")
def list_waits(
    service: TheService,
    viewer: TheViewer,
    cursor: UUID | None = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> Inbox:
    """The approvals, questions and unknown outcomes that can be decided now, oldest first."""
    return service.query(viewer.inbox, cursor=cursor, limit=limit)
