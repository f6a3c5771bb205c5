"""Keeps one worker's leases: takes them, renews those in use, and gives back the rest."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from uuid import UUID

from ponder.runtime.context import Runtime
from ponder.runtime.jobs import flow
from ponder.runtime.jobs.advance import Advancer
from ponder.runtime.jobs.handover import Handover
from ponder.runtime.stage.abort import Abort
from ponder.store.costs import ledger
from ponder.store.deployment import workers
from ponder.store.deployment.workers import WorkerRow
from ponder.store.postgres.database import Database
from ponder.store.work import leases
from ponder.store.work.jobs import JobRow
from ponder.store.work.leases import Claim, Lease, LeaseLost

MAX_STAGE_SECONDS = 4 * 3600
"""A thread cannot be killed, so past this a hung stage's lease is simply left to run out."""

_SUSPECT_AFTER = 2
"""A stage that has lost this many workers may be what kills them. A worker runs only one such at
a time, so that those which were merely beside it can finish."""


@dataclass
class Use:
    """Of a lease, by a stage that has begun."""

    crowded: bool
    """Whether it is a suspect that found another on this worker."""
    abort: Abort = field(default_factory=Abort)
    deadline: float = field(default_factory=lambda: time.monotonic() + MAX_STAGE_SECONDS)


class LeaseKeeper:
    def __init__(
        self, runtime: Runtime, worker: WorkerRow, handover: Handover, advancer: Advancer
    ) -> None:
        self._runtime = runtime
        self._worker = worker
        self._handover = handover
        self._advancer = advancer
        # The heartbeat never queues for a connection behind the stages that depend on it.
        self._beats = Database(runtime.database.url, connections=1)
        self._lock = threading.Lock()
        self._in_use: dict[Lease, Use] = {}
        self._stopping = False

    def claim(self, job_id: UUID, key: str) -> Claim | None:
        """None if the stage is not this worker's to run."""
        commits, seconds = self._runtime.database.commits, self._runtime.lease_seconds
        return self._handover.take(job_id, key) or leases.claim(
            commits, job_id, key, worker=self._worker.name, seconds=seconds
        )

    @contextmanager
    def keeping(self, lease: Lease) -> Iterator[Use]:
        with self._lock:
            running = (each for each, use in self._in_use.items() if not use.crowded)
            crowded = _is_suspect(lease) and any(map(_is_suspect, running))
            use = self._in_use[lease] = Use(crowded)
            if self._stopping:
                use.abort()
        try:
            yield use
        finally:
            with self._lock:
                del self._in_use[lease]

    def beat(self) -> None:
        """Renew the leases, and hang up the calls that the ledger says were aborted."""
        seconds = self._runtime.lease_seconds
        with self._lock:
            now = time.monotonic()
            in_use = {lease: use for lease, use in self._in_use.items() if now < use.deadline}
        # Beside busy stages a beat is slow, and to give it up early would lose every lease.
        with self._beats.transaction(seconds=seconds / 2) as db:
            workers.announce(db, self._worker, for_seconds=seconds)
            self._advancer.renew(db)
            if not in_use:
                return
            leases.renew(db, in_use, seconds=seconds)
            aborts = [use.abort for use in in_use.values()]
            calls = {call_id: abort for abort in aborts for call_id in list(abort.calls)}
            aborted = ledger.aborted_by_others(db, calls)
        for call_id in aborted:
            calls[call_id]()

    def release(self, lease: Lease, job: JobRow, seconds: float = 0) -> None:
        """Return a stage to the queue, after that long."""
        with self._runtime.change() as change:
            leases.release(change.db, lease, for_seconds=seconds)
            ledger.abandon_pending(change.db, job.id, "worker_stopped", lease.key)
            flow.carry_on(self._runtime, change, job)

    def release_unstarted(self, seconds: float) -> None:
        """Give back the stages that were handed over that long ago, and have not begun."""
        self._handover.give_up_unstarted(seconds, self._release_if_held)

    def hand_back(self) -> None:
        """Abort every call, now and from now on, so that its stage returns to the queue."""
        with self._lock:
            self._stopping = True
            for use in self._in_use.values():
                use.abort()

    @property
    def effects_in_flight(self) -> int:
        with self._lock:
            return sum(len(use.abort.effects) for use in self._in_use.values())

    def retire(self) -> None:
        try:
            self.release_unstarted(0)
            self._runtime.meter.save(self._beats)
            with self._beats.transaction() as db:
                workers.retire(db, self._worker.name)
        finally:
            self._beats.close()

    def _release_if_held(self, claim: Claim) -> None:
        with suppress(LeaseLost):
            self.release(*claim)


def _is_suspect(lease: Lease) -> bool:
    return lease.lost_before >= _SUSPECT_AFTER
