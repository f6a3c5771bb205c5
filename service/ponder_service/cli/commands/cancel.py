"""End a job for good and abort its calls, or all unfinished ones that match."""

from ponder_service.backend import find
from ponder_service.cli import display
from ponder_service.cli.connection import connect
from ponder_service.cli.flags import DryRun, Json, OneOrAll, Only, Since
from ponder_service.cli.selection import Selection, act_on_all
from ponder_service.terminal import out, print_json


def command(
    id: OneOrAll = None,
    status: Only = None,
    tenant: Only = None,
    model: Only = None,
    mode: Only = None,
    error_code: Only = None,
    since: Since = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    filters = Selection(status, tenant, model, mode, error_code, since)
    if id is None:
        return act_on_all("cancel", filters, dry_run=dry_run, as_json=json)
    filters.refuse(dry_run)
    with connect() as backend:
        job = backend.cancel(find(backend, id).id)
    return print_json(job.model_dump(mode="json")) if json else out.print(display.outcome(job))
