"""Routes about what the caller's tenant remembers."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Path, Query

from ponder.errors import PonderError
from ponder.records.base import Body
from ponder.records.memory import Memory, MemoryKind
from ponder.records.reports.pages import Deleted, Page
from ponder.store.tenancy import memories
from ponder_service.api.context import TheService, TheViewer, Writer

router = APIRouter(tags=["memory"])


class Forgetting(Body):
    request_id: UUID | None = None
    all: bool = False


@router.get("/memories")
def list_memories(
    service: TheService,
    viewer: TheViewer,
    kind: MemoryKind | None = None,
    request_id: UUID | None = None,
    cursor: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> Page[Memory]:
    """Newest first."""
    return service.query(
        viewer.memories,
        kind=kind,
        request_id=request_id,
        cursor=cursor,
        limit=limit,
    )


@router.delete("/memories/{memory_id}")
def forget(
    service: TheService, caller: Writer, memory_id: Annotated[int, Path(ge=0, lt=2**63)]
) -> Deleted:
    """Delete one memory. An episode takes its job's other memories with it."""
    return Deleted(deleted=service.query(memories.forget, caller.tenant.id, memory_id))


@router.delete("/memories")
def forget_many(
    service: TheService, caller: Writer, which: Annotated[Forgetting, Query()]
) -> Deleted:
    """Delete one job's memories or, as an admin, all of the tenant's."""
    if which.all == bool(which.request_id):
        raise PonderError("invalid_request", "Give either request_id or all=true.")
    if which.all and caller.role != "admin":
        raise PonderError("forbidden", "Only an admin's key can delete every memory.")
    return Deleted(deleted=service.query(memories.forget_all, caller.tenant.id, which.request_id))
