"""What the operator does to tenants, defined once for the API's routes and for commands.

Each change is written to the audit in its own transaction.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from sqlalchemy import Connection

from ponder.errors import PonderError, suggestion
from ponder.reasoning.strategy import find_strategy
from ponder.records.reports.pages import Page, paged
from ponder.records.reports.tenancy import (
    AddedTenant,
    Destination,
    FailedDelivery,
    Grant,
    IssuedKey,
    Key,
    Limits,
    NewDestination,
    NewTenant,
    Rotation,
    SigningDestination,
    TenantAccount,
)
from ponder.runtime.jobs import control
from ponder.store import retention
from ponder.store.costs import alerts, usage
from ponder.store.deployment import pauses
from ponder.store.tenancy import audit, destinations, outbox, tenants
from ponder.store.tenancy.tenants import Tenant
from ponder_service.operations import Parts


@dataclass(frozen=True)
class Administration:
    parts: Parts
    actor: str

    def add_tenant(self, new: NewTenant) -> AddedTenant:
        limits = self._checked(new)
        with self.parts.database.transaction() as db:
            tenants.add(db, new.name)
            tenant = self._apply(db, new.name, limits)
            audit.note(db, tenant.id, self.actor, "tenant.added", **limits)
            key = self._issue(db, tenant, Grant(role="admin"))
            return AddedTenant(**dict(_account(db, tenant)), api_key=key.api_key)

    def tenants(self, *, cursor: str | None = None, limit: int = 1000) -> Page[TenantAccount]:
        with self.parts.database.transaction() as db:
            found = tenants.every(db, after=cursor or "", limit=limit + 1)
            return paged([_account(db, each) for each in found], limit, lambda last: last.name)

    def tenant(self, name: str) -> TenantAccount:
        with self._about(name) as (db, tenant):
            return _account(db, tenant)

    def change_tenant(self, name: str, changes: Limits) -> TenantAccount:
        limits = self._checked(changes)
        with self.parts.database.transaction() as db:
            before = tenants.lock(db, name).model_dump()
            tenant = self._apply(db, name, limits)
            changed = {
                limit: {"from": before[limit], "to": value}
                for limit, value in limits.items()
                if value != before[limit]
            }
            if changed:
                audit.note(db, tenant.id, self.actor, "tenant.changed", **changed)
                alerts.check_soon(db, tenant.id)
            if changed.keys() & {"user_budget_usd", "user_budget_period", "alert_share"}:
                alerts.check_users_soon(db, tenant.id)
            return _account(db, tenant)

    def erase_tenant(self, name: str) -> int:
        """The request is noted first, so that one which is cut short leaves a trace."""
        with self._about(name) as (db, tenant):
            audit.note(db, tenant.id, self.actor, "tenant.erased")
        return control.erase(self.parts.database, retention.of_tenant(tenant.id), with_copies=False)

    def issue_key(self, name: str, grant: Grant) -> IssuedKey:
        with self._about(name) as (db, tenant):
            return self._issue(db, tenant, grant)

    def keys(self, name: str) -> list[Key]:
        with self._about(name) as (db, tenant):
            return tenants.keys_of(db, tenant)

    def revoke_key(self, name: str | None, key_or_id: str) -> Key:
        """With no `name`, it may be any tenant's."""
        with self.parts.database.transaction() as db:
            owner = None if name is None else tenants.named(db, name).id
            tenant_id, key = tenants.revoke_key(db, key_or_id, owner)
            audit.note(db, tenant_id, self.actor, "key.revoked", key.id)
            return key

    def add_webhook(self, name: str, new: NewDestination) -> SigningDestination:
        with self._about(name) as (db, tenant):
            added = destinations.add(db, tenant.id, str(new.url), new.role)
            self._note_webhook(db, tenant, "webhook.added", added, role=new.role)
            return added

    def webhooks(self, name: str) -> list[Destination]:
        with self._about(name) as (db, tenant):
            return destinations.of_tenant(db, tenant.id)

    def rotate_webhook(self, name: str, which: int | str, how: Rotation) -> SigningDestination:
        with self._about(name) as (db, tenant):
            found = destinations.find(db, tenant.id, which)
            self._note_webhook(db, tenant, "webhook.rotated", found, **how.model_dump())
            return destinations.rotate(db, tenant.id, found.id, how.overlap_seconds)

    def remove_webhook(self, name: str, which: int | str) -> None:
        with self._about(name) as (db, tenant):
            destinations.remove(db, (found := destinations.find(db, tenant.id, which)).id)
            self._note_webhook(db, tenant, "webhook.removed", found)

    def failed_deliveries(
        self, name: str, *, cursor: UUID | None = None, limit: int = 1000
    ) -> Page[FailedDelivery]:
        with self._about(name) as (db, tenant):
            found = outbox.failed(db, tenant.id, after=cursor, limit=limit + 1)
        return paged(found, limit, lambda last: last.id)

    def resend(self, name: str, message_id: UUID | None = None) -> int:
        with self._about(name) as (db, tenant):
            if not (count := outbox.resend(db, tenant.id, message_id)) and message_id:
                raise PonderError("delivery_not_found", f"No failed delivery is {message_id}.")
            audit.note(db, tenant.id, self.actor, "webhook.resent", message_id, messages=count)
            return count

    @contextmanager
    def _about(self, name: str) -> Iterator[tuple[Connection, Tenant]]:
        with self.parts.database.transaction() as db:
            yield db, tenants.named(db, name)

    def _checked(self, limits: Limits) -> dict[str, Any]:
        """Outside any transaction, because checking a model may load LiteLLM."""
        for model in limits.models or ():
            self.parts.catalog.check(model)
        if limits.modes or limits.tools:
            toolbox = self.parts.toolbox  # This loads the operator's own modes too.
            for mode in limits.modes or ():
                find_strategy(mode)
            for tool in limits.tools or ():
                if toolbox.holder_of(tool) not in toolbox.names:
                    message = f"There is no tool {tool!r}.{suggestion(tool, toolbox.names)}"
                    raise PonderError("unknown_tool", message)
        return limits.model_dump(exclude_unset=True, exclude={"name"})

    def _apply(self, db: Connection, name: str, limits: dict[str, Any]) -> Tenant:
        if "suspended" in limits:
            pauses.suspend(db, name, limits["suspended"])
        return tenants.set_limits(db, name, limits)

    def _issue(self, db: Connection, tenant: Tenant, grant: Grant) -> IssuedKey:
        secret = tenants.issue_key(db, tenant.id, grant.role)
        [key] = [each for each in tenants.keys_of(db, tenant) if f"_{each.id}_" in secret]
        audit.note(db, tenant.id, self.actor, "key.issued", key.id, role=key.role)
        return IssuedKey(**dict(key), api_key=secret)

    def _note_webhook(
        self, db: Connection, tenant: Tenant, action: str, about: Destination, **details: Any
    ) -> None:
        """The rest of an address may be a secret."""
        host = urlsplit(about.url).hostname
        audit.note(db, tenant.id, self.actor, action, about.id, host=host, **details)


def _account(db: Connection, tenant: Tenant) -> TenantAccount:
    return TenantAccount(**dict(tenant) | dict(usage.account_of(db, tenant)))
