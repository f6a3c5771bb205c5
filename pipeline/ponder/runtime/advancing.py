"""Moves a job on: replays its strategy, then adds the stages that it wants or ends the job."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from uuid import UUID

from pydantic import ValidationError
from sqlalchemy import Connection

from ponder.errors import PonderError, explain
from ponder.reasoning.chain import Fault, Result
from ponder.reasoning.replay import Departure, GiveUp, Progress, replay
from ponder.reasoning.strategy import STRATEGIES
from ponder.redaction import scrubbed
from ponder.runtime import concluding
from ponder.runtime.context import Change, Delivery, Runtime
from ponder.store import admission, jobs, ledger, stages, waits
from ponder.store.jobs import JobRow
from ponder.store.ledger import Interruption
from ponder.store.stages import StageRow

logger = logging.getLogger(__name__)


def advance(runtime: Runtime, job_id: UUID) -> None:
    """Safe to call at any time, from anywhere, any number of times."""
    with runtime.change() as change:
        ended = advance_locked(runtime, change, jobs.lock(change.db, job_id))
    if ended:
        admit(runtime)


def admit(runtime: Runtime) -> None:
    """Start queued jobs while there are free slots."""
    while True:
        with runtime.change() as change:
            if (job_id := admission.lock_next(change.db)) is None:
                return
            start(runtime, change, job_id)


def start(runtime: Runtime, change: Change, job_id: UUID) -> None:
    """Begin a run of a queued job, from wherever its last run stopped."""
    jobs.start(change.db, job_id)
    reopened = stages.reopen(change.db, job_id, resend_seconds=runtime.resend_seconds)
    advance_locked(runtime, change, jobs.read(change.db, job_id), also_send=reopened)


def advance_locked(
    runtime: Runtime, change: Change, job: JobRow, *, also_send: Iterable[str] = ()
) -> bool:
    """Advance a job whose lock the caller holds. Returns whether that freed its slot."""
    if job.status != "running":
        return False
    db = change.db
    jobs.expect_advance(db, job.id, within_seconds=None)
    record = stages.of_job(db, job.id)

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
        progress = replay_job(job, record)
    except PonderError as error:
        stop_for(db, job.id, error)
        return True
    if progress.result is not None:
        concluding.complete(db, runtime.config, job, progress.result, record)
        return True

    known = {stage.key for stage in record}
    kinds = {key: wanted.invocation.stage.kind for key, wanted in progress.wanted.items()}
    if new := {key: kind for key, kind in kinds.items() if key not in known}:
        stages.add(db, job.id, new, position=len(record), resend_seconds=runtime.resend_seconds)
    statuses = {stage.status for stage in record}
    woken: list[str] = []
    if "waiting" in statuses:
        woken = stages.wake(db, job.id, resend_seconds=runtime.resend_seconds)
        if not (new or woken or statuses & {"pending", "running"}):
            oldest = waits.find(db, job.id, decision=None)[0]
            jobs.wait(db, job.id, oldest.waiting_for, oldest.why)
            return True
    chords: defaultdict[str | None, dict[str, str]] = defaultdict(dict)
    for key in (*also_send, *woken, *new):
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


def replay_job(job: JobRow, record: list[StageRow]) -> Progress[Result]:
    """Raises `PonderError` if the code at hand cannot carry the job on."""
    strategy = STRATEGIES.get(job.mode)
    if strategy is None or strategy.version != job.strategy_version:
        found = f"version {strategy.version}" if strategy else "no such mode"
        raise Departure(f"expected {job.mode} version {job.strategy_version}, found {found}")
    outputs = {s.key: s.output for s in record if s.status in ("completed", "dropped")}
    unfinished = [stage.key for stage in record if stage.key not in outputs]
    try:
        return replay(strategy.start(job.task, job.options), outputs, unfinished)
    except PonderError:
        raise
    except Exception as error:
        logger.exception("Strategy %s raised in job %s.", job.mode, job.id)
        raise PonderError("strategy_error", f"The strategy raised {describe(error)}") from error


def describe(error: BaseException) -> str:
    """An unexpected exception, in one line for the record."""
    said = explain(error) if isinstance(error, ValidationError) else str(error)
    return f"{type(error).__name__}: {scrubbed(said)[:500]}"
