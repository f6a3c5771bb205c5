"""Acts on the times that jobs have set: a retry that is due, and a wait that is over."""

from ponder.runtime.context import Delivery, Runtime
from ponder.runtime.jobs.waits import expire
from ponder.runtime.upkeep.rounds import BATCH, visit
from ponder.store.work import messages, waits


def send_postponed(runtime: Runtime) -> None:
    with runtime.database.statements() as db:
        resend = runtime.resend_seconds
        due = messages.take_due(db, postponed=True, limit=BATCH, resend_seconds=resend)
    for job, kinds in due.items():
        runtime.broker.dispatch(Delivery(job, kinds))


def end_waits(runtime: Runtime) -> None:
    with runtime.database.statements() as db:
        due = waits.jobs_with_expired(db, limit=BATCH)
    visit(runtime, due, expire)
