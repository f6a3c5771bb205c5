"""Runs stages for one worker: claim, work with no connection held, commit under the lease."""

import logging
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from ponder.errors import Unavailable
from ponder.models.replies.reader import UNUSABLE
from ponder.models.transport.gateway import Gateway
from ponder.reasoning.replay import Departure, GiveUp, Wanted
from ponder.reasoning.stage import StageFailed
from ponder.runtime import traces
from ponder.runtime.agents.client import refusal_behind
from ponder.runtime.context import Runtime
from ponder.runtime.guard import fault_of
from ponder.runtime.jobs import flow
from ponder.runtime.jobs.advance import Advancer
from ponder.runtime.jobs.handover import Handover, Slots
from ponder.runtime.stage.abort import Abort
from ponder.runtime.stage.coroutines import AsyncRun, StageLoop
from ponder.runtime.stage.ending import Ending
from ponder.runtime.stage.engine import Engine
from ponder.runtime.stage.journal import Journal
from ponder.runtime.stage.latch import Latch
from ponder.runtime.stage.signals import Postponed, Short, Suspended, is_outage
from ponder.store.costs import ledger
from ponder.store.deployment import workers
from ponder.store.deployment.workers import WorkerRow
from ponder.store.postgres.database import Database
from ponder.store.tenancy import users
from ponder.store.work import leases
from ponder.store.work.jobs import JobRow
from ponder.store.work.leases import Claim, Lease, LeaseLost

logger = logging.getLogger(__name__)

MAX_STAGE_SECONDS = 4 * 3600
"""A thread cannot be killed, so past this a hung stage's lease is simply left to run out."""

_CROWDED_SECONDS = 2
"""Longer than a stage waits for its user's other calls, so that it lasts until the next try."""
_SUSPECT_AFTER = 2
"""A stage that has lost this many workers may be what kills them. A worker runs only one such at
a time, so that those which were merely beside it can finish."""


@dataclass
class _Work:
    crowded: bool
    """Whether it is a suspect that found another on this worker."""
    abort: Abort = field(default_factory=Abort)
    deadline: float = field(default_factory=lambda: time.monotonic() + MAX_STAGE_SECONDS)


