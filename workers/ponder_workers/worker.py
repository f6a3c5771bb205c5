"""A Celery worker with its heartbeat and its upkeep, on threads of the calling process."""

import gc
import logging
import secrets
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from typing import Any

from celery.worker import state

from ponder.errors import Unavailable
from ponder.models.library import litellm
from ponder.runtime.context import Runtime
from ponder.runtime.roster import offers_of, private_queue
from ponder.runtime.stage.runner import StageRunner
from ponder.store.deployment.workers import WorkerRow
from ponder_workers.app import ReportingPool
from ponder_workers.canvas import Canvas
from ponder_workers.periodic import every, housekeeping
from ponder_workers.slots import CelerySlots
from ponder_workers.tasks import parking_unknown_stages, register_tasks

logger = logging.getLogger(__name__)

_START_SECONDS = 60
_STOP_SECONDS = 10
_SWITCH_SECONDS = 0.001
"""After each read or write, the heartbeat waits this long for every stage that is computing.
At Python's usual 5 ms, one beat beside 16 such stages takes seconds. Switching this often all the
time would waste CPU."""
_YOUNG_OBJECTS = 2000
"""Python's own threshold from 3.13. At its older 700, calls in flight keep starting collections."""


class Worker:
    """Celery keeps a worker's state in globals, so a process may run one at a time."""

    def __init__(
        self, runtime: Runtime, canvas: Canvas, *, queues: Sequence[str], concurrency: int
    ) -> None:
        """With no `queues` the worker is private: it runs only the jobs assigned to its name."""
        self.name = f"ponder-{secrets.token_hex(4)}@{socket.gethostname()}"
        self._app = app = canvas.app
        _load_for_good()
        gc.set_threshold(_YOUNG_OBJECTS)
        row = WorkerRow(queues, offers_of(runtime.config, runtime.toolbox), self.name, concurrency)
        served = [*queues, str(row.pool_queue)] if queues else [private_queue(self.name)]
        self._slots = CelerySlots(canvas, served, concurrency)
        self._runner = StageRunner(runtime, row, self._slots)
        self._ready = threading.Event()
        register_tasks(app, self._runner, self._slots)
        app.set_default()
        self._celery: Any = app.WorkController(
            hostname=self.name,
            pool_cls=ReportingPool,
            concurrency=concurrency,
            queues=served,
            without_mingle=True,
            without_gossip=True,
            ready_callback=self._note_ready,
        )
        self._thread = threading.Thread(target=self._celery.start, name="celery", daemon=True)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    @contextmanager
    def running(self) -> Iterator["Worker"]:
        """Work until the block ends, then hand back whatever stages are unfinished."""
        runner = self._runner
        with ExitStack() as stack:
            runner.beat()
            stack.callback(self._retire)
            beat_seconds = min(1, runner.runtime.lease_seconds / 5)
            stack.enter_context(every(beat_seconds, self._beat, name="heartbeat"))
            unstarted = partial(runner.keeper.release_unstarted, beat_seconds)
            stack.enter_context(every(beat_seconds, unstarted, name="release of stages"))
            stack.enter_context(parking_unknown_stages(runner))
            state.should_stop = None
            self._thread.start()
            stack.callback(self._stop)
            if not self._ready.wait(_START_SECONDS):
                raise Unavailable("redis_unreachable", "The worker could not connect to Redis.")
            stack.enter_context(every(beat_seconds, self._slots.review_credit, name="credit"))
            stack.enter_context(housekeeping(runner.runtime))
            yield self

    def drain(self, seconds: float) -> None:
        """Take no more stages, and give those in hand this long to finish."""
        state.should_stop = 0  # type: ignore[assignment]
        if hub := self._celery.hub:
            hub.call_soon(lambda: None)  # wakes Celery's loop to see the flag
        self._thread.join(seconds)

    def _note_ready(self, consumer: Any) -> None:
        self._slots.attach(consumer)
        self._ready.set()

    def _beat(self) -> None:
        usual = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            self._runner.beat()
        finally:
            sys.setswitchinterval(usual)

    def _stop(self) -> None:
        keeper = self._runner.keeper
        keeper.hand_back()
        self.drain(_STOP_SECONDS)
        # An effect that is cut short needs a person's decision, and its own time limit ends this.
        if effects := keeper.effects_in_flight:
            logger.warning("Waiting for tools with side effects to finish: %d.", effects)
            while self.alive and keeper.effects_in_flight:
                self.drain(0.5)
            self.drain(_STOP_SECONDS)

    def _retire(self) -> None:
        # Its row expires by itself, and a queue left in an unreachable Redis harms nothing.
        with suppress(Exception):
            self._runner.retire()
            if not self._runner.worker.queues:
                with self._app.connection_for_write() as connection:
                    queue = self._app.amqp.queues[private_queue(self.name)](connection.channel())
                    queue.declare()  # Kombu deletes only what its own connection has declared.
                    queue.delete()


@cache
def _load_for_good() -> None:
    """Import LiteLLM out of the garbage collector's sight.

    Its objects live as long as the process, and scanning them for cycles costs seconds: during
    the import, at each full collection, and at exit.
    """
    collecting = gc.isenabled()
    gc.disable()
    try:
        litellm()
        gc.freeze()
    finally:
        if collecting:
            gc.enable()
