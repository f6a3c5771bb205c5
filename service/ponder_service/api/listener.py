"""One Postgres listener for the process, which wakes whoever waits on a job's feed."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any
from uuid import UUID

import psycopg
from fastapi.concurrency import run_in_threadpool

from ponder.errors import Unavailable
from ponder.store.postgres import sessions
from ponder.store.postgres.database import Database
from ponder.store.postgres.notifications import CHANNEL, payload_for
from ponder.store.work import feed

logger = logging.getLogger(__name__)

_RECHECK_SECONDS = 5
"""A notification is only a hint. In case one is lost, a query looks at every watched feed."""
_POLL_SECONDS = 0.5
"""In place of that, where no notification can come."""


class Watch(asyncio.Event):
    def __init__(self, job_id: UUID) -> None:
        super().__init__()
        self.job_id = job_id
        self.last_event: int | None = None
        """As of the last recheck."""

    async def changed(self, *, within: float | None = None) -> None:
        """Return when the feed may have grown since the last return."""
        with suppress(TimeoutError):
            async with asyncio.timeout(within):
                await self.wait()
        self.clear()


class Listener:
    def __init__(self, database: Database, libpq_url: str) -> None:
        self._database = database
        self._url = libpq_url
        self._watches: defaultdict[str, set[Watch]] = defaultdict(set)

    @contextmanager
    def watch(self, job_id: UUID) -> Iterator[Watch]:
        """Enter this before reading the job, so that no change falls between the two."""
        key, watch = payload_for(job_id), Watch(job_id)
        self._watches[key].add(watch)
        try:
            yield watch
        finally:
            self._watches[key].remove(watch)
            if not self._watches[key]:
                del self._watches[key]

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        chores = (self._listen(), self._recheck_every(_RECHECK_SECONDS))
        tasks = [asyncio.create_task(chore) for chore in chores]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _listen(self) -> None:
        while True:
            try:
                connecting = psycopg.AsyncConnection.connect(self._url, autocommit=True)
                async with await connecting as connection:
                    if await _is_pooled(connection):
                        break
                    await connection.execute(sessions.for_session(connection))
                    await connection.execute(f"LISTEN {CHANNEL}")
                    await self._recheck()  # for whatever came while we were away
                    async for notification in connection.notifies():
                        self._wake(notification.payload)
            except psycopg.Error as error:
                logger.warning("The listener will reconnect: %s", type(error).__name__)
                await asyncio.sleep(1)
        logger.info("Streams will poll, as a pooler passes on no notification.")
        await self._recheck_every(_POLL_SECONDS)

    async def _recheck_every(self, seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            await self._recheck()

    async def _recheck(self) -> None:
        if not (watches := [watch for each in self._watches.values() for watch in each]):
            return
        try:
            last = await run_in_threadpool(self._last_events, {each.job_id for each in watches})
        except Unavailable:
            return
        except Exception:  # Without this loop, a lost notification would hang its stream.
            logger.exception("Looking at the feeds raised.")
            return
        for watch in watches:
            if watch.last_event != last[watch.job_id]:
                watch.last_event = last[watch.job_id]
                watch.set()

    def _last_events(self, job_ids: set[UUID]) -> dict[UUID, int]:
        with self._database.statements() as db:
            return feed.last_events(db, job_ids)

    def _wake(self, key: str) -> None:
        for watch in self._watches.get(key, ()):
            watch.set()


async def _is_pooled(connection: psycopg.AsyncConnection[Any]) -> bool:
    cursor = await connection.execute(sessions.BACKEND_PID)
    return await cursor.fetchone() != (connection.info.backend_pid,)
