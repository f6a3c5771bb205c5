"""Moves a job on: replays its strategy, then adds the stages that it wants or ends the job."""

from collections import defaultdict
from uuid import UUID

from sqlalchemy import Connection

from ponder.errors import PonderError
from ponder.reasoning.chain import Fault
from ponder.reasoning.replay import GiveUp
from ponder.runtime import concluding
from ponder.runtime.context import Change, Delivery, Runtime
from ponder.store import admission, jobs, ledger, stages, waits
from ponder.store.jobs import JobRow
from ponder.store.ledger import Interruption


def advance(runtime: Runtime, job_id: UUID) -> None:
    """Safe to call at any time, from anywhere, any number of times."""
    with runtime.change() as change:
        ended = advance_locked(runtime, change, jobs.lock(change.db, job_id))
    if ended:
        admit_one(runtime)


def admit(runtime: Runtime) -> None:
    """Start queued jobs while there are free slots."""
    while admit_one(runtime):
        pass


def admit_one(runtime: Runtime) -> bool:
    """That is enough after one job has come or gone."""
    with runtime.change() as change:
        if job_id := admission.lock_next(change.db):
            start(runtime, change, job_id)
    return job_id is not None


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
        if any(stage.status == "running" for stage in record):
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
        concluding.complete(
            db, runtime.config, job, progress.result, record[-1].key if record else None
        )
        return True

    known = {stage.key for stage in record}
    kinds = {key: wanted.invocation.stage.kind for key, wanted in progress.wanted.items()}
    statuses = {stage.status for stage in record}
    if new := {key: kind for key, kind in kinds.items() if key not in known}:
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
    chords: defaultdict[str | None, dict[str, str]] = defaultdict(dict)
    for key in (*reopened, *woken, *new):
        chords[progress.wanted[key].chord][key] = kinds[key]
    for chord, members in chords.items():
        change.deliveries.append(Delivery(job.id, members, job.private_worker, chord is not None))
    return False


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
