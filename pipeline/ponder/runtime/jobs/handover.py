"""Lets a chain's next link stay on the worker that added it, which has its strategy in memory.

Its stages are leased in the commit that adds them. The first one's task takes over the slot of the
one before, and those of a chord's other members take free slots.
"""

import threading
import time
from collections.abc import Iterable
from typing import Protocol
from uuid import UUID

from ponder.reasoning.stage import STAGES
from ponder.runtime.context import Delivery
from ponder.store.work.leases import Claim

_WIDEST_CHORD = 8


class Slots(Protocol):
    """A worker's, as the task that runs on the calling thread sees them."""

    def may_keep(self, tasks: Delivery) -> bool:
        """Whether they are this worker's to run, and keep no other task waiting long."""

    def must_ask_server(self) -> bool:
        """Whether `may_keep` might have to."""

    def keep(self, tasks: Delivery) -> None:
        """Start them on this worker. They may never run, but this must not raise."""


class Handover:
    def __init__(self, worker: str, slots: Slots) -> None:
        self._worker = worker
        self._slots = slots
        self._lock = threading.Lock()
        self._claims: dict[tuple[UUID, str], tuple[Claim, float]] = {}

    def worker_for(self, tasks: Delivery) -> str | None:
        """Whom to lease the stages to. With None, they go through the broker."""
        return self._worker if not _spreads(tasks) and self._slots.may_keep(tasks) else None

    def must_ask_server(self) -> bool:
        """Whether `worker_for` might have to."""
        return self._slots.must_ask_server()

    def give(self, tasks: Delivery, claims: Iterable[Claim]) -> None:
        with self._lock:
            for claim in claims:
                self._claims[claim.job.id, claim.lease.key] = claim, time.monotonic()
        self._slots.keep(tasks)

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


def _spreads(tasks: Delivery) -> bool:
    """Whether other workers' cores may help. A few of Ponder's own stages mostly just wait."""
    are_own = all(STAGES[kind].is_built_in for kind in tasks.kinds.values())
    return tasks.chord and not (are_own and len(tasks.kinds) <= _WIDEST_CHORD)
