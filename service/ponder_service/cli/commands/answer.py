"""Answer a job's question, and follow the job."""

from typing import Annotated

from typer import Argument, Option

from ponder.errors import PonderError
from ponder.records.decisions import Answer
from ponder_service.answers import answer_in
from ponder_service.backend import find
from ponder_service.cli import inputs
from ponder_service.cli.connection import connect
from ponder_service.cli.decisions import chosen
from ponder_service.cli.flags import By, JobId, Json, Which
from ponder_service.cli.progress import see_through


def command(
    id: JobId,
    text: Annotated[
        str | None, Argument(help="The answer. It is read as JSON if the question needs that.")
    ] = None,
    value: Annotated[str | None, Option(metavar="JSON", help="The answer, as JSON.")] = None,
    wait: Which = None,
    by: By = None,
    json: Json = False,
) -> None:
    if (text is None) == (value is None):
        raise PonderError("invalid_request", "Give the answer once: as TEXT, or with --value.")
    with connect() as backend:
        job = find(backend, id)
        asked = chosen(job, wait, "answer")
        given = (
            answer_in(text or "", asked) if value is None else inputs.from_json(value, "--value")
        )
        answered = backend.decide(job.id, asked.id, Answer.parse({"value": given, "by": by}))
        see_through(backend, answered, steps_seen=job.metrics.total_steps, as_json=json)
