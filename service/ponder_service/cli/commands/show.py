"""Show a job with all of its steps."""

from ponder_service.backend import find
from ponder_service.cli import display
from ponder_service.cli.connection import connect
from ponder_service.cli.flags import JobId, Json
from ponder_service.terminal import print_json, say


def command(id: JobId, json: Json = False) -> None:
    with connect() as backend:
        job = find(backend, id)
        steps = backend.steps(job.id)[: job.metrics.total_steps]
    if json:
        listed = [step.model_dump(mode="json") for step in steps]
        print_json(job.model_dump(mode="json") | {"steps": listed})
    else:
        display.print_chain(job, steps)
        if job.status == "queued" and not job.missing:
            say("It waits for a free slot, unless `ponder doctor` names another cause.")
