"""Sends again the tasks that went unclaimed, unless they are merely queued."""

from ponder.runtime.context import Delivery, Runtime
from ponder.runtime.upkeep.rounds import BATCH
from ponder.store.work import advances, messages


def resend(runtime: Runtime) -> None:
    with runtime.database.statements() as db:
        seconds = runtime.resend_seconds
        unclaimed = messages.take_due(db, postponed=False, limit=BATCH, resend_seconds=seconds)
        unadvanced = advances.take_overdue(db, limit=BATCH)
    deliveries = [Delivery(job, kinds) for job, kinds in unclaimed.items()]
    runtime.broker.redispatch([*deliveries, *map(Delivery, unadvanced)])
