"""Add tenants, and set their limits, keys and webhooks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import AfterValidator, Field, HttpUrl
from sqlalchemy import Connection
from typer import Argument, Option, Typer

from ponder.errors import PonderError, suggestion
from ponder.reasoning.strategy import find_strategy
from ponder.records.base import Body, Budget
from ponder.records.job import Period, Role
from ponder.store.costs import spending
from ponder.store.tenancy import outbox, tenants
from ponder.tools.toolbox import Toolbox
from ponder_service.cli.flags import Json
from ponder_service.deployment import Deployment
from ponder_service.terminal import print_json, print_rows, say

_Count = Annotated[int, Field(ge=1, le=1_000_000_000)]

Name = Annotated[str, Argument(help="The tenant's name.")]
RoleFlag = Annotated[str, Option(help="admin, submitter or viewer.")]
BudgetFlag = Annotated[str | None, Option(metavar="USD", help="A ceiling on its spend.")]
PeriodFlag = Annotated[str | None, Option(help="The budget's period: total, daily or monthly.")]

command = Typer(rich_markup_mode=None)


class Limits(Body):
    budget_usd: Budget | None = None
    budget_period: Period = "total"
    models: Annotated[list[str], Field(min_length=1)] | None = None
    modes: Annotated[list[str], Field(min_length=1)] | None = None
    tools: list[str] | None = None
    requests_per_minute: _Count | None = None
    max_running_jobs: _Count | None = None


class Grant(Body):
    role: Role
    url: Annotated[HttpUrl, AfterValidator(str)] | None = None


@command.command()
def add(
    name: Name, budget_usd: BudgetFlag = None, budget_period: PeriodFlag = None, json: Json = False
) -> None:
    """Add a tenant, and print an admin key for it."""
    changes = _limits(budget_usd=budget_usd, budget_period=budget_period)
    with _transaction() as db:
        tenants.add(db, name)
        key = tenants.issue_key(db, tenants.set_limits(db, name, changes).id, "admin")
    _print_secret({"tenant": name, "api_key": key}, json)


@command.command("set")
def set_limits(
    name: Name,
    budget_usd: BudgetFlag = None,
    budget_period: PeriodFlag = None,
    models: Annotated[str | None, Option(help="The only models it may name, with commas.")] = None,
    modes: Annotated[str | None, Option(help="The only modes it may run, with commas.")] = None,
    tools: Annotated[
        str | None, Option(help='The only tools it may name, with commas. "" allows no tool.')
    ] = None,
    requests_per_minute: Annotated[str | None, Option(metavar="N", help="API requests.")] = None,
    max_running_jobs: Annotated[str | None, Option(metavar="N", help="The rest queue.")] = None,
    json: Json = False,
) -> None:
    """Change a tenant's limits. The value `none` lifts one."""
    changes = _limits(
        budget_usd=budget_usd,
        budget_period=budget_period,
        models=models,
        modes=modes,
        tools=tools,
        requests_per_minute=requests_per_minute,
        max_running_jobs=max_running_jobs,
    )
    with Deployment() as deployment:
        for model in changes.get("models") or ():  # This may load LiteLLM, which takes seconds.
            deployment.catalog.check(model)
        if changes.get("modes") or changes.get("tools"):
            _require_known(deployment.toolbox, changes)
        with deployment.database.transaction() as db:
            row = _described(db, tenants.set_limits(db, name, changes))
    _print([row], json)


@command.command("list")
def list_tenants(json: Json = False) -> None:
    """List tenants with their spend and limits."""
    with _transaction() as db:
        rows = [_described(db, tenant) for tenant in tenants.every(db)]
    _print(rows, json)


@command.command("key")
def issue_key(name: Name, role: RoleFlag = "submitter", json: Json = False) -> None:
    """Issue a key."""
    grant = Grant.parse({"role": role})
    with _transaction() as db:
        key = tenants.issue_key(db, tenants.named(db, name).id, grant.role)
    _print_secret({"tenant": name, "role": role, "api_key": key}, json)


@command.command("keys")
def list_keys(name: Name, json: Json = False) -> None:
    """List a tenant's keys by ID."""
    with _transaction() as db:
        keys = tenants.keys_of(db, tenants.named(db, name))
    _print([key.model_dump(mode="json") for key in keys], json)


@command.command()
def revoke(key: Annotated[str, Argument(help="A key, or its ID.")]) -> None:
    """Revoke a key."""
    with _transaction() as db:
        tenants.revoke_key(db, key)
    say("The key is revoked.")


@command.command()
def webhook(
    name: Name,
    url: Annotated[str | None, Argument(help="Left out, the destinations are listed.")] = None,
    role: RoleFlag = "submitter",
    remove: Annotated[bool, Option("--remove", help="Remove the destination.")] = False,
    json: Json = False,
) -> None:
    """Add a webhook destination, and print its signing secret."""
    grant = Grant.parse({"role": role, "url": url})
    with _transaction() as db:
        tenant_id = tenants.named(db, name).id
        if remove:
            outbox.remove_destination(db, tenant_id, str(grant.url))
        added = grant.url and not remove
        secret = added and outbox.add_destination(db, tenant_id, str(grant.url), grant.role)
        rows = [row.model_dump() for row in outbox.destinations(db, tenant_id)]
    if secret:
        _print_secret({"tenant": name, "url": str(grant.url), "secret": secret}, json)
    else:
        _print(rows, json)


@contextmanager
def _transaction() -> Iterator[Connection]:
    with Deployment() as deployment, deployment.database.transaction() as db:
        yield db


def _limits(**flags: str | None) -> dict[str, Any]:
    """A flag that is left out changes nothing, and `none` lifts its limit."""
    given: dict[str, Any] = {name: text for name, text in flags.items() if text is not None}
    given = {name: None if text.lower() == "none" else text for name, text in given.items()}
    for flag in ("models", "modes", "tools"):
        if given.get(flag) is not None:
            given[flag] = [name.strip() for name in given[flag].split(",") if name.strip()]
    return Limits.parse(given).model_dump(exclude_unset=True)


def _require_known(toolbox: Toolbox, changes: dict[str, Any]) -> None:
    for mode in changes.get("modes") or ():
        find_strategy(mode)
    for tool in changes.get("tools") or ():
        if toolbox.holder_of(tool) not in toolbox.names:
            message = f"There is no tool {tool!r}.{suggestion(tool, toolbox.names)}"
            raise PonderError("unknown_tool", message)


def _described(db: Connection, tenant: tenants.Tenant) -> dict[str, Any]:
    spent, _ = spending.of_tenant(db, tenant.id)
    limits = tenant.model_dump(mode="json", exclude={"id", "name"})
    return {"tenant": tenant.name, "spent_usd": float(spent), **limits}


def _print(rows: Sequence[dict[str, Any]], json: bool) -> None:
    (print_json if json else print_rows)(rows)


def _print_secret(fields: dict[str, str], json: bool) -> None:
    if json:
        print_json(fields)
    else:
        print(*(f"{name}: {value}" for name, value in fields.items()), sep="\n")
        say("Keep it now: it is not shown again.")
