"""One Postgres listener for the process, which wakes whoever waits on a job's feed."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from uuid import UUID

import psycopg

from ponder.store.database import Database
from ponder.store.feed import CHANNEL, signal_for

logger = logging.getLogger(__name__)

_RECHECK_SECONDS = 5
"""A notification is only a hint. Where none gets through, a waiter looks this often."""


class Watch(asyncio.Event):
    async def changed(self, *, within: float = _RECHECK_SECONDS) -> None:
        """Return when the feed may have grown since the last return."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.wait(), min(within, _RECHECK_SECONDS))
        self.clear()


class Listener:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._watches: defaultdict[str, set[Watch]] = defaultdict(set)

    @contextmanager
    def watch(self, job_id: UUID) -> Iterator[Watch]:
        """Enter this before reading the job, so that no change falls between the two."""
        key, watch = signal_for(job_id), Watch()
        self._watches[key].add(watch)
        try:
            yield watch
        finally:
            self._watches[key].remove(watch)
            if not self._watches[key]:
                del self._watches[key]

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        task = asyncio.create_task(self._listen())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _listen(self) -> None:
        while True:
            try:
                connecting = psycopg.AsyncConnection.connect(
                    self._database.libpq_url, autocommit=True
                )
                async with await connecting as connection:
                    await connection.execute(f"LISTEN {CHANNEL}")
                    for key in self._watches:  # They missed whatever came while we were away.
                        self._wake(key)
                    async for notification in connection.notifies():
                        self._wake(notification.payload)
            except psycopg.Error as error:
                logger.warning("The listener will reconnect: %s", type(error).__name__)
                await asyncio.sleep(1)

    def _wake(self, key: str) -> None:
        for watch in self._watches.get(key, ()):
            watch.set()
