"""Lets a chain's next stage stay on the worker that added it, which has its strategy in memory.

The stage is leased in the commit that adds it, and its task takes over the slot of the one before.
"""

import threading
import time
from typing import Protocol
from uuid import UUID

from ponder.store.work.jobs import Address
from ponder.store.work.leases import Claim


class Slots(Protocol):
    """A worker's, as the task that runs on the calling thread sees them."""

    def may_keep(self, job: Address, kind: str) -> bool:
        """Whether such a stage is this worker's to run, and keeps no other task waiting long."""

    def must_ask_server(self) -> bool:
        """Whether `may_keep` might have to ask a server."""

    def keep(self, job: Address, key: str, kind: str) -> None:
        """Start the stage's task in this slot. It may never run, but this must not raise."""


class Handover:
    def __init__(self, worker: str, slots: Slots) -> None:
        self._worker = worker
        self._slots = slots
        self._lock = threading.Lock()
        self._claims: dict[tuple[UUID, str], tuple[Claim, float]] = {}

    def worker_for(self, job: Address, kind: str) -> str | None:
        """Whom to lease the stage to. With None, it goes through the broker."""
        return self._worker if self._slots.may_keep(job, kind) else None

    def must_ask_server(self) -> bool:
        """Whether `worker_for` might have to ask a server."""
        return self._slots.must_ask_server()

    def give(self, claim: Claim, kind: str) -> None:
        with self._lock:
            self._claims[claim.job.id, claim.lease.key] = claim, time.monotonic()
        self._slots.keep(claim.job, claim.lease.key, kind)

    def take(self, job_id: UUID, key: str) -> Claim | None:
        with self._lock:
            found = self._claims.pop((job_id, key), None)
        return found[0] if found else None

    def take_unstarted(self, seconds: float) -> list[Claim]:
        """Those whose tasks have not begun in that time, as happens when the worker stops."""
        with self._lock:
            before = time.monotonic() - seconds
            late = [name for name, (_, given) in self._claims.items() if given <= before]
            return [self._claims.pop(name)[0] for name in late]
