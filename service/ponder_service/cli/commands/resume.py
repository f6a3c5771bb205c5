"""Finish a job that stopped without paying twice, or queue all failed ones that match."""

from ponder.errors import PonderError
from ponder.records.request import Resumption
from ponder_service.backend import find
from ponder_service.cli.connection import connect
from ponder_service.cli.flags import Budget, DryRun, Json, OneOrAll, Only, Since
from ponder_service.cli.progress import conclude, see_through
from ponder_service.cli.selection import Selection, act_on_all


def command(
    id: OneOrAll = None,
    budget_usd: Budget = None,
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
    if id is None and budget_usd is not None:
        raise PonderError("invalid_request", "--budget-usd is for one job, so give its ID.")
    if id is None:
        act_on_all("resume", filters, dry_run=dry_run, as_json=json)
        return
    filters.refuse(dry_run)
    budget = Resumption.parse({"budget_usd": budget_usd}).budget_usd
    with connect() as backend:
        job = find(backend, id)
        if job.status == "completed":
            conclude(job, as_json=json)
        resumed = backend.resume(job.id, budget_usd=budget)
        see_through(backend, resumed, steps_seen=job.metrics.total_steps, as_json=json)
