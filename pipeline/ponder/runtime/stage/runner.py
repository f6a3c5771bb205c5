"""Runs stages for one worker: claim, work with no connection held, commit under the lease."""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from ponder.errors import PonderError, Unavailable
from ponder.models.gateway import Gateway
from ponder.models.replies.reader import UNUSABLE
from ponder.reasoning.stage import Invocation
from ponder.records.base import Fault
from ponder.runtime import traces
from ponder.runtime.context import Runtime
from ponder.runtime.jobs import admission, advance
from ponder.runtime.jobs.bookmarks import describe
from ponder.runtime.stage.engine import Engine
from ponder.runtime.stage.journal import Abort, Journal
from ponder.runtime.stage.signals import Postponed, Short, Suspended
from ponder.store.costs import ledger
from ponder.store.database import Database
from ponder.store.work import jobs, leases, workers
from ponder.store.work.jobs import JobRow
from ponder.store.work.leases import Lease, LeaseLost
from ponder.store.work.workers import WorkerRow

logger = logging.getLogger(__name__)

MAX_STAGE_SECONDS = 4 * 3600
"""A thread cannot be killed, so past this a hung stage's lease is simply left to run out."""

_SUSPECT_AFTER = 2
"""A stage that has lost this many workers may be what kills them. A worker runs only one such at
a time, so that those which were merely beside it can finish."""

_CHORD_SECONDS = 2
"""How long a chord's body has to advance the job before the sweeper does."""


class StageFailed(PonderError):
    """A stage's failure has been recorded. This holds its code alone, and no user's text."""

    def __init__(self, code: str, *_: object) -> None:
        super().__init__(code, code)


@dataclass
class _Work:
    crowded: bool
    """Whether it is a suspect that found another on this worker."""
    abort: Abort = field(default_factory=Abort)
    deadline: float = field(default_factory=lambda: time.monotonic() + MAX_STAGE_SECONDS)


