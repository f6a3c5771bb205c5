"""Remove what jobs said, for good, and keep what they cost."""

from typing import Annotated

from typer import Option

from ponder.errors import PonderError
from ponder.runtime.jobs import control
from ponder.store import retention
from ponder.store.tenancy import tenants
from ponder_service.backend import find
from ponder_service.cli import display
from ponder_service.cli.flags import DryRun, Json
from ponder_service.cli.inputs import duration
from ponder_service.deployment import Deployment
from ponder_service.direct import Direct
from ponder_service.terminal import out, print_json, say


def command(
    older_than: Annotated[
        str | None, Option(metavar="AGE", help="Jobs that ended this long ago, such as 90d.")
    ] = None,
    tenant: Annotated[str | None, Option(help="With --older-than, only this tenant's.")] = None,
    erase_job: Annotated[str | None, Option(metavar="ID", help="One job, whole.")] = None,
    erase_tenant: Annotated[str | None, Option(metavar="NAME", help="All of a tenant's.")] = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    given = [each for each in (older_than, erase_job, erase_tenant) if each is not None]
    if len(given) != 1 or (tenant is not None and older_than is None):
        raise PonderError(
            "invalid_request",
            "Give one of --older-than (with --tenant or without), --erase-job and --erase-tenant.",
        )
    age = None if older_than is None else duration(older_than, "--older-than")
    with Deployment() as deployment:
        job = None if erase_job is None else find(Direct(deployment), erase_job)
        with deployment.database.transaction() as db:
            name = erase_tenant if tenant is None else tenant
            tenant_id = None if name is None else tenants.named(db, name).id
            if age is not None:
                choice = retention.finished_before(age, tenant_id)
            else:
                choice = retention.one(job.id) if job else retention.of_tenant(tenant_id or 0)
            count = retention.count(db, choice)
            relatives = retention.relatives(db, job.id) if job else []
        if not dry_run:
            count = control.prune(deployment.database, choice, erasing=age is None)
    if relatives:
        say(
            f"These linked jobs and forks may hold copies: {', '.join(map(str, relatives))}.",
            "yellow",
        )
    if json:
        print_json({"jobs": count, "dry_run": dry_run})
    else:
        done = "erased" if age is None else "pruned"
        out.print(display.jobs_affected(count, done, dry_run=dry_run))
