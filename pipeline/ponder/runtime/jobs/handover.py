"""Lets a chain's next link stay on the worker that added it, which has its strategy in memory.

Its stages are leased in the commit that adds them. The first one's task takes over the slot of the
one before, and those of a chord's other members borrow slots.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol
from uuid import UUID

from ponder.reasoning.stage import STAGES
from ponder.runtime.context import Delivery
from ponder.store.work.jobs import JobRow
from ponder.store.work.leases import Claim

_WIDEST_CHORD = 8


class Slots(Protocol):
    """A worker's, as the task that runs on the calling thread sees them."""

    def room_for(self, tasks: Delivery) -> AbstractContextManager[bool]:
        """Whether they are this worker's to run, and keep no other task waiting long.

        Until the block ends, nothing else takes the slots that they need.
        """

    def must_ask_server(self) -> bool:
        """Whether `room_for` might have to."""

    def keep(self, tasks: Delivery) -> None:
        """Start them on this worker. They may never run, but this must not raise."""


class Handover:
    def __init__(self, worker: str, slots: Slots) -> None:
        self._worker = worker
        self._slots = slots
        self._lock = threading.Lock()
        self._claims: dict[tuple[UUID, str], tuple[Claim, float]] = {}

    @contextmanager
    def worker_for(self, job: JobRow, tasks: Delivery) -> Iterator[str | None]:
        """Whom to lease the stages to, in this block. With None, they go through the broker."""
        if tasks.chord and not _only_waits(job, tasks):
            yield None
            return
        with self._slots.room_for(tasks) as fits:
            yield self._worker if fits else None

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

    def give_up_unstarted(self, seconds: float, release: Callable[[Claim], None]) -> None:
        """Release those whose tasks have not begun in that time, for want of a thread or at a stop.

        If that raises, the rest stay for the next try.
        """
        before = time.monotonic() - seconds
        with self._lock:
            late = [name for name, (_, given) in self._claims.items() if given <= before]
        for name in late:
            if claim := self.take(*name):
                try:
                    release(claim)
                except Exception:
                    with self._lock:
                        self._claims.setdefault(name, (claim, before))
                    raise


def _only_waits(job: JobRow, chord: Delivery) -> bool:
    """Whether it is a few calls to models, which gain nothing from other workers' cores."""
    members = [STAGES[kind] for kind in chord.kinds.values()]
    are_own = all(each.is_built_in and not each.calls_back for each in members)
    return are_own and len(members) <= _WIDEST_CHORD and not (job.task.tools or job.strategy.tools)
