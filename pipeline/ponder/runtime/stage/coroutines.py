"""Runs an async stage on the loop that a worker's async stages share.

The engine's operations block, so each runs on a thread while the stage awaits it.
"""

import asyncio
import contextvars
import ctypes
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from inspect import CORO_CREATED, getcoroutinestate
from typing import Any, NoReturn, TypeVar

from ponder.concurrency import BackgroundLoop, interrupt
from ponder.runtime.stage.abort import Abort
from ponder.runtime.stage.latch import Latch
from ponder.runtime.stage.signals import Postponed

T = TypeVar("T")

MAX_AT_ONCE = 32
"""Of one stage's operations. Any more wait their turn."""
MAX_BLOCKED_SECONDS = 60
_LOOK_SECONDS = 0.2
_UNWINDING_SECONDS = 2
"""For a cancelled stage's `finally` blocks."""


class LoopBlocked(SystemExit):
    """Of this class because no `except Exception` takes it, and the loop outlives it."""

    def __str__(self) -> str:
        return (
            f"It held up the worker's event loop for over {MAX_BLOCKED_SECONDS} s. "
            "Work that blocks belongs in a plain stage, or in asyncio.to_thread."
        )


class StageLoop(BackgroundLoop):
    """It is apart from the models' and the tools' loops, which a stage could otherwise block."""

    def __init__(self) -> None:
        super().__init__("stages")
        self._probe: Future[None] | None = None
        self._probed_at = 0.0

    def unblock(self) -> None:
        """Call this often. It interrupts code that has kept the loop from the other stages."""
        if self._probe is None or self._probe.done():
            self._probe, self._probed_at = self.submit(asyncio.sleep(0)), time.monotonic()
        elif time.monotonic() - self._probed_at > MAX_BLOCKED_SECONDS:
            self._probed_at = time.monotonic()
            interrupt(self._thread, LoopBlocked)


class AsyncRun:
    def __init__(self, loop: StageLoop, latch: Latch, abort: Abort) -> None:
        self._loop = loop
        self._latch = latch
        self._abort = abort
        self._threads = ThreadPoolExecutor(MAX_AT_ONCE, "stage")
        self._outcome: Future[Any] = Future()
        self._tripped = threading.Event()
        self._given: list[Coroutine[Any, Any, Any]] = []
        self._parked: list[asyncio.Future[NoReturn]] = []
        self._unparked = False

    def perform(self, work: Callable[[], T]) -> Coroutine[Any, Any, T]:
        self._given.append(operation := self._perform(work))
        return operation

    async def _perform(self, work: Callable[[], T]) -> T:
        """Once the run is over, this neither returns nor raises, and the stage is cancelled."""
        if not self._latch.signal:
            try:
                started = self._threads.submit(
                    contextvars.copy_context().run, self._latch.perform, work
                )
            except RuntimeError:  # The threads have gone with the stage, as the latch will say.
                return self._latch.perform(work)
            try:
                return await asyncio.wrap_future(started)
            except BaseException as error:
                if not self._latch.signal or isinstance(error, asyncio.CancelledError):
                    raise
        if not self._loop.is_current:
            return self._latch.perform(work)
        self._parked.append(parked := asyncio.get_running_loop().create_future())
        self._tripped.set()
        if self._unparked:
            # It swallows every cancellation. Were it ever collected, it would swallow that too, and
            # go round for ever in whichever thread was collecting. So it is kept, even at exit.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(asyncio.current_task()))
        await parked
        raise asyncio.CancelledError

    def finish(self, stage: Coroutine[Any, Any, T]) -> T | None:
        """Gives None if the latch has a signal, which it then raises."""
        running = self._loop.submit(self._run(stage))
        self._outcome.add_done_callback(lambda _: self._tripped.set())
        try:
            while not self._tripped.wait(_LOOK_SECONDS):
                if self._abort.requested.is_set():
                    self._latch.trip(Postponed())
                if self._latch.signal:
                    break
            if not self._latch.signal:
                returned: T = self._outcome.result()
                return returned
            running.cancel()
            wait([self._outcome], _UNWINDING_SECONDS)
            return None
        finally:
            self._threads.shutdown(wait=False, cancel_futures=True)
            self._loop.submit(self._unpark())

    async def _run(self, stage: Coroutine[Any, Any, Any]) -> None:
        try:
            returned = await stage
            if unawaited := [
                each for each in self._given if getcoroutinestate(each) == CORO_CREATED
            ]:
                for each in unawaited:
                    each.close()
                raise TypeError("It called a method of its engine, and did not await that.")
            self._outcome.set_result(returned)
        except BaseException as error:  # A stage's `sys.exit()` must not end the loop.
            self._outcome.set_exception(error)

    async def _unpark(self) -> None:
        """For tasks that the stage started and did not cancel."""
        self._unparked = True
        for parked in self._parked:
            parked.cancel()
