"""The API that the agent talks to: the one at `PONDER_URL`, or else one in this process."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager

from ponder.client import AsyncClient
from ponder.settings import Settings

OwnApi = Callable[[Settings], AbstractContextManager[tuple[str, str]]]
"""Starts an API in this process, and gives its address and a key."""

_STOP_SECONDS = 30


class Endpoint:
    def __init__(self, settings: Settings, own_api: OwnApi) -> None:
        self._settings = settings
        self._own_api = own_api
        self._client = AsyncClient(settings.url, settings.api_key) if settings.url else None
        self._thread: threading.Thread | None = None
        self._address: Future[tuple[str, str]] = Future()
        self._stop = threading.Event()

    @property
    def default_model(self) -> str | None:
        """The API in this process reads `PONDER_MODEL` for itself."""
        return self._settings.model if self._settings.url else None

    def start(self) -> None:
        """Returns at once. After a start that failed, this tries again."""
        failed = self._address.done() and self._address.exception()
        if self._client is None and (self._thread is None or failed):
            self._address = Future()
            self._address.set_running_or_notify_cancel()  # so that no one waiter can cancel it
            # A download cannot be interrupted, and must not keep the process from ending.
            self._thread = threading.Thread(target=self._run, name="stack", daemon=True)
            self._thread.start()

    async def client(self) -> AsyncClient:
        self.start()
        if self._client is None:
            url, key = await asyncio.wrap_future(self._address)
            self._client = self._client or AsyncClient(url, key)
        return self._client

    async def close(self) -> None:
        if self._client:
            await self._client.close()
        self._stop.set()
        if self._thread and self._address.done():
            await asyncio.to_thread(self._thread.join, _STOP_SECONDS)

    def _run(self) -> None:
        try:
            with self._own_api(self._settings) as address:
                self._address.set_result(address)
                self._stop.wait()
        except Exception as error:
            if self._address.done():
                raise
            self._address.set_exception(error)
