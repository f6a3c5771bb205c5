"""Stops a stage's calls from another thread."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any, TypeVar
from uuid import UUID

from ponder.errors import Unavailable
from ponder.runtime.stage.signals import Postponed

T = TypeVar("T")


class Abort:
    """It reaches those that are in flight, and those yet to be sent."""

    def __init__(self) -> None:
        self.requested = threading.Event()
        self.calls: dict[UUID, Future[Any]] = {}
        """Those in flight, by their rows in the ledger."""
        self.effects: set[Future[Any]] = set()
        """The tools with side effects that are running, which nothing here stops."""

    def __call__(self) -> None:
        self.requested.set()
        for call in list(self.calls.values()):
            call.cancel()

    def check(self) -> None:
        if self.requested.is_set():
            raise Postponed

    def watch(self, call_id: UUID, call: Future[Any]) -> None:
        self.calls[call_id] = call
        call.add_done_callback(lambda _: self.calls.pop(call_id))
        if self.requested.is_set():
            call.cancel()

    def spare(self, effect: Future[Any]) -> None:
        self.effects.add(effect)
        effect.add_done_callback(self.effects.discard)

    def outlast_outage(self, write: Callable[[], object]) -> None:
        """Try again until Postgres is back, unless the stage is aborted first."""
        while True:
            try:
                write()
                return
            except Unavailable:
                if self.requested.is_set():
                    raise
                time.sleep(0.5)


def outcome_of(call: Future[T], seconds: float | None = None) -> T:
    try:
        return call.result(seconds)
    except CancelledError:
        raise Postponed from None
