"""`ponder jobs`, `show` and `cancel`."""

from ponder.records.reports import JobFilter
from ponder_service.backend import connect
from ponder_service.cli import display
from ponder_service.terminal import out, print_json, say


def list_jobs(status: str | None, limit: int, *, as_json: bool) -> None:
    with connect() as backend:
        jobs = backend.jobs(JobFilter.parse({"status": status, "limit": limit})).data
    if as_json:
        print_json([job.model_dump(mode="json") for job in jobs])
    else:
        display.print_jobs(jobs)


def show(prefix: str, *, as_json: bool) -> None:
    with connect() as backend:
        job = backend.find(prefix)
        steps = backend.steps(job.id)[: job.metrics.total_steps]
    if as_json:
        listed = [step.model_dump(mode="json") for step in steps]
        print_json(job.model_dump(mode="json") | {"steps": listed})
    else:
        display.print_chain(job, steps)
        if job.status == "queued":
            say("It waits for a free slot, or for a pause to end. `ponder doctor` says which.")


def cancel(prefix: str, *, as_json: bool) -> None:
    with connect() as backend:
        job = backend.cancel(backend.find(prefix).id)
    if as_json:
        print_json(job.model_dump(mode="json"))
    else:
        out.print(display.outcome(job))
