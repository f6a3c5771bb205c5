"""What routes depend on: the service, the caller, and the job that the path names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Concatenate, ParamSpec, TypeVar
from uuid import UUID

from fastapi import Depends, Path, Request
from fastapi.security import HTTPAuthorizationCredentials
from sqlalchemy import Connection

from ponder.errors import PonderError, job_not_found
from ponder.models.catalog import Catalog
from ponder.records.tools import User
from ponder.runtime.context import Runtime
from ponder.runtime.readers.visibility import Viewer
from ponder.settings import Settings
from ponder.store.postgres.database import Database
from ponder.store.tenancy.tenants import Caller, Tenant
from ponder.tools.toolbox import Toolbox
from ponder_service.api.keys import BEARER, caller_of
from ponder_service.api.listener import Listener
from ponder_service.api.problems import unauthorized
from ponder_service.operations import Operations

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Service:
    runtime: Runtime
    settings: Settings
    default_model: str
    redis_url: str
    listener: Listener

    @property
    def database(self) -> Database:
        return self.runtime.database

    @property
    def toolbox(self) -> Toolbox:
        return self.runtime.toolbox

    @property
    def catalog(self) -> Catalog:
        return self.runtime.catalog

    def query(
        self, ask: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run one function of the store in a transaction of its own."""
        with self.database.transaction() as db:
            return ask(db, *args, **kwargs)

    def models_for(self, tenant: Tenant) -> list[str]:
        """A request can name only what the operator has: never an address, a file or a key."""
        config = self.runtime.config
        offered = [self.default_model, *(n for n in config.models if n != config.memory.embedder)]
        names = dict.fromkeys(offered if tenant.models is None else tenant.models)
        return sorted(names, key=lambda name: name != self.default_model)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)]


async def _caller(request: Request, _: Bearer) -> Caller:
    """`KeyGuard` has checked the key. Naming the bearer here puts it in the API's schema."""
    if (caller := caller_of(request)) is None:
        raise unauthorized()
    return caller


Reader = Annotated[Caller, Depends(_caller)]


async def _writer(caller: Reader) -> Caller:
    if caller.role == "viewer":
        raise PonderError("forbidden", "A viewer's key can only read.")
    return caller


async def _admin(caller: Reader) -> Caller:
    if caller.role != "admin":
        raise PonderError("forbidden", "Only an admin's key can do this.")
    return caller


async def _viewer(caller: Reader) -> Viewer:
    return Viewer(caller.tenant.id, caller.role)


async def _operations(service: TheService, caller: Reader) -> Operations:
    user = User(tenant=caller.tenant.name, role=caller.role, tools=caller.tenant.tools)
    return Operations(service, await _viewer(caller), user, f"key {caller.key_id}")


TheViewer = Annotated[Viewer, Depends(_viewer)]


def _own_job(service: TheService, viewer: TheViewer, id: Annotated[str, Path()]) -> UUID:
    try:
        job_id = UUID(id)
    except ValueError:
        raise job_not_found(repr(id[:60])) from None
    service.query(viewer.status, job_id)
    return job_id


Writer = Annotated[Caller, Depends(_writer)]
FOR_ADMINS = Depends(_admin)
TheOperations = Annotated[Operations, Depends(_operations)]
OwnJob = Annotated[UUID, Depends(_own_job)]
"""The job in the path. Another tenant's is not found, whatever else the request gets wrong."""
