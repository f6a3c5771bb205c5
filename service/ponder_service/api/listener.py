"""One Postgres listener for the process, which wakes whoever waits on a job's feed."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any
from uuid import UUID

import psycopg

from ponder.store.feed import CHANNEL, signal_for

logger = logging.getLogger(__name__)

_RECHECK_SECONDS = 5
"""A notification is only a hint. Where none gets through, a waiter looks this often."""
_POLL_SECONDS = 0.5


class Watch(asyncio.Event):
    async def changed(self, *, within: float = _RECHECK_SECONDS) -> None:
        """Return when the feed may have grown since the last return."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.wait(), min(within, _RECHECK_SECONDS))
        self.clear()


class Listener:
    def __init__(self, libpq_url: str) -> None:
        self._url = libpq_url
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
                connecting = psycopg.AsyncConnection.connect(self._url, autocommit=True)
                async with await connecting as connection:
                    if await _is_pooled(connection):
                        break
                    await connection.execute(f"LISTEN {CHANNEL}")
                    self._wake_all()  # They missed whatever came while we were away.
                    async for notification in connection.notifies():
                        self._wake(notification.payload)
            except psycopg.Error as error:
                logger.warning("The listener will reconnect: %s", type(error).__name__)
                await asyncio.sleep(1)
        logger.info("Streams will poll, as a pooler passes on no notification.")
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            self._wake_all()

    def _wake_all(self) -> None:
        for key in self._watches:
            self._wake(key)

    def _wake(self, key: str) -> None:
        for watch in self._watches.get(key, ()):
            watch.set()


async def _is_pooled(connection: psycopg.AsyncConnection[Any]) -> bool:
    """A pooler makes up the process ID that it greets a client with."""
    cursor = await connection.execute("SELECT pg_backend_pid()")
    return await cursor.fetchone() != (connection.info.backend_pid,)
