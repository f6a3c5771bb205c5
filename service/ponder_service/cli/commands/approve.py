"""Let a tool that needs approval run, and follow the job."""

from typing import Annotated

from typer import Option

from ponder.records.decisions import Approval
from ponder_service.cli import inputs
from ponder_service.cli.decisions import decide
from ponder_service.cli.flags import By, JobId, Json, Which


def command(
    id: JobId,
    wait: Which = None,
    arguments: Annotated[
        str | None, Option(metavar="JSON", help="Run the tool with these instead.")
    ] = None,
    by: By = None,
    json: Json = False,
) -> None:
    edited = None if arguments is None else inputs.from_json(arguments, "--arguments")
    approval = Approval.parse({"decision": "approve", "arguments": edited, "by": by})
    decide(id, wait, approval, as_json=json)
