"""Say how a tool went, and follow the job."""

from typing import Annotated

from typer import Option

from ponder.records.decisions import ToolOutcome
from ponder_service.cli import inputs
from ponder_service.cli.decisions import decide
from ponder_service.cli.flags import By, JobId, Json, Which


def command(
    id: JobId,
    value: Annotated[str | None, Option(metavar="JSON", help="It succeeded, with this.")] = None,
    error: Annotated[str | None, Option(help="It failed, for this reason.")] = None,
    retry: Annotated[bool, Option("--retry", help="It did not run: run it now.")] = False,
    wait: Which = None,
    by: By = None,
    json: Json = False,
) -> None:
    given = {} if value is None else {"value": inputs.from_json(value, "--value")}
    outcome = ToolOutcome.parse({"error": error, "retry": retry, "by": by} | given)
    decide(id, wait, outcome, as_json=json)
