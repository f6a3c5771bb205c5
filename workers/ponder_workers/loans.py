"""Counts a worker's slots, some of which are lent to tasks that no message stands for.

The consumer takes a message for each slot that it thinks is free. So a loan lowers its prefetch
count, and is made before the commit that leases the stages which need it.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery.worker import state


class Loans:
    def __init__(self, concurrency: int) -> None:
        self.consumer: Any = None
        """Celery's, once it is ready."""
        self._concurrency = concurrency
        self._lock = threading.Lock()
        self._promised = 0
        self._lent = 0

    @property
    def free(self) -> int:
        return self._concurrency - len(state.reserved_requests) - self._promised

    @contextmanager
    def promising(self, slots: int) -> Iterator[bool]:
        """Keep so many free slots from other tasks until the block ends, if there are enough."""
        with self._lock:
            # One more stays free, for the message that the consumer has already asked Redis for.
            promised = slots if slots < self.free else 0
            self._promised += promised
        if not promised:
            yield not slots
            return
        try:
            self._limit_consumer()
            yield True
        finally:
            with self._lock:
                self._promised -= promised
            self._limit_consumer()

    def lend(self) -> None:
        """One of the slots that are promised, to a task that is about to start."""
        with self._lock:
            self._lent += 1

    def take_back(self, *_: object) -> None:
        """In place of acknowledging or rejecting that task's message."""
        with self._lock:
            self._lent -= 1
        self._limit_consumer()

    def _limit_consumer(self) -> None:
        with self._lock:
            qos = self.consumer.qos
            before, qos.value = qos.value, max(self._concurrency - self._promised - self._lent, 1)
            has_more = qos.value > before
        if has_more:
            self.consumer.call_soon(lambda: None)  # wakes its loop, to take a message
