"""What people do to jobs: resume, interrupt, cancel, prune and erase them."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from uuid import UUID

from sqlalchemy import Connection

from ponder.errors import PonderError
from ponder.runtime.context import Runtime
from ponder.runtime.jobs import admission, flow
from ponder.store import chains, retention
from ponder.store.postgres.database import Database
from ponder.store.tenancy import outbox
from ponder.store.work import children, jobs, messages
from ponder.store.work.jobs import JobRow

_PRUNED_AT_ONCE = 200
_INTERRUPTED = "interrupted"


def resume(
    runtime: Runtime,
    job_id: UUID,
    *,
    budget_usd: Decimal | None = None,
    private_worker: str | None = None,
) -> None:
    """Carry a job on from its record. One that is still active stops waiting to try again."""
    with runtime.change() as change:
        if jobs.lock(change.db, job_id).require_content().active:
            messages.end_rests(change.db, job_id)
        else:
            jobs.reopen(change.db, job_id, lift_deadline=True)
        _resume_children(change.db, job_id)
        if budget_usd is not None:
            jobs.amend(change.db, job_id, budget_usd=budget_usd)
    reassign(runtime, job_id, private_worker)


def reassign(runtime: Runtime, job_id: UUID, private_worker: str | None) -> None:
    """Send a job and its children to a private worker, or with None to the shared ones."""
    with runtime.change() as change:
        for job in _family(change.db, job_id):
            jobs.amend(change.db, job.id, private_worker=private_worker)
            messages.hasten(change.db, job.id)
            if private_worker and job.status == "queued":
                admission.start(change, job.id)
    admission.admit(runtime)


def interrupt(runtime: Runtime, job_id: UUID) -> None:
    """Stop work on a job and its children until it is resumed. One that has ended is left so."""
    with runtime.change() as change:
        for job in _family(change.db, job_id):
            if job.active:
                flow.stop_for(change, job.id, PonderError(_INTERRUPTED, "The job was interrupted."))


def cancel(database: Database, job_id: UUID) -> None:
    """End a job and its children for good. Workers abort its calls at their next heartbeat."""
    with database.transaction() as db:
        if jobs.lock(db, job_id).status != "cancelled":
            _cancel_locked(db, job_id)


def prune(database: Database, choice: retention.Choice) -> int:
    return sum(map(len, _in_batches(database, choice, retention.prune, set())))


def erase(database: Database, choice: retention.Choice, *, with_copies: bool = True) -> int:
    """An unfinished job is cancelled first. If this is cut short, a repeat finishes it.

    Nothing can be made from a job once it is erased, so each one's copies are looked for after it.
    """
    done, cancelled = set[UUID](), set[UUID]()

    def remove(db: Connection, batch: Sequence[UUID]) -> None:
        for job_id in retention.unfinished(db, batch):
            if job_id not in cancelled:  # It may have gone with its parent.
                cancelled.update(_cancel_locked(db, job_id))
        retention.erase(db, batch)
        for job_id in cancelled.intersection(batch):  # The message that had its text has gone.
            outbox.enqueue(db, job_id, "reasoning.aborted")

    choices = [choice]
    while choices:
        for batch in _in_batches(database, choices.pop(), remove, done):
            choices += [retention.made_from(batch)] if with_copies and batch else []
    return len(done)


def _in_batches(
    database: Database,
    choice: retention.Choice,
    remove: Callable[[Connection, Sequence[UUID]], None],
    done: set[UUID],
) -> Iterator[list[UUID]]:
    """Each is a short transaction, so that jobs run on beside it."""
    last = None
    while True:
        with database.transaction(seconds=600) as db:
            if not (found := retention.page(db, choice, after=last, size=_PRUNED_AT_ONCE)):
                return
            batch = retention.lock(db, [each for each in found if each not in done], choice)
            remove(db, batch)
        done.update(batch)
        last = found[-1]
        yield batch


def _cancel_locked(db: Connection, job_id: UUID) -> list[UUID]:
    """Gives the jobs that it ends."""
    ended = [job.id for job in _family(db, job_id) if job.unfinished or job.id == job_id]
    for each in ended:
        flow.halt(db, each, "cancelled")
        jobs.cancel(db, each)
    return ended


def _resume_children(db: Connection, job_id: UUID) -> None:
    for child in _family(db, job_id)[1:]:
        error = chains.job(db, child.id).error if child.waiting_for == "operator" else None
        if child.waiting_for == "budget" or (error and error.code == _INTERRUPTED):
            jobs.reopen(db, child.id, lift_deadline=True)


def _family(db: Connection, job_id: UUID) -> list[JobRow]:
    """The job and all below it, locked from the top down, so that no other is added meanwhile."""
    job = jobs.lock(db, job_id)
    return [job, *(each for child in children.of_job(db, job_id) for each in _family(db, child))]
