"""Add tenants, and set their limits, keys and webhooks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any
from uuid import UUID

from typer import Argument, Option, Typer

from ponder.errors import PonderError
from ponder.records.base import Record
from ponder.records.reports.tenancy import (
    Grant,
    Limits,
    NewDestination,
    NewTenant,
    Rotation,
    TenantAccount,
)
from ponder.records.text import counted
from ponder_service.administration import Administration
from ponder_service.cli.flags import Json
from ponder_service.cli.inputs import duration
from ponder_service.deployment import Deployment
from ponder_service.direct import login
from ponder_service.terminal import print_json, print_rows, say

_ALL = 1_000_000

Name = Annotated[str, Argument(help="The tenant's name.")]
RoleFlag = Annotated[str, Option(help="admin, submitter or viewer.")]
BudgetFlag = Annotated[str | None, Option(metavar="USD", help="A ceiling on its spend.")]
PeriodFlag = Annotated[str | None, Option(help="The budget's period: total, daily or monthly.")]
UserBudgetFlag = Annotated[str | None, Option(metavar="USD", help="A ceiling for each user.")]

command = Typer(rich_markup_mode=None)


@command.command()
def add(
    name: Name,
    budget_usd: BudgetFlag = None,
    budget_period: PeriodFlag = None,
    user_budget_usd: UserBudgetFlag = None,
    json: Json = False,
) -> None:
    """Add a tenant, and print an admin key for it."""
    limits = _given(
        budget_usd=budget_usd, budget_period=budget_period, user_budget_usd=user_budget_usd
    )
    new = NewTenant.parse(limits | {"name": name})
    with _administration() as admin:
        added = admin.add_tenant(new)
    _print_secret({"tenant": name, "api_key": added.api_key}, json)


@command.command("set")
def set_limits(
    name: Name,
    budget_usd: BudgetFlag = None,
    budget_period: PeriodFlag = None,
    user_budget_usd: UserBudgetFlag = None,
    user_budget_period: PeriodFlag = None,
    alert_share: Annotated[
        str | None, Option(metavar="SHARE", help="Send a webhook past this share of a budget.")
    ] = None,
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
    changes = _given(
        budget_usd=budget_usd,
        budget_period=budget_period,
        user_budget_usd=user_budget_usd,
        user_budget_period=user_budget_period,
        alert_share=alert_share,
        models=models,
        modes=modes,
        tools=tools,
        requests_per_minute=requests_per_minute,
        max_running_jobs=max_running_jobs,
    )
    limits = Limits.parse(changes)
    with _administration() as admin:
        _print_tenants([admin.change_tenant(name, limits)], json)


@command.command()
def suspend(
    name: Name, lift: Annotated[bool, Option("--lift", help="End the suspension.")] = False
) -> None:
    """Refuse a tenant's keys, and hold its jobs."""
    with _administration() as admin:
        admin.change_tenant(name, Limits(suspended=not lift))
    say(f"The tenant {name} is {'no longer ' * lift}suspended.")


@command.command("list")
def list_tenants(json: Json = False) -> None:
    """List tenants with their spend and limits."""
    with _administration() as admin:
        _print_tenants(admin.tenants(limit=_ALL).data, json)


@command.command("key")
def issue_key(name: Name, role: RoleFlag = "submitter", json: Json = False) -> None:
    """Issue a key."""
    grant = Grant.parse({"role": role})
    with _administration() as admin:
        key = admin.issue_key(name, grant)
    _print_secret({"tenant": name, "role": role, "api_key": key.api_key}, json)


@command.command("keys")
def list_keys(name: Name, json: Json = False) -> None:
    """List a tenant's keys by ID."""
    with _administration() as admin:
        _print(admin.keys(name), json)


@command.command()
def revoke(key: Annotated[str, Argument(help="A key, or its ID.")]) -> None:
    """Revoke a key."""
    with _administration() as admin:
        admin.revoke_key(None, key)
    say("The key is revoked.")


@command.command()
def webhook(
    name: Name,
    url: Annotated[str | None, Argument(help="Left out, the destinations are listed.")] = None,
    role: RoleFlag = "submitter",
    remove: Annotated[bool, Option("--remove", help="Remove the destination.")] = False,
    rotate: Annotated[
        str | None, Option(metavar="AGE", help="Make a new secret, and keep the old for, say, 24h.")
    ] = None,
    json: Json = False,
) -> None:
    """Add a webhook destination, and print its signing secret."""
    Grant.parse({"role": role})
    if (remove and rotate) or (url is None and (remove or rotate)):
        raise PonderError("invalid_request", "Give a URL, and only one of --remove and --rotate.")
    new = None if url is None else NewDestination.parse({"role": role, "url": url})
    with _administration() as admin:
        if new is None or remove:
            if new:
                admin.remove_webhook(name, str(new.url))
            return _print(admin.webhooks(name), json)
        if rotate:
            how = Rotation.parse({"overlap_seconds": duration(rotate, "--rotate").total_seconds()})
            signing = admin.rotate_webhook(name, str(new.url), how)
        else:
            signing = admin.add_webhook(name, new)
    return _print_secret({"tenant": name, "url": signing.url, "secret": signing.secret}, json)


@command.command()
def deliveries(name: Name, json: Json = False) -> None:
    """List the webhook messages that have failed, and are still owed."""
    with _administration() as admin:
        _print(admin.failed_deliveries(name, limit=_ALL).data, json)


@command.command()
def resend(
    name: Name, id: Annotated[UUID | None, Argument(help="Left out, all are sent again.")] = None
) -> None:
    """Send failed webhook messages again."""
    with _administration() as admin:
        say(f"{counted(admin.resend(name, id), 'message')} will be sent again.")


@contextmanager
def _administration() -> Iterator[Administration]:
    with Deployment() as deployment:
        yield Administration(deployment, login())


def _given(**flags: str | None) -> dict[str, Any]:
    """A flag that is left out changes nothing, and `none` lifts its limit."""
    given: dict[str, Any] = {name: text for name, text in flags.items() if text is not None}
    given = {name: None if text.lower() == "none" else text for name, text in given.items()}
    for flag in ("models", "modes", "tools"):
        if given.get(flag) is not None:
            given[flag] = [name.strip() for name in given[flag].split(",") if name.strip()]
    return given


def _print_tenants(accounts: Sequence[TenantAccount], json: bool) -> None:
    rows = [
        {"tenant": each.name} | each.model_dump(mode="json", exclude={"name"}) for each in accounts
    ]
    (print_json if json else print_rows)(rows)


def _print(records: Sequence[Record], json: bool) -> None:
    (print_json if json else print_rows)([each.model_dump(mode="json") for each in records])


def _print_secret(fields: dict[str, str], json: bool) -> None:
    if json:
        print_json(fields)
    else:
        print(*(f"{name}: {value}" for name, value in fields.items()), sep="\n")
        say("Keep it now: it is not shown again.")
