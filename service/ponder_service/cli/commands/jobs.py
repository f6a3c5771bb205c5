"""Commands that run and inspect jobs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ponder_service.cli.app import JobId, Json, app


class JobStatus(StrEnum):
    queued = "queued"
    running = "running"
    waiting = "waiting"
    completed = "completed"
    failed = "failed"
    cancelled = "cancelled"


@app.command()
def run(
    query: Annotated[str | None, Argument(help="The request, or - for standard input.")] = None,
    mode: Annotated[str, Option(help="deliberate or quick.")] = "deliberate",
    model: Annotated[
        str | None,
        Option(help="An entry in ponder.toml, a LiteLLM name, hf:OWNER/REPO or a .gguf file."),
    ] = None,
    passes: Annotated[int | None, Option(help="Thought passes, whatever the complexity.")] = None,
    option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="An option of the mode. Repeatable.")
    ] = None,
    messages: Annotated[
        Path | None, Option(metavar="FILE", help="A conversation as JSON. QUERY continues it.")
    ] = None,
    json: Json = False,
) -> None:
    """Run a job and show it as it happens."""
    from ponder_service.cli import inputs, running

    request = inputs.request(query, messages, mode, model, passes, option or [])
    raise Exit(running.run(request, as_json=json))


@app.command()
def resume(id: JobId, json: Json = False) -> None:
    """Finish an interrupted or failed job, paying for no finished call again."""
    from ponder_service.cli import running

    raise Exit(running.resume(id, as_json=json))


@app.command()
def cancel(id: JobId, json: Json = False) -> None:
    """End a job for good, and abort its calls."""
    from ponder_service.cli import records

    records.cancel(id, as_json=json)


@app.command()
def jobs(
    status: Annotated[JobStatus | None, Option(help="Only jobs with this status.")] = None,
    limit: Annotated[int, Option(min=1, max=10_000, help="How many to list.")] = 20,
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
