"""Runs a batch until it ends or is told to stop, with no job left unaccounted for."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event

from ponder.errors import PonderError
from ponder_service.bulk.batch import progress
from ponder_service.bulk.batch.runner import BatchRunner

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def see_through(runner: BatchRunner, stop: Event) -> None:
    try:
        with progress.showing(runner.tally) as refresh:
            for _ in runner.work():
                if stop.is_set():
                    break
                refresh()
    finally:
        # If the servers have gone this fails too, and the first error is the one to show.
        with suppress(PonderError):
            runner.interrupt()


@contextmanager
def stop_requests() -> Iterator[Event]:
    """Hold the first signal back, lest it fall between submitting a job and noting its ID."""
    stop = Event()

    def handle(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()
        # The interrupted code may be in the middle of a buffered write.
        with suppress(OSError):
            os.write(2, b"\nStopping. Press Ctrl-C again to stop at once.\n")

    previous = {number: signal.signal(number, handle) for number in _SIGNALS}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
