"""Lets a process's concurrent stages share commits, and round trips with them.

While one commit is under way, the writes that arrive gather for the next. So a quiet process adds
no delay, and a busy one makes about as many commits a second, however many calls it has in flight.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from decimal import Decimal
from queue import SimpleQueue
from typing import Any, Literal, NamedTuple, get_args
from uuid import UUID

import psycopg
from sqlalchemy import Connection

from ponder.concurrency import Batcher
from ponder.store.postgres.notifications import Notifier, payload_for
from ponder.store.postgres.statements import Statement, as_json, driver_of

logger = logging.getLogger(__name__)

_Quiet = Literal["claim", "link", "chord", "member", "advance"]
"""The writes that add no event."""
Name = _Quiet | Literal["step", "foreseen_step", "call", "next_call", "outcome", "result"]
"""Each has its function in Postgres, such as `ponder.write_claim`."""
_QUIET = get_args(_Quiet)

_MOST_WRITES = 128
_BUSY_WRITES = 4
_GATHERING_SECONDS = 0.02
"""After a commit of so many writes, the next waits this long for more."""
_LONGEST_SHARED = 500_000
"""In characters. A longer write would hold up the others."""
_LONGEST_BATCH = 4_000_000
_LOST = "08"
"""The class of errors about the connection. A pooler gives one when it loses its own."""
_WRITE = Statement("SELECT made, result FROM ponder.write_all(%(writes)s, %(patient)s)")

_Connect = Callable[[], AbstractContextManager[Connection]]
_Outcome = tuple[bool, Any]
"""Whether a write was made, and if so its result."""
_NOT_MADE = (False, None)


class Write(NamedTuple):
    name: Name
    given: dict[str, Any]


@dataclass(frozen=True)
class _Queued:
    text: str
    outcome: SimpleQueue[_Outcome | Exception] = field(default_factory=SimpleQueue)
    """Only the first that is put counts."""


class Commits:
    def __init__(
        self, together: _Connect, apart: _Connect, notifier: Notifier, *, most_alone: int
    ) -> None:
        """`most_alone` keeps writes that wait for a lock from taking every connection."""
        self._together = together
        self._apart = apart
        self._notifier = notifier
        self._alone = threading.Semaphore(most_alone)
        self._batcher = Batcher("commits", self._commit_all)

    def write(self, job_id: UUID, *writes: Write, usd: Decimal | None = None) -> Any:
        """Make them in one commit, until one does not apply. Gives the last one's result, or None.

        They may reserve up to `usd`. Those that must wait long, or that fail, do so alone.
        """
        name, given = ("series", [w._asdict() for w in writes]) if writes[1:] else writes[0]
        text = as_json({"name": name, "job": job_id, "given": given, "usd": usd})
        result = self._make(_Queued(text))
        if any(each.name not in _QUIET for each in (writes[:-1] if result is None else writes)):
            self._notifier.tell([payload_for(job_id)], at_once=writes[-1].name == "result")
        return result

    def close(self) -> None:
        self._batcher.close()

    def _make(self, write: _Queued) -> Any:
        if len(write.text) <= _LONGEST_SHARED:
            self._batcher.handle_or_put(write)
            if isinstance(outcome := write.outcome.get(), Exception):
                raise outcome
            made, result = outcome
            if made:
                return result
        with self._alone, self._apart() as db:
            [(_, result)] = _WRITE.run(db, writes=f"[{write.text}]", patient=True)
        return result

    def _commit_all(self, writes: Sequence[_Queued]) -> None:
        try:
            for batch in _batches(writes):
                for write, outcome in zip(batch, self._commit(batch), strict=True):
                    write.outcome.put(outcome)
        except Exception as error:  # After an outage, the batches that are left would only wait.
            for write in writes:
                write.outcome.put(error)
        if len(writes) >= _BUSY_WRITES:
            time.sleep(_GATHERING_SECONDS)

    def _commit(self, batch: Sequence[_Queued]) -> Sequence[_Outcome]:
        writes = f"[{','.join(write.text for write in batch)}]"
        with self._together() as db:
            try:
                return _WRITE.run(db, writes=writes, patient=False).fetchall()
            except psycopg.Error as error:
                if (error.sqlstate or _LOST).startswith(_LOST) or driver_of(db).closed:
                    raise  # Nobody knows whether it was committed.
                name = type(error).__name__  # Its message may quote a job.
                logger.warning("A shared commit met %s, so each write goes alone.", name)
                return [_NOT_MADE] * len(batch)


def _batches(writes: Sequence[_Queued]) -> Iterator[Sequence[_Queued]]:
    batch: list[_Queued] = []
    length = 0
    for write in writes:
        if len(batch) == _MOST_WRITES or length + len(write.text) > _LONGEST_BATCH:
            yield batch
            batch, length = [], 0
        batch.append(write)
        length += len(write.text)
    yield batch
