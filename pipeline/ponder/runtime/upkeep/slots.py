"""Fills the slots that came free unnoticed with held stages."""

from ponder.runtime.context import Change, Runtime
from ponder.runtime.jobs import flow
from ponder.runtime.upkeep.rounds import BATCH, visit
from ponder.store.work import messages
from ponder.store.work.jobs import JobRow


def let_out_held(runtime: Runtime) -> None:
    with runtime.database.statements() as db:
        holding = messages.jobs_holding_stages(db, limit=BATCH)
    visit(runtime, holding, _carry_on)


def _carry_on(runtime: Runtime, change: Change, job: JobRow) -> None:
    if job.status == "running":
        flow.carry_on(runtime, change, job)