class StageRunner:
    def __init__(self, runtime: Runtime, worker: WorkerRow) -> None:
        self.runtime = runtime
        self.worker = worker
        self._gateway = Gateway()
        # The heartbeat never queues for a connection behind the stages that depend on it.
        self._beats = Database(runtime.database.url, connections=1)
        self._lock = threading.Lock()
        self._working: dict[Lease, _Work] = {}
        self._stopping = False

    def run(self, job_id: UUID, key: str, *, in_chord: bool) -> bool:
        """Run a stage if it is still to be run. Returns whether its chord may count it as done."""
        try:
            with self.runtime.database.statements() as db:
                seconds = self.runtime.lease_seconds
                claimed = leases.claim(db, job_id, key, worker=self.worker.name, seconds=seconds)
            if claimed is None:
                return False
            lease, job = claimed
            with self._keeping(lease) as work:
                try:
                    return self._run(lease, job, work, in_chord)
                except Unavailable as error:
                    logger.warning("Stage %s of job %s will be handed back. %s", key, job_id, error)
                    self._hand_back_after_outage(lease, work.abort)
        except LeaseLost:
            logger.info("Stage %s of job %s was taken from this worker.", key, job_id)
        except Unavailable as error:
            logger.warning("Stage %s of job %s is left to the sweeper. %s", key, job_id, error)
        return False

    def beat(self) -> None:
        """Renew this worker's leases, and hang up the calls that the ledger says were aborted."""
        seconds = self.runtime.lease_seconds
        with self._lock:
            now = time.monotonic()
            working = {lease: work for lease, work in self._working.items() if now < work.deadline}
        # Beside busy stages a beat is slow, and to give it up early would lose every lease.
        with self._beats.transaction(seconds=seconds / 2) as db:
            workers.announce(db, self.worker, for_seconds=seconds)
            if not working:
                return
            leases.renew(db, working, seconds=seconds)
            calls = {work.abort.call_id: work.abort for work in working.values()}
            aborted = ledger.aborted_by_others(db, [call_id for call_id in calls if call_id])
        for call_id in aborted:
            calls[call_id]()

    def hand_back(self) -> None:
        """Abort every call, now and from now on, so that its stage returns to the queue."""
        with self._lock:
            self._stopping = True
            for work in self._working.values():
                work.abort()

    @property
    def effects_in_flight(self) -> int:
        with self._lock:
            effects = [work.abort.effect for work in self._working.values()]
        return sum(effect is not None and not effect.done() for effect in effects)

    def retire(self) -> None:
        self._gateway.close()
        try:
            self.runtime.meter.save(self._beats)
            with self._beats.transaction() as db:
                workers.retire(db, self.worker.name)
        finally:
            self._beats.close()

    @contextmanager
    def _keeping(self, lease: Lease) -> Iterator[_Work]:
        with self._lock:
            running = (each for each, work in self._working.items() if not work.crowded)
            crowded = _is_suspect(lease) and any(map(_is_suspect, running))
            work = self._working[lease] = _Work(crowded)
            if self._stopping:
                work.abort()
        try:
            yield work
        finally:
            with self._lock:
                del self._working[lease]

    def _run(self, lease: Lease, job: JobRow, work: _Work, in_chord: bool) -> bool:
        if work.crowded:
            self._release(lease, random.uniform(0.5, 2))
            return False
        try:
            invocation = self._invocation(lease, job)
        except Unavailable:
            raise
        except PonderError as error:
            with self.runtime.change() as change:
                leases.hold(change.db, lease)
                advance.stop_for(change.db, job.id, error)
            return False

        journal = Journal(self.runtime, job, invocation, lease, work.abort)
        kind, started, outcome = invocation.stage.kind, time.monotonic(), "lost"
        with traces.working_on(job, lease.key, kind) as span:
            try:
                outcome = self._perform(journal, in_chord)
            except StageFailed:
                outcome = "failed"
                raise
            finally:
                seconds = time.monotonic() - started
                span.set_attribute("ponder.outcome", outcome)
                self.runtime.meter.time_stage(kind, outcome, seconds)
                logger.info("The stage is %s after %.3f s.", outcome, seconds)
        return outcome in ("completed", "waiting", "dropped")

    def _invocation(self, lease: Lease, job: JobRow) -> Invocation[Any]:
        if known := self.runtime.bookmarks.invocation(job, lease):
            return known
        with self.runtime.database.statements() as db:
            bookmark = self.runtime.bookmarks.take(db, job)
        if (wanted := bookmark.progress().wanted.get(lease.key)) is None:
            raise LeaseLost  # Since the claim, another worker has taken it over and finished it.
        self.runtime.bookmarks.keep(bookmark)
        return wanted.invocation

    def _perform(self, journal: Journal, in_chord: bool) -> str:
        """Run the stage and record its end, which is also returned in a word."""
        lease = journal.lease
        try:
            output = journal.invocation.run(Engine(journal, self._gateway))
            if in_chord or not advance.pass_on(self.runtime, journal.job, lease, output):
                self._finish(lease, in_chord, lambda db: leases.complete(db, lease, output))
        except Suspended:
            self._finish(lease, in_chord, lambda db: leases.suspend(db, lease))
            return "waiting"
        except Short as short:
            self._go_short(journal, short, in_chord)
            return "dropped" if short.drop else "stopped"
        except Postponed as postponed:
            self._release(lease, postponed.seconds)
            return "postponed"
        except PonderError as error:
            if error.code == "database_unreachable":
                raise
            if not (error.code in UNUSABLE and journal.invocation.expendable):
                raise self._fail(lease, error.code, error.message) from None
            self._go_short(journal, Short(error.code, error.message, drop=True), in_chord)
            return "dropped"
        except (Exception, SystemExit) as error:
            logger.exception("The stage raised.")
            message = f"The stage raised {describe(error)}"
            raise self._fail(lease, "stage_error", message) from None
        return "completed"

    def _release(self, lease: Lease, seconds: float = 0) -> None:
        with self.runtime.database.transaction() as db:
            leases.hold(db, lease)
            ledger.abandon_pending(db, lease.job_id, "worker_stopped", lease.key)
            leases.release(db, lease, for_seconds=seconds)

    def _hand_back_after_outage(self, lease: Lease, abort: Abort) -> None:
        """That is quicker than letting the lease run out, and is not held against the stage."""
        while not abort.requested.wait(0.5):
            with suppress(Unavailable):
                self._release(lease)
                return

    def _go_short(self, journal: Journal, short: Short, in_chord: bool) -> None:
        lease, job = journal.lease, journal.job
        why = Fault(code=short.code, message=short.message, stage=lease.key)

        def drop(db: Connection) -> None:
            leases.give_up(db, lease, "dropped", why)
            journal.note(db, "stage_dropped", f"This stage was dropped. {short.message}")

        def wait(db: Connection) -> None:
            leases.give_up(db, lease, "stopped", why)
            jobs.amend(db, job.id, needed_usd=short.needed_usd)

        if short.drop:
            self._finish(lease, in_chord, drop)
        elif job.on_budget == "wait":
            self._finish(lease, False, wait)
        else:
            raise self._fail(lease, short.code, short.message)

    def _fail(self, lease: Lease, code: str, message: str) -> StageFailed:
        def fail(db: Connection) -> None:
            leases.give_up(db, lease, "failed", Fault(code=code, message=message, stage=lease.key))
            ledger.abandon_pending(db, lease.job_id, "interrupted", lease.key)

        self._finish(lease, False, fail)
        return StageFailed(code)

    def _finish(
        self, lease: Lease, chord_advances: bool, end: Callable[[Connection], None]
    ) -> None:
        """End the stage and, unless its chord's body will, advance the job with that commit."""
        with self.runtime.change() as change:
            job = jobs.lock(change.db, lease.job_id)
            end(change.db)
            if chord_advances:
                jobs.expect_advance(change.db, job.id, within_seconds=_CHORD_SECONDS)
                return
            freed_slot = advance.advance_locked(self.runtime, change, job)
        if freed_slot:
            admission.admit_one(self.runtime)


def _is_suspect(lease: Lease) -> bool:
    return lease.lost_before >= _SUSPECT_AFTER
