"""Tells listeners that jobs' feeds have grown, after the commits and many at a time.

A transaction that notifies keeps all others that do so waiting until it is on disk. One that only
notifies has nothing to flush. Each is a hint, and listeners make up for one that is lost.
"""

import hashlib
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from uuid import UUID

import psycopg
from psycopg.errors import Diagnostic
from sqlalchemy import Connection

from ponder.concurrency import Batcher
from ponder.errors import PonderError
from ponder.store.postgres.statements import Statement

CHANNEL = "ponder_events"

_STATE = "PN001"
"""Of the notices in which `ponder.add_event` gives its payloads."""
_LINGER_SECONDS = 0.03
_PERIOD_SECONDS = 0.05
_BURST = 10
"""So many sendings may follow each other at once. Beyond that, there is one in each period."""
_NOTIFY = Statement(f"SELECT pg_notify('{CHANNEL}', each) FROM unnest(%(payloads)s::text[]) each")


def payload_for(job_id: UUID) -> str:
    """The payload of a job's notifications, as `ponder.add_event` makes it."""
    return hashlib.sha256(job_id.bytes).hexdigest()[:16]


def gathered_on(connection: psycopg.Connection[object]) -> set[str]:
    """A set to which the connection adds the payload of each event that it writes."""
    gathered: set[str] = set()

    def hear(notice: Diagnostic) -> None:
        if notice.sqlstate == _STATE and notice.message_primary:
            gathered.add(notice.message_primary)

    connection.add_notice_handler(hear)
    return gathered


class Notifier(Batcher[str]):
    def __init__(self, connect: Callable[[], AbstractContextManager[Connection]]) -> None:
        super().__init__("notifications", self._send)
        self._connect = connect
        self._urgent = threading.Event()
        self._next_at = 0.0

    def tell(self, payloads: Iterable[str], *, at_once: bool) -> None:
        """Steps come in bursts and can wait for each other. A change of status should not wait."""
        self.put(*payloads)
        if at_once:
            self._urgent.set()

    def _send(self, payloads: Sequence[str]) -> None:
        self._urgent.wait(_LINGER_SECONDS)
        self._urgent.clear()
        with suppress(PonderError, psycopg.Error), self._connect() as db:
            _NOTIFY.run(db, payloads=list({*payloads, *self._take_more()}))
        now = time.monotonic()
        self._next_at = max(self._next_at, now - _BURST * _PERIOD_SECONDS) + _PERIOD_SECONDS
        time.sleep(max(self._next_at - now, 0))
