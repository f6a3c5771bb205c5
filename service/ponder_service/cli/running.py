"""`ponder run`, `resume` and `fork`: see one job through, and show it as it happens."""

import time
from decimal import Decimal

from ponder.records.job import Job
from ponder.records.request import Fork, Request
from ponder.records.step import Step
from ponder_service.backend import Backend, connect
from ponder_service.cli import display
from ponder_service.cli.app import INTERRUPTED
from ponder_service.terminal import err, print_json, say


def run(request: Request, *, as_json: bool) -> int:
    with connect() as backend:
        return see_through(backend, backend.submit(backend.pin(request)), 0, as_json)


def fork(prefix: str, changes: Fork, *, as_json: bool) -> int:
    with connect() as backend:
        return see_through(backend, backend.fork(backend.find(prefix).id, changes), 0, as_json)


def resume(prefix: str, budget_usd: Decimal | None, *, as_json: bool) -> int:
    with connect() as backend:
        job = backend.find(prefix)
        if job.status == "completed":
            return _conclude(job, as_json)
        resumed = backend.resume(job.id, budget_usd=budget_usd)
        return see_through(backend, resumed, job.metrics.total_steps, as_json)


def see_through(backend: Backend, job: Job, steps_seen: int, as_json: bool) -> int:
    try:
        say(f"Job {job.id}", "bold")
        job = _follow(backend, job, steps_seen)
    except KeyboardInterrupt:
        backend.interrupt(job.id)
        return _conclude(backend.job(job.id), as_json) and INTERRUPTED
    return _conclude(job, as_json)


def _follow(backend: Backend, job: Job, steps_seen: int) -> Job:
    with err.status("") as spinner:
        while True:
            if job.metrics.total_steps > steps_seen:
                for step in backend.steps(job.id, after=steps_seen):
                    steps_seen = step.number
                    if isinstance(step, Step):
                        display.print_progress(step)
            if not job.active:
                return job
            spinner.update(display.activity(job))
            time.sleep(backend.poll_seconds)
            backend.tend([job.id])
            job = backend.job(job.id)


def _conclude(job: Job, as_json: bool) -> int:
    if as_json:
        print_json(job.model_dump(mode="json"))
    elif job.result:
        display.print_result(job)
    if job.result:
        return 0
    say(display.outcome(job), "red" if job.status == "failed" else "yellow")
    return 1
