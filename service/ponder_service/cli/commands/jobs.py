"""List jobs, newest first."""

from typing import Annotated, Any

from typer import Option

from ponder.records.job import Status
from ponder_service.cli import display
from ponder_service.cli.connection import connect
from ponder_service.cli.flags import Json
from ponder_service.terminal import print_json


def command(
    status: Annotated[Status | None, Option(help="Only jobs with this status.")] = None,
    user: Annotated[str | None, Option(metavar="ID", help="Only this user's.")] = None,
    limit: Annotated[int, Option(min=1, max=500, help="How many to list.")] = 20,
    json: Json = False,
) -> None:
    with connect() as backend:
        filters: dict[str, Any] = {"status": status, "user": user}
        page = backend.jobs(**filters, limit=limit)
    if json:
        print_json([job.model_dump(mode="json") for job in page.data])
    else:
        display.print_jobs(page.data)
