"""`ponder jobs`, `show` and `cancel`, which need only the database."""

from ponder.runtime import control
from ponder.store import reading
from ponder_service.cli import display
from ponder_service.deployment import Deployment
from ponder_service.terminal import out, print_json


def list_jobs(status: str | None, limit: int, *, as_json: bool) -> None:
    with Deployment() as deployment, deployment.database.transaction() as db:
        jobs = reading.recent_jobs(db, status=status, limit=limit)
    if as_json:
        print_json([job.model_dump(mode="json") for job in jobs])
    else:
        display.print_jobs(jobs)


def show(prefix: str, *, as_json: bool) -> None:
    with Deployment() as deployment, deployment.database.transaction() as db:
        job = reading.job(db, reading.find_job_id(db, prefix))
        steps = reading.steps_of(db, job.id)[: job.metrics.total_steps]
    if as_json:
        print_json(
            job.model_dump(mode="json") | {"steps": [s.model_dump(mode="json") for s in steps]}
        )
    else:
        display.print_chain(job, steps)


def cancel(prefix: str, *, as_json: bool) -> None:
    with Deployment() as deployment:
        with deployment.database.transaction() as db:
            job_id = reading.find_job_id(db, prefix)
        control.cancel(deployment.database, job_id)
        with deployment.database.transaction() as db:
            job = reading.job(db, job_id)
    if as_json:
        print_json(job.model_dump(mode="json"))
    else:
        out.print(display.outcome(job))
