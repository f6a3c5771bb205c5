"""List jobs, newest first."""

from typing import Annotated

from typer import Option

from ponder.records.job import Status
from ponder_service.cli import display
from ponder_service.cli.connection import connect
from ponder_service.cli.flags import Json
from ponder_service.terminal import print_json


def command(
    status: Annotated[Status | None, Option(help="Only jobs with this status.")] = None,
    limit: Annotated[int, Option(min=1, max=500, help="How many to list.")] = 20,
    json: Json = False,
) -> None:
    with connect() as backend:
        page = backend.jobs(status=status, limit=limit) if status else backend.jobs(limit=limit)
    if json:
        print_json([job.model_dump(mode="json") for job in page.data])
    else:
        display.print_jobs(page.data)
