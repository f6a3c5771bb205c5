"""`ponder batch`, from the rows to the exit code."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import Any

from ponder.errors import PonderError
from ponder_service.backend import connect
from ponder_service.bulk.batch import progress
from ponder_service.bulk.batch.items import make_items, unapplied_settings
from ponder_service.bulk.batch.runner import BatchRunner
from ponder_service.bulk.batch.tally import BatchTally
from ponder_service.bulk.files import results
from ponder_service.bulk.files.rows import Table
from ponder_service.cli.app import INTERRUPTED
from ponder_service.terminal import print_json, say

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run(
    table: Table, flags: dict[str, Any], *, output: Path | None, concurrency: int, as_json: bool
) -> int:
    path = results.choose_path(table, output)
    with connect() as backend:
        runner = BatchRunner(
            backend, make_items(table, flags, backend.pin), concurrency=concurrency
        )
        for note in table.notes + unapplied_settings(table):
            say(note, "yellow")
        with stop_requests() as stop:
            try:
                see_through(runner, stop)
            finally:
                # A run that got nowhere has nothing to put in place of earlier results.
                if runner.tally.statuses["not_started"] < len(table.rows):
                    _report(table, runner.tally, path, as_json)
    if runner.tally.all_completed:
        return 0
    return INTERRUPTED if stop.is_set() else 1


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


def _report(table: Table, tally: BatchTally, path: Path, as_json: bool) -> None:
    progress.summarize(table.rows, tally)
    results.write(path, table, tally.outcomes)
    say(f"The results are in {path}.")
    progress.advise(tally)
    if as_json:
        print_json(
            {
                "output": str(path),
                "rows": len(table.rows),
                "statuses": +tally.statuses,
                "cost_usd": None if tally.unpriced else float(tally.cost_usd),
                "earlier_cost_usd": float(tally.earlier_cost_usd),
                "results": list(results.records(table, tally.outcomes)),
            }
        )
