"""`ponder run` and `ponder resume`: see one job through, and show it as it happens."""

import time
from uuid import UUID

from ponder.models.catalog import is_local
from ponder.reasoning.chain import Job
from ponder.reasoning.request import Request
from ponder.reasoning.strategy import find_strategy
from ponder.runtime import control
from ponder.store import reading, workers
from ponder_service.cli import display, logs
from ponder_service.deployment import Deployment
from ponder_service.terminal import err, print_json, say
from ponder_workers.app import DEFAULT_QUEUE

_POLL_SECONDS = 0.1
_PRIVATE_CONCURRENCY = 8
_INTERRUPTED = 130


def run(request: Request, *, as_json: bool) -> int:
    with Deployment() as deployment:
        # Whatever can be refused is refused before any server is started.
        find_strategy(request.mode).pin(request.options)
        model = deployment.choose_model(request.model)
        worker = _worker_if_needed(deployment, model)
        job_id = control.submit(deployment.runtime, request, model=model, private_worker=worker)
        return _see_through(deployment, job_id, worker, seen=0, as_json=as_json)


def resume(prefix: str, *, as_json: bool) -> int:
    with Deployment() as deployment:
        with deployment.database.transaction() as db:
            job = reading.job(db, reading.find_job_id(db, prefix))
            seen = len(reading.events_of(db, job.id))
        if job.status == "completed":
            return _conclude(job, as_json)
        worker = None if job.status == "cancelled" else _worker_if_needed(deployment, job.model)
        control.resume(deployment.runtime, job.id, private_worker=worker)
        return _see_through(deployment, job.id, worker, seen=seen, as_json=as_json)


def _worker_if_needed(deployment: Deployment, model: str) -> str | None:
    """Where no shared worker runs, start one for this job alone, and return its name."""
    runtime = deployment.runtime
    with runtime.database.transaction() as db:
        if any(DEFAULT_QUEUE in worker.queues for worker in workers.shared(db)):
            return None
    logs.configure(deployment.settings, default=None)
    if is_local(name := runtime.catalog.entry(model).model):
        runtime.catalog.serve_local(name)
    worker = deployment.worker(queues=[], concurrency=_PRIVATE_CONCURRENCY)
    return deployment.enter_context(worker.running()).name


def _see_through(
    deployment: Deployment, job_id: UUID, worker: str | None, *, seen: int, as_json: bool
) -> int:
    try:
        say(f"Job {job_id}", "bold")
        job = _follow(deployment, job_id, worker, seen)
    except KeyboardInterrupt:
        control.interrupt(deployment.runtime, job_id)
        with deployment.database.transaction() as db:
            job = reading.job(db, job_id)
        return _conclude(job, as_json) and _INTERRUPTED
    return _conclude(job, as_json)


def _follow(deployment: Deployment, job_id: UUID, worker: str | None, seen: int) -> Job:
    with err.status("") as spinner:
        while True:
            with deployment.database.transaction() as db:
                # The job is read first, so that no event before its end can be missed.
                job = reading.job(db, job_id)
                events = reading.events_of(db, job_id, after=seen)
            seen += len(events)
            for event in events:
                if event.step:
                    display.print_progress(event.step)
            if not job.active:
                return job
            spinner.update(display.activity(job))
            if worker is None and (worker := _worker_if_needed(deployment, job.model)):
                say("The workers have gone, so this command carries the job on.", "yellow")
                control.reassign(deployment.runtime, job_id, worker)
            time.sleep(_POLL_SECONDS)


def _conclude(job: Job, as_json: bool) -> int:
    if as_json:
        print_json(job.model_dump(mode="json"))
    elif job.result:
        display.print_result(job)
    if job.status == "completed":
        return 0
    say(display.outcome(job), "red" if job.status == "failed" else "yellow")
    return 1
