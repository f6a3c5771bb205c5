"""Sees one job through, and shows it as it happens."""

import time
from typing import NoReturn

from typer import Exit

from ponder.records.job import Job
from ponder.records.step import Step
from ponder_service.backend import Backend, goes_on
from ponder_service.cli import display
from ponder_service.terminal import err, print_json, say

INTERRUPTED = 130
"""The exit code after Ctrl-C or SIGTERM."""


def see_through(backend: Backend, job: Job, *, steps_seen: int = 0, as_json: bool) -> NoReturn:
    try:
        say(f"Job {job.id}", "bold")
        job = _follow(backend, job, steps_seen)
    except KeyboardInterrupt:
        backend.interrupt(job.id)
        conclude(backend.get(job.id), as_json=as_json, failure=INTERRUPTED)
    if (held := _holding_up(backend, job)) is not job:
        say(f"Its child {held.id} holds it up. {display.outcome(held)}", "yellow")
    conclude(job, as_json=as_json)


def conclude(job: Job, *, as_json: bool, failure: int = 1) -> NoReturn:
    if as_json:
        print_json(job.model_dump(mode="json"))
    elif job.result:
        display.print_result(job)
    if job.result:
        raise Exit(0)
    say(display.outcome(job), "red" if job.status == "failed" else "yellow")
    raise Exit(failure)


def _holding_up(backend: Backend, job: Job) -> Job:
    children = [wait.id for wait in job.waits if wait.waiting_for == job.waiting_for == "child"]
    return _holding_up(backend, backend.get(children[0])) if children else job


def _follow(backend: Backend, job: Job, steps_seen: int) -> Job:
    with err.status("") as spinner:
        while True:
            if job.metrics.total_steps > steps_seen:
                for step in backend.steps(job.id, after=steps_seen):
                    steps_seen = step.number
                    if isinstance(step, Step):
                        display.print_progress(step)
            if not goes_on(backend, job):
                return job
            spinner.update(display.activity(job))
            time.sleep(backend.poll_seconds)
            backend.tend([job.id])
            job = backend.get(job.id)
