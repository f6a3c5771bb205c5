"""Starts a task on this worker with no trip through Redis, in the slot of the task that asks.

It goes through Celery's consumer as a message would, so it has its own events and signals. A slot
is a message that is not yet acknowledged, so the last task of the run acknowledges the first's.
A chord's other members borrow slots.
"""

import json
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import redis
from celery import current_task
from celery.worker import state
from kombu import Message

from ponder.ids import quick_uuid
from ponder.runtime.context import Delivery
from ponder_workers.canvas import Canvas, Chord, task_name
from ponder_workers.loans import Loans

logger = logging.getLogger(__name__)

_LOOKED_SECONDS = 0.05
"""For how long a look at the queues stands."""
_TURN_SECONDS = 0.5
"""For how long a slot may be passed on although other tasks wait for it."""
_SINCE = "slot_since"


class CelerySlots:
    def __init__(self, canvas: Canvas, queues: Sequence[str], concurrency: int) -> None:
        self._consumer: Any = None
        self._canvas = canvas
        self._queues = queues
        self._loans = Loans(concurrency)
        self._looking = threading.Lock()
        self._looked_at = 0.0
        self._were_empty = False

    def attach(self, consumer: Any) -> None:
        """Celery's, once it is ready."""
        self._consumer = self._loans.consumer = consumer

    def review_credit(self) -> None:
        """Call this often: credit lapses while no task ends."""
        self._loans.limit_consumer()

    @contextmanager
    def room_for(self, tasks: Delivery) -> Iterator[bool]:
        kinds = set(tasks.kinds.values())
        if not all(self.may_start(self._canvas.queue_for(tasks.job, kind)) for kind in kinds):
            yield False
            return
        with self._loans.promising(len(tasks.kinds) - 1) as fits:
            yield fits

    def must_ask_server(self) -> bool:
        request = _current_request()
        is_contested = request is not None and self._loans.free <= 0 and not _has_turn(request)
        return is_contested or self._canvas.roster.is_stale

    def keep(self, tasks: Delivery) -> None:
        chord = self._canvas.open_chord(tasks.job, len(tasks.kinds)) if tasks.chord else None
        for key, kind in tasks.kinds.items():
            self.start(kind, (str(tasks.job.id), key), chord)

    def may_start(self, queue: str | None) -> bool:
        """Whether a task that belongs on that queue may have the slot."""
        request, is_draining = _current_request(), state.should_stop is not None
        if is_draining or request is None or request.acknowledged or queue not in self._queues:
            return False
        # A slot that is free would have taken whatever was in the queues.
        if (free := self._loans.free) > 0:
            return True
        return free + self._loans.credit >= 0 and (_has_turn(request) or self._queues_are_empty())

    def start(self, kind: str, arguments: Sequence[str], chord: Chord | None = None) -> None:
        """In this task's slot, or in a borrowed one once that is passed on.

        The first of the `arguments` is the request ID.
        """
        if (request := _current_request()) is None:  # Celery has reconnected, and forgotten it.
            return
        name, job_id, queue = task_name(kind), arguments[0], self._canvas.config.queue_of(kind)
        headers: dict[str, Any] = {
            "id": str(quick_uuid()),
            "task": name,
            "argsrepr": repr(tuple(arguments)),
            "kwargsrepr": "{}",
            "root_id": job_id,
            "parent_id": request.id,
            "group": chord and chord.group_id,
            _SINCE: _held_since(request),
        }
        message = Message(
            json.dumps([arguments, {}, chord and {"chord": chord.body}]),
            content_type="application/json",
            content_encoding="utf-8",
            headers=headers,
            delivery_info=request.delivery_info | {"routing_key": queue},
        )
        if request.acknowledged:
            self._loans.lend()
            ack = reject = self._loans.take_back
        else:
            self._loans.note_handover()
            ack, reject = request.on_ack, request.on_reject
        try:
            self._consumer.strategies[name](message, None, ack, reject, ())
        except Exception as error:  # The pool raises once it has begun to stop.
            logger.warning("Task %s of job %s is left to upkeep: %s", name, job_id, error)
        else:
            request.acknowledged = True
            state.reserved_requests.discard(request)

    def _queues_are_empty(self) -> bool:
        """One thread looks, and the others go by the last look."""
        is_old = time.monotonic() > self._looked_at + _LOOKED_SECONDS
        if is_old and self._looking.acquire(blocking=False):
            try:
                with suppress(redis.RedisError):
                    backend: Any = self._canvas.app.backend
                    self._were_empty = not backend.client.exists(*self._queues)
                self._looked_at = time.monotonic()
            finally:
                self._looking.release()
        return self._were_empty


def _has_turn(request: Any) -> bool:
    return time.time() < _held_since(request) + _TURN_SECONDS


def _held_since(request: Any) -> float:
    since: float = request.request_dict.get(_SINCE, request.time_start)
    return since


def _current_request() -> Any:
    return state.requests.get(str(current_task.request.id)) if current_task else None
