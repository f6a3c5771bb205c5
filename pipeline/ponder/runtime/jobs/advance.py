"""Moves a job on: replays its strategy, then adds the stages that it wants or ends the job."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from ponder.errors import PonderError
from ponder.reasoning.replay import GiveUp
from ponder.records.base import Fault
from ponder.runtime.context import Change, Delivery, Runtime
from ponder.runtime.jobs import conclusion
from ponder.runtime.jobs.bookmarks import Bookmark
from ponder.store.costs import ledger
from ponder.store.costs.ledger import Interruption
from ponder.store.work import jobs, stages, waits
from ponder.store.work.jobs import JobRow
from ponder.store.work.leases import Lease


def start(runtime: Runtime, change: Change, job_id: UUID) -> None:
    """Begin a run of a queued job, from wherever its last run stopped."""
    jobs.start(change.db, job_id)
    advance_locked(runtime, change, jobs.read(change.db, job_id), starting=True)


def advance_locked(
    runtime: Runtime, change: Change, job: JobRow, *, starting: bool = False
) -> bool:
    """Advance a job whose lock the caller holds. Returns whether that freed its slot."""
    if job.status != "running":
        return False
    db, resend = change.db, runtime.resend_seconds
    if job.advance_by:
        jobs.expect_advance(db, job.id, within_seconds=None)
    bookmark, reopened = runtime.bookmarks.take(db, job), []
    if starting and bookmark.record:
        reopened = stages.reopen(db, job.id, resend_seconds=resend)
        bookmark.record = stages.of_job(db, job.id, start=bookmark.record[0].position)
    record = bookmark.record

    if halted := [stage for stage in record if stage.error and stage.status != "dropped"]:
        # Stages that are running finish first, because their calls are already being paid for.
        stages.stop_pending(db, job.id)
        # A claim takes no lock on the job, so one may have come since the record was read.
        if stages.any_running(db, job.id):
            jobs.expect_advance(db, job.id, within_seconds=0)
            return False
        cause = min(halted, key=lambda stage: stage.status != "failed")
        if cause.status == "failed":
            jobs.fail(db, job.id, Fault.model_validate(cause.error))
        else:
            jobs.wait(db, job.id, "budget", Fault.model_validate(cause.error))
        return True

    try:
        progress = bookmark.progress()
    except PonderError as error:
        stop_for(db, job.id, error)
        return True
    if progress.result is not None:
        conclusion.complete(
            db, runtime.config, job, progress.result, record[-1].key if record else None
        )
        return True

    known = {stage.key for stage in record}
    statuses = {stage.status for stage in record}
    if new := {key: kind for key, kind in bookmark.kinds.items() if key not in known}:
        record += stages.add(
            db, job.id, new, position=bookmark.next_position, resend_seconds=resend
        )
    change.bookmarks.append(bookmark)
    woken: list[str] = []
    if "waiting" in statuses:
        woken = stages.wake(db, job.id, resend_seconds=resend)
        if not (new or woken or statuses & {"pending", "running"}):
            oldest = waits.find(db, job.id, decision=None)[0]
            jobs.wait(db, job.id, oldest.waiting_for, oldest.why)
            return True
    change.deliveries += _deliveries(bookmark, [*reopened, *woken, *new])
    return False


def pass_on(runtime: Runtime, job: JobRow, lease: Lease, output: Any) -> bool:
    """Complete a stage and add the next in one statement, if it can. Returns whether it did.

    While a job's only open stage is leased, nothing else can move the job, so its strategy may
    run before the lock is taken. A job's end, and any fault, are left to `advance_locked`.
    """
    if job.private_worker or not (bookmark := runtime.bookmarks.take_past(job, lease, output)):
        return False
    with suppress(PonderError):
        bookmark.progress()
    if not (kinds := bookmark.kinds):
        return False
    position, resend = bookmark.next_position, runtime.resend_seconds
    with runtime.database.statements() as db:
        added = stages.add_after(db, lease, output, kinds, position=position, resend_seconds=resend)
    runtime.bookmarks.keep(replace(bookmark, record=added))
    for delivery in _deliveries(bookmark, kinds):
        runtime.dispatch(delivery)
    return True


def _deliveries(bookmark: Bookmark, keys: Iterable[str]) -> list[Delivery]:
    job, kinds = bookmark.job, bookmark.kinds
    chords: defaultdict[str | None, dict[str, str]] = defaultdict(dict)
    for key in keys:
        chords[bookmark.wanted[key].chord][key] = kinds[key]
    return [
        Delivery(job.id, members, job.private_worker, chord is not None)
        for chord, members in chords.items()
    ]


def halt(db: Connection, job_id: UUID, why: Interruption) -> None:
    """Stop a job's stages, and abort their calls."""
    stages.stop_open(db, job_id)
    ledger.abandon_pending(db, job_id, why, stage=None)


def stop_for(db: Connection, job_id: UUID, error: PonderError) -> None:
    """Fail a job whose strategy gives up. For any other cause, it waits for an operator."""
    halt(db, job_id, "interrupted")
    why = Fault(code=error.code, message=error.message)
    if isinstance(error, GiveUp):
        jobs.fail(db, job_id, why)
    else:
        jobs.wait(db, job_id, "operator", why)
