"""What Flower is told of workers and tasks: nothing secret, and nothing that a user wrote."""

import logging
import re
import threading
import time
from contextlib import suppress
from typing import Any

from celery import states
from flower.events import Events
from flower.inspector import Inspector

from ponder_workers.canvas import REPORTER

logger = logging.getLogger(__name__)

LOST = "LOST"
SILENT_SECONDS = 120
"""A draining worker sends no heartbeat, so this outlasts the usual drain."""

_STAGE_FAILED = re.compile(r"StageFailed\('([\w.-]+)'")


class Feed(Events):  # type: ignore[misc]
    """Flower's own reader cannot be stopped, and after an outage backs off without limit."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, enable_events=False, **options)
        self._stopping = threading.Event()

    def run(self) -> None:
        failing = False
        while not self._stopping.is_set():
            try:
                with self.capp.connection_for_read() as connection:
                    receiver = self.capp.events.Receiver(connection, handlers={"*": self.on_event})
                    with receiver.consumer_context(wakeup=True) as (reading, _, _):
                        failing = False
                        while not self._stopping.is_set():
                            with suppress(TimeoutError):
                                reading.drain_events(timeout=0.5)
            except Exception as error:  # Kombu and redis-py each raise types of their own.
                if not failing:
                    logger.warning("Flower will keep trying to reach Redis: %s", error)
                failing = True
                self._stopping.wait(1)

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def on_event(self, event: dict[str, Any]) -> None:
        event.pop("traceback", None)
        if exception := event.get("exception"):
            # A stage's error code, or else only the class: a message may quote a row.
            failed = _STAGE_FAILED.match(exception)
            event["exception"] = failed[1] if failed else re.split(r"\W", exception)[0]
        super().on_event(event)
        if event.get("hostname") == REPORTER:  # Flower takes any sender for a worker.
            self.io_loop.add_callback(self.state.workers.pop, REPORTER, None)

    def mark_lost_tasks(self) -> None:
        """A dead worker reports no end. If it does report one later, that replaces this."""
        for task in list(self.state.tasks.values()):
            if task.state in (states.RECEIVED, states.STARTED) and _is_gone(task.worker):
                task.state = LOST
                self.state.search_engine.upsert(task)


class DiscreetInspector(Inspector):  # type: ignore[misc]
    """A worker's configuration holds Redis's URL, and its TLS options may hold a passphrase."""

    inspect_methods = tuple(method for method in Inspector.inspect_methods if method != "conf")

    def _on_update(self, workername: str, method: str, response: Any) -> None:
        if method == "stats":
            response.get("broker", {}).pop("ssl", None)
        super()._on_update(workername, method, response)


def _is_gone(worker: Any) -> bool:
    last_heard = max([*worker.heartbeats, getattr(worker, "timestamp", 0)])
    return not worker.alive and time.time() - last_heard >= SILENT_SECONDS
