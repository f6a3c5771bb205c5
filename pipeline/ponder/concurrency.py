"""What a worker's threads lack: deadlines, cancellation, and ways to share a loop or a batch."""

import asyncio
import ctypes
import logging
import os
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Generic, TypeVar

logger = logging.getLogger(__name__)

T = TypeVar("T")

_CLOSE_SECONDS = 5
_IDLE_SECONDS = 5
_WATCH_LOCK = threading.Lock()
_DEADLINES: dict[Callable[[], None], float] = {}


class BackgroundLoop:
    """An event loop on a thread of its own, which any number of threads may share."""

    def __init__(self, name: str, *, at_close: Callable[[], Awaitable[None]] | None = None) -> None:
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._at_close = at_close
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    @property
    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Cancelling the future cancels the work."""
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(_CLOSE_SECONDS)

    def _serve(self) -> None:
        async def until_closed() -> None:
            await self._closing.wait()
            if self._at_close:
                await self._at_close()

        # On its way out, the runner cancels the tasks that libraries keep in the background.
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            serving = runner.get_loop().create_task(until_closed())
            while not serving.done():
                # These leave the loop from whichever task raises them, which may be a user's.
                with suppress(SystemExit, KeyboardInterrupt):
                    runner.get_loop().run_until_complete(serving)


class Batcher(Generic[T]):
    """Gives `handle` all that was put while it was busy, on a thread that lives while in use."""

    def __init__(self, name: str, handle: Callable[[list[T]], None]) -> None:
        self._name = name
        self._handle = handle
        self._changed = threading.Condition(threading.Lock())
        self._items: list[T] = []
        self._thread: threading.Thread | None = None
        self._busy = False
        self._closing = False

    def handle_or_put(self, item: T) -> None:
        """If there is no batch to join, handle it on this thread, which saves waking another."""
        with self._changed:
            is_idle = not (self._busy or self._items)
            self._busy |= is_idle
        if is_idle:
            self._handle_all([item])
        else:
            self.put(item)

    def put(self, *items: T) -> None:
        with self._changed:
            if not self._thread:
                thread = threading.Thread(target=self._serve, name=self._name, daemon=True)
                thread.start()  # If the process may have no more threads, nothing has been put.
                self._thread = thread
            self._items += items
            self._changed.notify()

    def close(self) -> None:
        """Wait a while for all that was put to be handled."""
        with self._changed:
            thread, self._closing = self._thread, True
            self._changed.notify()
        if thread:
            thread.join(_CLOSE_SECONDS)

    def _serve(self) -> None:
        while items := self._take():
            self._handle_all(items)

    def _handle_all(self, items: list[T]) -> None:
        try:
            self._handle(items)
        except Exception:
            logger.exception("A batch of %s failed.", self._name)
        finally:
            with self._changed:
                self._busy = False
                if self._items or self._closing:
                    self._changed.notify()

    def _take(self) -> list[T]:
        with self._changed:
            self._changed.wait_for(lambda: self._items or self._closing, _IDLE_SECONDS)
            self._changed.wait_for(lambda: not (self._items and self._busy))
            items, self._items = self._items, []
            if items:
                self._busy = True
            else:
                self._thread, self._closing = None, False
            return items

    def _take_more(self) -> list[T]:
        """For `handle`: what has been put since it was called."""
        with self._changed:
            items, self._items = self._items, []
            return items


async def in_thread(work: Callable[[], T]) -> T:
    """Unlike `asyncio.to_thread`, work that hangs holds up neither other work nor the exit."""
    done: Future[T] = Future()

    def run() -> None:
        if done.set_running_or_notify_cancel():
            try:
                done.set_result(work())
            except StopIteration as error:  # which asyncio refuses to carry
                done.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(done)


def interrupt(thread: threading.Thread, error: type[BaseException]) -> None:
    """Raise `error` in another thread, as soon as that runs Python code."""
    assert thread.ident
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread.ident), ctypes.py_object(error)
    )


@contextmanager
def watched(seconds: float, intervene: Callable[[], None]) -> Iterator[None]:
    """While the block outlasts `seconds`, another thread calls `intervene` twice a second."""
    with _WATCH_LOCK:
        _start_watching(os.getpid())
        _DEADLINES[intervene] = time.monotonic() + seconds
    try:
        yield
    finally:
        with _WATCH_LOCK:
            del _DEADLINES[intervene]


@cache
def _start_watching(_process: int) -> None:
    threading.Thread(target=_watch, name="watchdog", daemon=True).start()


def _watch() -> None:
    while True:
        time.sleep(0.5)
        with _WATCH_LOCK:
            now = time.monotonic()
            for intervene in [each for each, deadline in _DEADLINES.items() if deadline < now]:
                intervene()
