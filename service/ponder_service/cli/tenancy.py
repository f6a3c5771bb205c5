"""`ponder tenant`: tenants, and their limits, keys and webhooks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import AfterValidator, Field, HttpUrl
from sqlalchemy import Connection

from ponder.records.base import Body, Budget
from ponder.records.job import Period, Role
from ponder.store.costs import spending
from ponder.store.tenancy import outbox, tenants
from ponder_service.deployment import Deployment
from ponder_service.terminal import print_json, print_rows, say

_Count = Annotated[int, Field(ge=1, le=1_000_000_000)]


class Limits(Body):
    budget_usd: Budget | None = None
    budget_period: Period = "total"
    models: Annotated[list[str], Field(min_length=1)] | None = None
    requests_per_minute: _Count | None = None
    max_running_jobs: _Count | None = None


class Grant(Body):
    role: Role
    url: Annotated[HttpUrl, AfterValidator(str)] | None = None


def add(name: str, limits: dict[str, str | None], *, as_json: bool) -> None:
    changes = _limits(limits)
    with _transaction() as db:
        tenants.add(db, name)
        key = tenants.issue_key(db, tenants.set_limits(db, name, changes), "admin")
    _print_secret({"tenant": name, "api_key": key}, as_json)


def limit(name: str, limits: dict[str, str | None], *, as_json: bool) -> None:
    changes = _limits(limits)
    with Deployment() as deployment:
        for model in changes.get("models") or ():  # This may load LiteLLM, which takes seconds.
            deployment.catalog.check(model)
        with deployment.database.transaction() as db:
            row = _described(db, tenants.set_limits(db, name, changes))
    _print([row], as_json)


def list_tenants(*, as_json: bool) -> None:
    with _transaction() as db:
        rows = [_described(db, tenant) for tenant in tenants.every(db)]
    _print(rows, as_json)


def issue_key(name: str, role: str, *, as_json: bool) -> None:
    grant = Grant.parse({"role": role})
    with _transaction() as db:
        key = tenants.issue_key(db, tenants.named(db, name), grant.role)
    _print_secret({"tenant": name, "role": role, "api_key": key}, as_json)


def list_keys(name: str, *, as_json: bool) -> None:
    with _transaction() as db:
        keys = tenants.keys_of(db, tenants.named(db, name))
    _print([key.model_dump(mode="json") for key in keys], as_json)


def revoke(key: str) -> None:
    with _transaction() as db:
        tenants.revoke_key(db, key)
    say("The key is revoked.")


def webhook(name: str, url: str | None, role: str, *, remove: bool, as_json: bool) -> None:
    grant = Grant.parse({"role": role, "url": url})
    with _transaction() as db:
        tenant_id = tenants.named(db, name).id
        if remove:
            outbox.remove_destination(db, tenant_id, str(grant.url))
        added = grant.url and not remove
        secret = added and outbox.add_destination(db, tenant_id, str(grant.url), grant.role)
        rows = [row.model_dump() for row in outbox.destinations(db, tenant_id)]
    if secret:
        _print_secret({"tenant": name, "url": str(grant.url), "secret": secret}, as_json)
    else:
        _print(rows, as_json)


@contextmanager
def _transaction() -> Iterator[Connection]:
    with Deployment() as deployment, deployment.database.transaction() as db:
        yield db


def _limits(flags: dict[str, str | None]) -> dict[str, Any]:
    """A flag that is left out changes nothing, and `none` lifts its limit."""
    given: dict[str, Any] = {name: text for name, text in flags.items() if text is not None}
    given = {name: None if text.lower() == "none" else text for name, text in given.items()}
    if given.get("models") is not None:
        given["models"] = [name.strip() for name in given["models"].split(",") if name.strip()]
    return Limits.parse(given).model_dump(exclude_unset=True)


def _described(db: Connection, tenant: tenants.Tenant) -> dict[str, Any]:
    spent, _ = spending.of_tenant(db, tenant.id)
    limits = tenant.model_dump(mode="json", exclude={"id", "name"})
    return {"tenant": tenant.name, "spent_usd": float(spent), **limits}


def _print(rows: Sequence[dict[str, Any]], as_json: bool) -> None:
    (print_json if as_json else print_rows)(rows)


def _print_secret(fields: dict[str, str], as_json: bool) -> None:
    if as_json:
        print_json(fields)
    else:
        print(*(f"{name}: {value}" for name, value in fields.items()), sep="\n")
        say("Keep it now: it is not shown again.")
