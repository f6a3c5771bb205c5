"""Refuse a tool that needs approval, and follow the job."""

from typing import Annotated

from typer import Option

from ponder.records.decisions import Approval
from ponder_service.cli.decisions import decide
from ponder_service.cli.flags import By, JobId, Json, Which


def command(
    id: JobId,
    reason: Annotated[str | None, Option(help="The model sees this.")] = None,
    wait: Which = None,
    by: By = None,
    json: Json = False,
) -> None:
    rejection = Approval.parse({"decision": "reject", "reason": reason, "by": by})
    decide(id, wait, rejection, as_json=json)
