"""Runs stages for one worker: claim, work with no connection held, commit under the lease."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from ponder.errors import PonderError, Unavailable
from ponder.models.gateway import Gateway
from ponder.reasoning.chain import Fault
from ponder.runtime import advancing
from ponder.runtime.context import Runtime
from ponder.runtime.journal import Abort, Journal, Postponed
from ponder.store import jobs, ledger, reading, stages, workers
from ponder.store.database import Database
from ponder.store.stages import Lease, LeaseLost
from ponder.store.workers import WorkerRow

logger = logging.getLogger(__name__)

MAX_STAGE_SECONDS = 4 * 3600
"""A thread cannot be killed, so past this a hung stage's lease is simply left to run out."""

_CHORD_SECONDS = 2
"""How long a chord's body has to advance the job before the sweeper does."""


class StageFailed(Exception):
    """A stage's failure has been recorded. This holds its code alone, and no user's text."""


@dataclass
class _Work:
    abort: Abort = field(default_factory=Abort)
    deadline: float = field(default_factory=lambda: time.monotonic() + MAX_STAGE_SECONDS)


class Runner:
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
        """Run a stage if it is still to be run. Returns whether this call completed it."""
        try:
            with self.runtime.database.transaction() as db:
                seconds = self.runtime.lease_seconds
                lease = stages.claim(db, job_id, key, worker=self.worker.name, seconds=seconds)
            if lease is None:
                return False
            with self._keeping(lease) as work:
                return self._run(lease, work.abort, in_chord)
        except LeaseLost:
            logger.info("Stage %s of job %s was taken from this worker.", key, job_id)
        except Unavailable as error:
            logger.warning("Stage %s of job %s is left to the sweeper. %s", key, job_id, error)
        return False

    def beat(self) -> None:
        """Renew this worker's leases, and abort the calls of jobs that were cancelled."""
        seconds = self.runtime.lease_seconds
        with self._lock:
            now = time.monotonic()
            working = {lease: work for lease, work in self._working.items() if now < work.deadline}
        with self._beats.transaction() as db:
            workers.announce(db, self.worker, for_seconds=seconds)
            if not working:
                return
            stages.renew(db, working, seconds=seconds)
            cancelled = reading.cancelled_among(db, {lease.job_id for lease in working})
        for lease, work in working.items():
            if lease.job_id in cancelled:
                work.abort()

    def hand_back(self) -> None:
        """Abort every call, now and from now on, so that its stage returns to the queue."""
        with self._lock:
            self._stopping = True
            for work in self._working.values():
                work.abort()

    def retire(self) -> None:
        self._gateway.close()
        try:
            with self._beats.transaction() as db:
                workers.retire(db, self.worker.name)
        finally:
            self._beats.close()

    @contextmanager
    def _keeping(self, lease: Lease) -> Iterator[_Work]:
        work = _Work()
        with self._lock:
            self._working[lease] = work
            if self._stopping:
                work.abort()
        try:
            yield work
        finally:
            with self._lock:
                del self._working[lease]

    def _run(self, lease: Lease, abort: Abort, in_chord: bool) -> bool:
        with self.runtime.database.transaction() as db:
            job, record = jobs.read(db, lease.job_id), stages.of_job(db, lease.job_id)
        try:
            invocation = advancing.replay_job(job, record).wanted[lease.key].invocation
        except PonderError as error:
            with self.runtime.change() as change:
                stages.hold(change.db, lease)
                advancing.park(change, job.id, Fault(code=error.code, message=error.message))
            return False

        try:
            journal = Journal(self.runtime, self._gateway, job, invocation.stage, lease, abort)
            self._complete(lease, invocation.run(journal), in_chord)
        except Postponed as postponed:
            with self.runtime.database.transaction() as db:
                stages.hold(db, lease)
                ledger.abandon_pending(db, job.id, "worker_stopped", lease.key)
                stages.release(db, lease, for_seconds=postponed.seconds)
            return False
        except Unavailable:
            raise
        except PonderError as error:
            raise self._fail(lease, error.code, error.message) from None
        except Exception as error:
            logger.exception("Stage %s of job %s raised.", lease.key, job.id)
            message = f"The stage raised {advancing.describe(error)}"
            raise self._fail(lease, "stage_error", message) from None
        return True

    def _complete(self, lease: Lease, output: Any, in_chord: bool) -> None:
        with self.runtime.change() as change:
            job = jobs.lock(change.db, lease.job_id)
            stages.complete(change.db, lease, output)
            if in_chord:
                jobs.expect_advance(change.db, job.id, within_seconds=_CHORD_SECONDS)
                return
            ended = advancing.advance_locked(self.runtime, change, job)
        if ended:
            advancing.admit(self.runtime)

    def _fail(self, lease: Lease, code: str, message: str) -> StageFailed:
        with self.runtime.change() as change:
            job = jobs.lock(change.db, lease.job_id)
            stages.fail(change.db, lease, Fault(code=code, message=message, stage=lease.key))
            ledger.abandon_pending(change.db, job.id, "interrupted", lease.key)
            advancing.advance_locked(self.runtime, change, job)
        return StageFailed(code)
