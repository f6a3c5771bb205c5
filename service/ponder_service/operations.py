"""What can be done with jobs, users and routes, defined once for the API and for commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol, Unpack
from uuid import UUID

from sqlalchemy import Connection

from ponder.client.fields import Filters, UsageFields
from ponder.models.catalog import Catalog
from ponder.reasoning.grading.matching.agreement import require_comparison
from ponder.records.decisions import Answer, Approval, ToolOutcome
from ponder.records.job import Job
from ponder.records.reports.evidence import Evidence, Rating
from ponder.records.reports.offers import ToolList
from ponder.records.reports.pages import JobFilter, Page, paged
from ponder.records.reports.tenancy import UserAccount, UserChange
from ponder.records.reports.usage import USUAL_DAYS, Usage, UsageFilter
from ponder.records.request import Feedback
from ponder.records.routes import NewRoute, Route, RouteChange
from ponder.records.step import HiddenStep, Step
from ponder.records.text import storable
from ponder.records.tools import User
from ponder.runtime.context import Runtime
from ponder.runtime.jobs import control, waits
from ponder.runtime.readers.visibility import Viewer
from ponder.runtime.routing.routes import reviewed
from ponder.store import retention
from ponder.store.costs import alerts, usage
from ponder.store.postgres.database import Database
from ponder.store.tenancy import audit, ratings, routes, tenants, users
from ponder.store.tenancy.routes import RouteRow
from ponder.store.tenancy.tenants import Tenant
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
            ratings.add(db, job_id, Feedback(score=score, comment=comment))

    def replace_feedback(self, job_id: UUID, given: Feedback) -> None:
        with self.parts.database.transaction() as db:
            ratings.replace(db, job_id, given, by=self.identity)

    def ratings(self, job_id: UUID) -> list[Rating]:
        with self.parts.database.transaction() as db:
            return self.viewer.ratings(db, job_id, self.identity)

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

    def erase(self, job_id: UUID, *, with_copies: bool = True) -> int:
        with self.parts.database.transaction() as db:
            owner = tenants.named(db, self.viewer.job(db, job_id).tenant)
            audit.note(db, owner.id, self.identity, "job.erased", job_id)
        return control.erase(self.parts.database, retention.one(job_id), with_copies=with_copies)

    def usage(self, *, days: int = USUAL_DAYS, **filters: Unpack[UsageFields]) -> Usage:
        wanted = UsageFilter.parse({"days": days, **filters})
        with self._for_tenant() as (db, tenant):
            return usage.usage_of(db, tenant, wanted)

    def users(self, *, cursor: str | None = None, limit: int = 100) -> Page[UserAccount]:
        with self._for_tenant() as (db, tenant):
            names = users.names(db, tenant.id, after=storable(cursor or ""), limit=limit + 1)
            found = [_user_account(db, tenant, name) for name in names]
        return paged(found, limit, lambda last: last.user)

    def user_account(self, user: str) -> UserAccount:
        with self._for_tenant() as (db, tenant):
            return _user_account(db, tenant, user)

    def change_user(self, user: str, change: UserChange) -> UserAccount:
        with self._for_tenant() as (db, tenant):
            budgets = {"from": users.own_budget(db, tenant.id, user), "to": change.budget_usd}
            users.set_budget(db, tenant.id, user, change.budget_usd)
            audit.note(db, tenant.id, self.identity, "user.changed", user, budget_usd=budgets)
            alerts.check_soon(db, tenant.id, user)
            return _user_account(db, tenant, user)

    def erase_user(self, user: str) -> int:
        with self._for_tenant() as (db, tenant):
            audit.note(db, tenant.id, self.identity, "user.erased", user)
        return control.erase(self.parts.database, retention.of_user(tenant.id, user))

    def routes(self) -> list[Route]:
        with self._for_tenant() as (db, tenant):
            return [self._reviewed(db, row) for row in routes.newest(db, tenant.id)]

    def route(self, name: str) -> Route:
        with self._for_tenant() as (db, tenant):
            return self._reviewed(db, routes.find(db, tenant.id, name))

    def add_route(self, new: NewRoute) -> Route:
        require_comparison(new.compare)
        models = {name: self.parts.catalog.described(name) for name in new.named}
        with self._for_tenant() as (db, tenant):
            return routes.add(db, tenant.id, new, models).route

    def change_route(self, name: str, change: RouteChange) -> Route:
        with self._for_tenant() as (db, tenant):
            return routes.set_audit(db, routes.find(db, tenant.id, name).id, change.audit).route

    def delete_route(self, name: str) -> int:
        with self._for_tenant() as (db, tenant):
            return routes.delete(db, tenant.id, name)

    def _reviewed(self, db: Connection, row: RouteRow) -> Route:
        return reviewed(db, self.parts.catalog, row).route

    @contextmanager
    def _for_tenant(self) -> Iterator[tuple[Connection, Tenant]]:
        with self.parts.database.transaction() as db:
            yield db, tenants.named(db, self.user.tenant)

    def private_worker_for(self, job_id: UUID) -> str | None:
        """None leaves the job to the shared workers."""
        return None


def _user_account(db: Connection, tenant: Tenant, user: str) -> UserAccount:
    is_own = users.own_budget(db, tenant.id, user) is not None
    return UserAccount(**dict(usage.account_of(db, tenant, user)), user=user, has_own_budget=is_own)
