"""Commands for an outage, and for retention."""

from typing import Annotated

from typer import Option

from ponder_service.cli.app import DryRun, Json, app

Model = Annotated[str | None, Option(help="A model, as jobs name it.")]
Tenant = Annotated[str | None, Option(help="A tenant's name.")]


@app.command()
def pause(
    model: Model = None,
    tenant: Tenant = None,
    reason: Annotated[str | None, Option(help="A note for other operators.")] = None,
    lift: Annotated[bool, Option("--lift", help="End the pause.")] = False,
    json: Json = False,
) -> None:
    """Hold a model's or a tenant's jobs without failing them, or list the pauses."""
    from ponder_service.cli import pausing

    pausing.pause(model, tenant, reason, lift=lift, as_json=json)


@app.command()
def prune(
    older_than: Annotated[
        str | None, Option(metavar="AGE", help="Jobs that ended this long ago, such as 90d.")
    ] = None,
    tenant: Annotated[str | None, Option(help="With --older-than, only this tenant's.")] = None,
    erase_job: Annotated[str | None, Option(metavar="ID", help="One job, whole.")] = None,
    erase_tenant: Annotated[str | None, Option(metavar="NAME", help="All of a tenant's.")] = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Remove what jobs said, for good, and keep what they cost."""
    from ponder_service.cli import retention

    retention.prune(older_than, tenant, erase_job, erase_tenant, dry_run=dry_run, as_json=json)
