"""The routes about a tenant's fitted cascades, which are called routes too."""

from fastapi import APIRouter

from ponder.errors import PonderError
from ponder.records.reports.pages import Deleted, Page
from ponder.records.routes import NewRoute, Route, RouteChange
from ponder_service.api.context import FOR_ADMINS, Reader, TheOperations, TheService

router = APIRouter(tags=["cascades"])


@router.get("/routes")
def list_routes(operations: TheOperations) -> Page[Route]:
    """The newest version of each."""
    return Page(data=operations.routes(), next_cursor=None)


@router.get("/routes/{name}")
def get_route(operations: TheOperations, name: str) -> Route:
    """Its newest version, or the one that `NAME@VERSION` names."""
    return operations.route(name)


@router.post("/routes", status_code=201, dependencies=[FOR_ADMINS])
def add_route(
    service: TheService, caller: Reader, operations: TheOperations, new: NewRoute
) -> Route:
    """Store what `ponder fit` found, as the next version of a route."""
    offered = service.models_for(caller.tenant)
    for name in (name for name in new.named if name not in offered):
        raise PonderError("unknown_model", f"The tenant is not offered the model {name!r}.")
    return operations.add_route(new)


@router.patch("/routes/{name}", dependencies=[FOR_ADMINS])
def change_route(operations: TheOperations, name: str, change: RouteChange) -> Route:
    """Set the share of its jobs that are audited."""
    return operations.change_route(name, change)


@router.delete("/routes/{name}", dependencies=[FOR_ADMINS])
def delete_route(operations: TheOperations, name: str) -> Deleted:
    """Delete every version. Its jobs go on, and its history stays in the views."""
    return Deleted(deleted=operations.delete_route(name))
