"""Commands that run and inspect jobs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ponder_service.cli.app import DryRun, JobId, Json, Mode, Model, ModeOptions, Passes, Tools, app


class JobStatus(StrEnum):
    queued = "queued"
    running = "running"
    waiting = "waiting"
    completed = "completed"
    failed = "failed"
    cancelled = "cancelled"


Budget = Annotated[str | None, Option(metavar="USD", help="A ceiling on the job's cost.")]
OneOrAll = Annotated[
    str | None, Argument(metavar="[ID]", help="A request ID. Without one, give filters.")
]
Only = Annotated[str | None, Option(help="Without an ID: only the jobs with this.")]
Since = Annotated[
    str | None, Option(metavar="AGE", help="Only those that ended or began within, say, 2h.")
]


@app.command()
def run(
    query: Annotated[str | None, Argument(help="The request, or - for standard input.")] = None,
    mode: Mode = "deliberate",
    model: Model = None,
    passes: Passes = None,
    option: ModeOptions = None,
    tools: Tools = None,
    messages: Annotated[
        Path | None, Option(metavar="FILE", help="A conversation as JSON. QUERY continues it.")
    ] = None,
    budget_usd: Budget = None,
    on_budget: Annotated[str, Option(help="adapt, wait or fail.")] = "adapt",
    json: Json = False,
) -> None:
    """Run a job and show it as it happens."""
    from ponder_service.cli import inputs, running

    terms = {"mode": mode, "model": model, "budget_usd": budget_usd, "on_budget": on_budget}
    request = inputs.request(
        query,
        messages,
        terms | {"options": inputs.mode_options(passes, option), "tools": tools or []},
    )
    raise Exit(running.run(request, as_json=json))


@app.command()
def resume(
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
    """Finish a job that stopped without paying twice, or queue all failed ones that match."""
    from ponder.records.request import Resumption
    from ponder_service.cli import bulk, running

    filters = bulk.Selection(status, tenant, model, mode, error_code, since)
    if id is None:
        return bulk.act_on_all("resume", filters, budget_usd, dry_run=dry_run, as_json=json)
    filters.refuse(dry_run)
    budget = Resumption.parse({"budget_usd": budget_usd}).budget_usd
    raise Exit(running.resume(id, budget, as_json=json))


@app.command()
def fork(
    id: JobId,
    stage: Annotated[str | None, Option(help="The first stage to run again.")] = None,
    model: Model = None,
    passes: Passes = None,
    option: ModeOptions = None,
    budget_usd: Budget = None,
    json: Json = False,
) -> None:
    """Run a job again from one of its stages."""
    from ponder.records.request import Fork
    from ponder_service.cli import inputs, running

    given = {"stage": stage, "model": model, "budget_usd": budget_usd}
    changes = {name: value for name, value in given.items() if value is not None}
    request = Fork.parse(changes | {"options": inputs.mode_options(passes, option)})
    raise Exit(running.fork(id, request, as_json=json))


@app.command()
def cancel(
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
    """End a job for good and abort its calls, or all unfinished ones that match."""
    from ponder_service.cli import bulk, records

    filters = bulk.Selection(status, tenant, model, mode, error_code, since)
    if id is None:
        return bulk.act_on_all("cancel", filters, None, dry_run=dry_run, as_json=json)
    filters.refuse(dry_run)
    return records.cancel(id, as_json=json)


@app.command()
def jobs(
    status: Annotated[JobStatus | None, Option(help="Only jobs with this status.")] = None,
    limit: Annotated[int, Option(min=1, max=500, help="How many to list.")] = 20,
    json: Json = False,
) -> None:
    """List jobs, newest first."""
    from ponder_service.cli import records

    records.list_jobs(status and status.value, limit, as_json=json)


@app.command()
def show(id: JobId, json: Json = False) -> None:
    """Show a job with all of its steps."""
    from ponder_service.cli import records

    records.show(id, as_json=json)
