"""Counts a worker's slots, some of which are lent to tasks that no message stands for.

The consumer takes a message for each slot that it thinks is free. So a loan lowers its prefetch
count, and is made before the commit that leases the stages which need it.

A worker whose slots change hands often may lend some on credit, which the consumer is not told of.
Its tasks then wait briefly for a thread, and that takes far less CPU than crossing Redis.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery.worker import state

_WAIT_SECONDS = 0.25
"""For about how long, at most, credit makes a task wait for a thread."""
_PACE_SECONDS = 1
"""Over how long the handovers are counted, so that one burst earns little credit."""


class Loans:
    def __init__(self, concurrency: int) -> None:
        self.consumer: Any = None
        """Celery's, once it is ready."""
        self._concurrency = concurrency
        self._lock = threading.RLock()
        self._promised = 0
        self._lent = 0
        self._handovers: deque[float] = deque()

    @property
    def free(self) -> int:
        """Under zero while tasks wait for a thread."""
        return self._concurrency - len(state.reserved_requests) - self._promised

    @property
    def credit(self) -> int:
        """How many tasks may wait for a thread: one round at most, in case the stages turn slow."""
        with self._lock:
            earned = int(len(self._recent_handovers()) * _WAIT_SECONDS / _PACE_SECONDS)
        return min(earned, self._concurrency)

    def note_handover(self) -> None:
        """A task has passed its slot on, and its thread will go to whichever has waited longest."""
        with self._lock:
            self._recent_handovers().append(time.monotonic())

    @contextmanager
    def promising(self, slots: int) -> Iterator[bool]:
        """Keep so many slots from other tasks until the block ends, if there are enough."""
        with self._lock:
            # One more stays free, for the message that the consumer has already asked Redis for.
            promised = slots if slots < self.free + self.credit else 0
            self._promised += promised
        if not promised:
            yield not slots
            return
        try:
            self.limit_consumer()
            yield True
        finally:
            with self._lock:
                self._promised -= promised
            self.limit_consumer()

    def lend(self) -> None:
        """One of the slots that are promised, to a task that is about to start."""
        with self._lock:
            self._lent += 1

    def take_back(self, *_: object) -> None:
        """In place of acknowledging or rejecting that task's message."""
        with self._lock:
            self._lent -= 1
        self.limit_consumer()

    def limit_consumer(self) -> None:
        """To the slots that are neither lent nor promised, other than on credit."""
        with self._lock:
            qos, taken = self.consumer.qos, max(self._promised + self._lent - self.credit, 0)
            before, qos.value = qos.value, max(self._concurrency - taken, 1)
            has_more = qos.value > before
        if has_more:
            self.consumer.call_soon(lambda: None)  # wakes its loop, to take a message

    def _recent_handovers(self) -> deque[float]:
        since = time.monotonic() - _PACE_SECONDS
        while self._handovers and self._handovers[0] < since:
            self._handovers.popleft()
        return self._handovers
