"""Commands on tenants and their spending."""

from typing import Annotated

from typer import Argument, Option, Typer

from ponder_service.cli.app import Json, app

tenant = Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(tenant, name="tenant", help="Add tenants, and set their limits, keys and webhooks.")

Name = Annotated[str, Argument(help="The tenant's name.")]
Role = Annotated[str, Option(help="admin, submitter or viewer.")]
Budget = Annotated[str | None, Option(metavar="USD", help="A ceiling on its spend.")]
Period = Annotated[str | None, Option(help="The budget's period: total, daily or monthly.")]


@tenant.command()
def add(
    name: Name, budget_usd: Budget = None, budget_period: Period = None, json: Json = False
) -> None:
    """Add a tenant, and print an admin key for it."""
    from ponder_service.cli import tenancy

    tenancy.add(name, {"budget_usd": budget_usd, "budget_period": budget_period}, as_json=json)


@tenant.command("list")
def list_tenants(json: Json = False) -> None:
    """List tenants with their spend and limits."""
    from ponder_service.cli import tenancy

    tenancy.list_tenants(as_json=json)


@tenant.command("set")
def set_limits(
    name: Name,
    budget_usd: Budget = None,
    budget_period: Period = None,
    models: Annotated[str | None, Option(help="The only models it may name, with commas.")] = None,
    requests_per_minute: Annotated[str | None, Option(metavar="N", help="API requests.")] = None,
    max_running_jobs: Annotated[str | None, Option(metavar="N", help="The rest queue.")] = None,
    json: Json = False,
) -> None:
    """Change a tenant's limits. The value `none` lifts one."""
    from ponder_service.cli import tenancy

    limits = {
        "budget_usd": budget_usd,
        "budget_period": budget_period,
        "models": models,
        "requests_per_minute": requests_per_minute,
        "max_running_jobs": max_running_jobs,
    }
    tenancy.limit(name, limits, as_json=json)


@tenant.command()
def key(name: Name, role: Role = "submitter", json: Json = False) -> None:
    """Issue a key."""
    from ponder_service.cli import tenancy

    tenancy.issue_key(name, role, as_json=json)


@tenant.command()
def keys(name: Name, json: Json = False) -> None:
    """List a tenant's keys by ID."""
    from ponder_service.cli import tenancy

    tenancy.list_keys(name, as_json=json)


@tenant.command()
def revoke(key: Annotated[str, Argument(help="A key, or its ID.")]) -> None:
    """Revoke a key."""
    from ponder_service.cli import tenancy

    tenancy.revoke(key)


@tenant.command()
def webhook(
    name: Name,
    url: Annotated[str | None, Argument(help="Left out, the destinations are listed.")] = None,
    role: Role = "submitter",
    remove: Annotated[bool, Option("--remove", help="Remove the destination.")] = False,
    json: Json = False,
) -> None:
    """Add a webhook destination, and print its signing secret."""
    from ponder_service.cli import tenancy

    tenancy.webhook(name, url, role, remove=remove, as_json=json)


@app.command()
def calls(
    tenant: Annotated[str | None, Option(help="Only this tenant's.")] = None,
    model: Annotated[str | None, Option(help="Only this model's.")] = None,
    job: Annotated[str | None, Option(metavar="ID", help="Only this job's.")] = None,
    older_than: Annotated[str | None, Option(metavar="AGE", help="Such as 1h.")] = None,
    settle: Annotated[
        str | None, Option(metavar="USD|reserved", help="Record this as the cost of each.")
    ] = None,
    json: Json = False,
) -> None:
    """List the calls whose cost is not known, or settle them."""
    from ponder_service.cli import settling

    settling.calls(
        tenant=tenant, model=model, job=job, older_than=older_than, settle=settle, as_json=json
    )
