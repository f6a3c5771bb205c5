"""Sends a decision to the wait that it is meant for, and follows the job."""

from typing import NoReturn

from ponder.errors import PonderError
from ponder.records.decisions import Approval, ToolOutcome
from ponder.records.job import Job, Wait
from ponder.records.step import Step
from ponder_service.backend import Backend, find
from ponder_service.cli import display
from ponder_service.cli.connection import connect
from ponder_service.cli.progress import see_through


def decide(
    prefix: str, which: str | None, decision: Approval | ToolOutcome, *, as_json: bool
) -> NoReturn:
    with connect() as backend:
        job = find(backend, prefix)
        if which is None and isinstance(decision, Approval) and _has_decided(backend, job):
            # Whoever typed this may have been looking at the earlier one.
            raise _name_one(job)
        is_approval = isinstance(decision, Approval)
        wait = chosen(job, which, *(["approval"] if is_approval else ["tool_result", "operator"]))
        decided = backend.decide(job.id, wait.id, decision)
        see_through(backend, decided, steps_seen=job.metrics.total_steps, as_json=as_json)


def chosen(job: Job, prefix: str | None, *kinds: str) -> Wait:
    alike = [wait for wait in job.waits if wait.waiting_for in kinds]
    match [wait for wait in alike if str(wait.id).startswith((prefix or "").lower())]:
        case [wait]:
            return wait
        case []:
            what = kinds[0].replace("_", " ")
            message = f"The job is {job.status}, and waits for no such {what}."
            raise PonderError("wait_not_found", "\n".join([message, *display.waits(job)]))
    raise _name_one(job)


def _has_decided(backend: Backend, job: Job) -> bool:
    codes = (step.data.get("code") for step in backend.steps(job.id) if isinstance(step, Step))
    return bool(job.waits) and not {"approved", "rejected", "expired"}.isdisjoint(map(str, codes))


def _name_one(job: Job) -> PonderError:
    return PonderError("ambiguous_wait", "\n".join(["Name one with --wait.", *display.waits(job)]))