class StageRunner:
    def __init__(self, runtime: Runtime, worker: WorkerRow, slots: Slots) -> None:
        self.runtime = runtime
        self.worker = worker
        self._handover = Handover(worker.name, slots)
        self.advancer = Advancer(runtime, worker, self._handover)
        self._gateway = Gateway()
        self._loop = StageLoop()
        # The heartbeat never queues for a connection behind the stages that depend on it.
        self._beats = Database(runtime.database.url, connections=1)
        self._lock = threading.Lock()
        self._working: dict[Lease, _Work] = {}
        self._stopping = False

    def run(self, job_id: UUID, key: str, *, in_chord: bool) -> bool:
        """Run a stage if it is still to be run. Returns whether its chord may count it as done."""
        try:
            if not (claimed := self._handover.take(job_id, key) or self._claim(job_id, key)):
                return False
            lease, job = claimed
            with self._keeping(lease) as work:
                try:
                    return self._run(lease, job, work, in_chord)
                except Unavailable as error:
                    logger.warning("Stage %s of job %s will be handed back. %s", key, job_id, error)
                    self._hand_back_after_outage(lease, job, work.abort)
        except LeaseLost:
            logger.info("Stage %s of job %s was taken from this worker.", key, job_id)
        except Unavailable as error:
            logger.warning("Stage %s of job %s is left to upkeep. %s", key, job_id, error)
        return False

    def beat(self) -> None:
        """Renew this worker's leases, and hang up the calls that the ledger says were aborted."""
        seconds = self.runtime.lease_seconds
        self._loop.unblock()
        with self._lock:
            now = time.monotonic()
            working = {lease: work for lease, work in self._working.items() if now < work.deadline}
        # Beside busy stages a beat is slow, and to give it up early would lose every lease.
        with self._beats.transaction(seconds=seconds / 2) as db:
            workers.announce(db, self.worker, for_seconds=seconds)
            self.advancer.renew(db)
            if not working:
                return
            leases.renew(db, working, seconds=seconds)
            aborts = [work.abort for work in working.values()]
            calls = {call_id: abort for abort in aborts for call_id in list(abort.calls)}
            aborted = ledger.aborted_by_others(db, calls)
        for call_id in aborted:
            calls[call_id]()

    def release_unstarted(self, seconds: float) -> None:
        """Give back the stages that were handed over that long ago, and have not begun."""
        for lease, job in self._handover.take_unstarted(seconds):
            with suppress(LeaseLost):
                self._release(lease, job)

    def hand_back(self) -> None:
        """Abort every call, now and from now on, so that its stage returns to the queue."""
        with self._lock:
            self._stopping = True
            for work in self._working.values():
                work.abort()

    @property
    def effects_in_flight(self) -> int:
        with self._lock:
            return sum(len(work.abort.effects) for work in self._working.values())

    def retire(self) -> None:
        self._loop.close()
        self._gateway.close()
        try:
            self.release_unstarted(0)
            self.runtime.meter.save(self._beats)
            with self._beats.transaction() as db:
                workers.retire(db, self.worker.name)
        finally:
            self._beats.close()

    def _claim(self, job_id: UUID, key: str) -> Claim | None:
        commits, seconds = self.runtime.database.commits, self.runtime.lease_seconds
        return leases.claim(commits, job_id, key, worker=self.worker.name, seconds=seconds)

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
        if work.crowded or not self.worker.meets(job.needs):
            self._release(lease, job, random.uniform(0.5, 2) if work.crowded else 0)
            return False
        try:
            wanted = self._wanted(lease, job)
        except (GiveUp, Departure) as error:
            with self.runtime.change() as change:
                leases.hold(change.db, lease)
                flow.stop_for(change, job.id, error)
            return False

        journal = Journal(self.runtime, job, wanted.invocation, lease, work.abort)
        ending = Ending(journal, self.advancer, wanted.chord, in_chord)
        kind, started, outcome = wanted.invocation.stage.kind, time.monotonic(), "lost"
        with traces.working_on(job, lease.key, kind) as span:
            try:
                outcome = self._perform(journal, ending)
            except StageFailed:
                outcome = "failed"
                raise
            finally:
                seconds = time.monotonic() - started
                span.set_attribute("ponder.outcome", outcome)
                self.runtime.meter.time_stage(kind, outcome, seconds)
                logger.info("The stage ran for %.3f s, and is %s.", seconds, outcome)
        return outcome in ("completed", "waiting", "dropped")

    def _wanted(self, lease: Lease, job: JobRow) -> Wanted:
        if known := self.runtime.bookmarks.wanted(job, lease):
            return known
        with self.runtime.database.statements() as db:
            bookmark = self.runtime.bookmarks.take(db, job)
        if (wanted := bookmark.progress().wanted.get(lease.key)) is None:
            raise LeaseLost  # Since the claim, another worker has taken it over and finished it.
        self.runtime.bookmarks.keep(bookmark)
        return wanted

    def _perform(self, journal: Journal, ending: Ending) -> str:
        """Run the stage and record its end, which is also returned in a word."""
        try:
            with journal.deferral.committed_on_error():
                return self._bring_to_an_end(journal, ending)
        except Postponed as postponed:
            if postponed.by_own_user and (user := journal.job.end_user):
                with self.runtime.database.statements() as db:
                    users.note_crowded(db, journal.job.tenant_id, user, _CROWDED_SECONDS)
            self._release(journal.lease, journal.job, postponed.seconds)
            return "postponed"

    def _bring_to_an_end(self, journal: Journal, ending: Ending) -> str:
        try:
            with journal.deferral.committed_on_error():  # And so before the end is recorded.
                output = self._output_of(journal)
        except Suspended:
            ending.suspend()
            return "waiting"
        except Short as short:
            ending.go_short(short)
            return "dropped" if short.drop else "stopped"
        except BaseException as error:
            if isinstance(error, LeaseLost | Postponed) or is_outage(error):
                raise
            fault = fault_of(refusal_behind(error) or error, "stage_error", "The stage")
            if not (fault.code in UNUSABLE and journal.invocation.expendable):
                raise ending.fail(fault.code, fault.message) from None
            ending.go_short(Short(fault.code, fault.message, drop=True))
            return "dropped"
        ending.complete(output)
        return "completed"

    def _output_of(self, journal: Journal) -> Any:
        invocation = journal.invocation
        if invocation.delay_seconds and not journal.is_rerun:
            raise Postponed(invocation.delay_seconds * random.uniform(1, 1.25))
        with Latch() as latch:
            if invocation.stage.is_async:
                run = AsyncRun(self._loop, latch, journal.abort)
                engine = Engine(journal, self._gateway, latch, run)
                returned = run.finish(invocation.call(engine))
            else:
                returned = invocation.call(Engine(journal, self._gateway, latch))
        return invocation.stage.stored(returned)

    def _release(self, lease: Lease, job: JobRow, seconds: float = 0) -> None:
        with self.runtime.change() as change:
            leases.release(change.db, lease, for_seconds=seconds)
            ledger.abandon_pending(change.db, job.id, "worker_stopped", lease.key)
            flow.carry_on(self.runtime, change, job)

    def _hand_back_after_outage(self, lease: Lease, job: JobRow, abort: Abort) -> None:
        """That is quicker than letting the lease run out, and is not held against the stage."""
        while not abort.requested.wait(0.5):
            with suppress(Unavailable):
                self._release(lease, job)
                return


def _is_suspect(lease: Lease) -> bool:
    return lease.lost_before >= _SUSPECT_AFTER
