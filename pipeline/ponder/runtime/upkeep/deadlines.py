"""Fails the jobs whose deadlines have passed."""

from ponder.records.base import Fault
from ponder.runtime.context import Change, Runtime
from ponder.runtime.jobs import flow
from ponder.runtime.upkeep.rounds import BATCH, visit
from ponder.store.work import jobs
from ponder.store.work.jobs import JobRow


def enforce(runtime: Runtime) -> None:
    with runtime.database.statements() as db:
        late = jobs.past_deadline(db, limit=BATCH)
    visit(runtime, late, _fail)


def _fail(_: Runtime, change: Change, job: JobRow) -> None:
    if job.deadline and job.unfinished:
        flow.halt(change.db, job.id, "deadline_exceeded")
        why = Fault(code="deadline_exceeded", message="The deadline passed.")
        flow.fail(change, job.id, why)
