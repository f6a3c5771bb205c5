"""What can be done with jobs, defined once for the API's routes and for commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol, Unpack
from uuid import UUID

from sqlalchemy import Connection

from ponder.client.fields import Filters
from ponder.models.catalog import Catalog
from ponder.reasoning.grading.agreement import is_comparison, unknown_comparison
from ponder.records.decisions import Answer, Approval, ToolOutcome
from ponder.records.job import Job
from ponder.records.reports import Evidence, JobFilter, Page, ToolList
from ponder.records.request import Feedback
from ponder.records.routes import NewRoute, Route, RouteChange
from ponder.records.step import HiddenStep, Step
from ponder.records.tools import User
from ponder.runtime.context import Runtime
from ponder.runtime.jobs import control, waits
from ponder.runtime.readers.visibility import Viewer
from ponder.runtime.routing.routes import reviewed
from ponder.store.costs import accounts
from ponder.store.database import Database
from ponder.store.tenancy import routes, tenants
from ponder.store.tenancy.routes import RouteRow
from ponder.tools.toolbox import Toolbox


class Parts(Protocol):
    """A command starts only the parts that it uses, so each operation asks for the least."""

    @property
    def toolbox(self) -> Toolbox: ...
    @property
    def catalog(self) -> Catalog: ...
    @property
    def database(self) -> Database: ...
    @property
    def runtime(self) -> Runtime: ...


@dataclass
class Operations:
    """Methods take what `Client`'s do. Whoever changes a job has checked that it is theirs."""

    parts: Parts
    viewer: Viewer
    user: User
    identity: str
    """Who acts, as a decision records it."""

    def get(self, job_id: UUID) -> Job:
        with self.parts.database.transaction() as db:
            return self.viewer.job(db, job_id)

    def jobs(self, **filters: Unpack[Filters]) -> Page[Job]:
        wanted = JobFilter.parse(dict(filters))
        with self.parts.database.transaction() as db:
            return self.viewer.jobs(db, wanted)

    def steps(
        self, job_id: UUID, *, after: int = 0, limit: int | None = None
    ) -> list[Step | HiddenStep]:
        with self.parts.database.transaction() as db:
            return self.viewer.steps(db, job_id, after=after, limit=limit)

    def evidence(self, job_id: UUID) -> Evidence:
        with self.parts.database.transaction() as db:
            return self.viewer.evidence(db, job_id)

    def tools(self) -> ToolList:
        return self.parts.toolbox.listing(self.user)

    def feedback(self, job_id: UUID, score: float, comment: str | None = None) -> None:
        with self.parts.database.transaction() as db:
            accounts.add_feedback(db, job_id, Feedback(score=score, comment=comment))

    def cancel(self, job_id: UUID) -> Job:
        control.cancel(self.parts.database, job_id)
        return self.get(job_id)

    def resume(self, job_id: UUID, *, budget_usd: Decimal | None = None) -> Job:
        worker = self.private_worker_for(job_id)
        control.resume(self.parts.runtime, job_id, budget_usd=budget_usd, private_worker=worker)
        return self.get(job_id)

    def decide(self, job_id: UUID, wait_id: UUID, decision: Approval | ToolOutcome | Answer) -> Job:
        decider = waits.Decider(self.identity, self.user.role)
        if isinstance(decision, Approval):
            waits.approve(self.parts.runtime, job_id, wait_id, decision, decider)
        elif isinstance(decision, Answer):
            waits.answer(self.parts.runtime, job_id, wait_id, decision, decider)
        else:
            waits.supply(self.parts.runtime, job_id, wait_id, decision, decider)
        return self.get(job_id)

    def routes(self) -> list[Route]:
        with self._for_tenant() as (db, tenant_id):
            return [self._reviewed(db, row) for row in routes.newest(db, tenant_id)]

    def route(self, name: str) -> Route:
        with self._for_tenant() as (db, tenant_id):
            return self._reviewed(db, routes.find(db, tenant_id, name))

    def add_route(self, new: NewRoute) -> Route:
        if not is_comparison(new.compare):
            raise unknown_comparison(new.compare)
        models = {name: self.parts.catalog.described(name) for name in new.named}
        with self._for_tenant() as (db, tenant_id):
            return routes.add(db, tenant_id, new, models).route

    def change_route(self, name: str, change: RouteChange) -> Route:
        with self._for_tenant() as (db, tenant_id):
            return routes.set_audit(db, routes.find(db, tenant_id, name).id, change.audit).route

    def delete_route(self, name: str) -> int:
        with self._for_tenant() as (db, tenant_id):
            return routes.delete(db, tenant_id, name)

    def _reviewed(self, db: Connection, row: RouteRow) -> Route:
        return reviewed(db, self.parts.catalog, row).route

    @contextmanager
    def _for_tenant(self) -> Iterator[tuple[Connection, int]]:
        with self.parts.database.transaction() as db:
            yield db, tenants.named(db, self.user.tenant).id

    def private_worker_for(self, job_id: UUID) -> str | None:
        """None leaves the job to the shared workers."""
        return None
