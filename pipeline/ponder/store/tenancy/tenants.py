"""Tenants, their limits and their keys."""

import hashlib
import re
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, case, func, select, update
from sqlalchemy.dialects.postgresql import insert

from ponder.errors import PonderError, suggestion
from ponder.records.base import Record, Usd
from ponder.records.job import Period, Role
from ponder.records.reports.tenancy import Key
from ponder.records.text import storable
from ponder.store.postgres.clock import NOW, after
from ponder.store.tables import api_keys, request_windows, tenants

_HOLDER = (
    select(tenants, api_keys.c.role, api_keys.c.id.label("key_id"))
    .join(api_keys)
    .where(api_keys.c.digest == bindparam("digest"), api_keys.c.revoked_at.is_(None))
)


class Tenant(Record):
    id: int
    name: str
    budget_usd: Usd | None
    budget_period: Period
    models: list[str] | None
    """The only models that its jobs may name, if it is limited."""
    modes: list[str] | None = None
    tools: list[str] | None = None
    """Likewise. A strategy's own tools come with its mode, and a caller's own are not limited."""
    requests_per_minute: int | None
    max_running_jobs: int | None
    user_budget_usd: Usd | None = None
    user_budget_period: Period | None = None
    alert_share: float = 0.8
    suspended: bool = False

    def require_model(self, model: str) -> None:
        if self.models is not None and model not in self.models:
            allowed = ", ".join(self.models)
            raise PonderError("model_forbidden", f"model: this tenant may use only {allowed}.")

    def may_run(self, mode: str) -> bool:
        return self.modes is None or mode in self.modes

    def require_mode(self, mode: str) -> None:
        if not self.may_run(mode):
            allowed = ", ".join(self.modes or ())
            raise PonderError(
                "mode_forbidden", f"mode: this tenant may use only {allowed}, and not {mode}."
            )


@dataclass(frozen=True)
class Caller:
    tenant: Tenant
    role: Role
    key_id: str


def add(db: Connection, name: str) -> None:
    if not re.fullmatch(r"\w[\w.@-]{0,99}", name):
        raise PonderError(
            "invalid_request", "A tenant's name is 1 to 100 letters, digits and any of . @ _ -"
        )
    row = insert(tenants).values(name=name).on_conflict_do_nothing()
    if db.scalar(row.returning(tenants.c.id)) is None:
        raise PonderError("tenant_exists", f"There is already a tenant {name!r}.")


def named(db: Connection, name: str) -> Tenant:
    if row := db.execute(select(tenants).filter_by(name=storable(name))).first():
        return Tenant(**row._asdict())
    near = suggestion(name, db.scalars(select(tenants.c.name)))
    raise PonderError("tenant_not_found", f"There is no tenant {name[:70]!r}.{near}")


def every(db: Connection, *, after: str = "", limit: int | None = None) -> list[Tenant]:
    later = select(tenants).where(tenants.c.name > storable(after)).order_by("name").limit(limit)
    return [Tenant(**row._asdict()) for row in db.execute(later)]


def lock(db: Connection, name: str) -> Tenant:
    """Changes to a tenant take turns, so that the audit has each one's true starting point."""
    db.execute(select(tenants.c.id).filter_by(name=storable(name)).with_for_update(key_share=True))
    return named(db, name)


def set_limits(db: Connection, name: str, limits: dict[str, Any]) -> Tenant:
    if limits:
        db.execute(update(tenants).filter_by(name=name).values(limits))
    return named(db, name)


def issue_key(db: Connection, tenant_id: int, role: Role) -> str:
    """Only the key's digest is kept. It is random, so a slow hash would add nothing."""
    key_id = secrets.token_hex(6)
    key = f"ponder_{key_id}_{secrets.token_hex(24)}"
    db.execute(
        insert(api_keys).values(id=key_id, tenant_id=tenant_id, digest=_digest(key), role=role)
    )
    return key


def keys_of(db: Connection, tenant: Tenant) -> list[Key]:
    rows = db.execute(select(api_keys).filter_by(tenant_id=tenant.id).order_by("created_at"))
    return [Key(**row._asdict()) for row in rows]


def revoke_key(db: Connection, key_or_id: str, tenant_id: int | None = None) -> tuple[int, Key]:
    """Gives its tenant's ID too. Revoking it again changes nothing."""
    named_key = (api_keys.c.id == storable(key_or_id)) | (api_keys.c.digest == _digest(key_or_id))
    own = update(api_keys).where(
        named_key, *([api_keys.c.tenant_id == tenant_id] if tenant_id else [])
    )
    revoking = own.values(revoked_at=func.coalesce(api_keys.c.revoked_at, NOW)).returning(api_keys)
    if (row := db.execute(revoking).first()) is None:
        raise PonderError("key_not_found", "There is no such key. `ponder tenant keys` lists IDs.")
    return row.tenant_id, Key(**row._asdict())


def holder_of(db: Connection, key: str) -> Caller | None:
    row = db.execute(_HOLDER, {"digest": _digest(key)}).first()
    return Caller(Tenant(**row._asdict()), row.role, row.key_id) if row else None


def valid_keys(db: Connection, key_ids: Collection[str]) -> set[str]:
    valid = api_keys.c.id.in_(key_ids) & api_keys.c.revoked_at.is_(None) & ~tenants.c.suspended
    return set(db.scalars(select(api_keys.c.id).join(tenants).where(valid)))


def count_request(db: Connection, tenant: Tenant) -> float:
    """Count a request in the tenant's minute. Returns the seconds to wait, if it is too many."""
    if tenant.requests_per_minute is None:
        return 0
    window = request_windows.c
    over = window.ends_at <= NOW
    requests, left = db.execute(
        insert(request_windows)
        .values(tenant_id=tenant.id, ends_at=after(60), requests=1)
        .on_conflict_do_update(
            index_elements=["tenant_id"],
            set_={
                "ends_at": case((over, after(60)), else_=window.ends_at),
                "requests": case((over, 1), else_=window.requests + 1),
            },
        )
        .returning(window.requests, window.ends_at - NOW)
    ).one()
    return float(left.total_seconds()) if requests > tenant.requests_per_minute else 0


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
