"""Remove what jobs said, for good, and keep what they cost."""

from typing import Annotated

from typer import Option

from ponder.errors import PonderError
from ponder.records.text import storable
from ponder.runtime.jobs import control
from ponder.store import retention
from ponder.store.tables import DEFAULT_TENANT
from ponder.store.tenancy import tenants
from ponder_service.administration import Administration
from ponder_service.backend import find
from ponder_service.cli import display
from ponder_service.cli.flags import DryRun, Json
from ponder_service.cli.inputs import duration
from ponder_service.deployment import Deployment
from ponder_service.direct import Direct, login
from ponder_service.terminal import out, print_json, say


def command(
    older_than: Annotated[
        str | None, Option(metavar="AGE", help="Jobs that ended this long ago, such as 90d.")
    ] = None,
    tenant: Annotated[
        str | None, Option(help="With --older-than, only this tenant's. With --erase-user, whose.")
    ] = None,
    erase_job: Annotated[str | None, Option(metavar="ID", help="One job, whole.")] = None,
    copies: Annotated[
        bool, Option("--copies", help="With --erase-job, the jobs that were made from it too.")
    ] = False,
    erase_user: Annotated[
        str | None, Option(metavar="USER", help="All of a user's jobs, and their copies.")
    ] = None,
    erase_tenant: Annotated[str | None, Option(metavar="NAME", help="All of a tenant's.")] = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    given = [each for each in (older_than, erase_job, erase_user, erase_tenant) if each is not None]
    if len(given) != 1 or (tenant is not None and older_than is None and erase_user is None):
        raise PonderError(
            "invalid_request",
            "Give one of --older-than and --erase-user (with --tenant or without), --erase-job "
            "and --erase-tenant.",
        )
    with Deployment() as deployment:
        if erase_job is not None:
            count = _erase_job(deployment, erase_job, copies, dry_run)
        elif erase_tenant is not None:
            choice = retention.of_tenant(_id_of(deployment, erase_tenant))
            admin = Administration(deployment, login())
            count = _count(deployment, choice) if dry_run else admin.erase_tenant(erase_tenant)
        elif erase_user is not None:
            user, direct = storable(erase_user), Direct(deployment, tenant=tenant)
            choice = retention.of_user(_id_of(deployment, tenant or DEFAULT_TENANT), user)
            count = _count(deployment, choice) if dry_run else direct.erase_user(user)
        else:
            age = duration(older_than or "", "--older-than")
            choice = retention.finished_before(
                age, None if tenant is None else _id_of(deployment, tenant)
            )
            count = (
                _count(deployment, choice)
                if dry_run
                else control.prune(deployment.database, choice)
            )
    if json:
        print_json({"jobs": count, "dry_run": dry_run})
    else:
        done = "erased" if older_than is None else "pruned"
        out.print(display.jobs_affected(count, done, dry_run=dry_run))


def _erase_job(deployment: Deployment, prefix: str, copies: bool, dry_run: bool) -> int:
    job = find(direct := Direct(deployment), prefix)
    count = 1 if dry_run else direct.erase(job.id, with_copies=copies)
    with deployment.database.transaction() as db:
        if relatives := retention.relatives(db, job.id):
            named = ", ".join(map(str, relatives))
            say(f"These linked jobs and forks may hold copies: {named}.", "yellow")
    return count


def _id_of(deployment: Deployment, tenant: str) -> int:
    with deployment.database.transaction() as db:
        return tenants.named(db, tenant).id


def _count(deployment: Deployment, choice: retention.Choice) -> int:
    with deployment.database.transaction() as db:
        return retention.count(db, choice)
