"""Holds a stage to the first signal that it met, whatever its code does with the exception.

Agent frameworks catch everything that a tool or a client raises, and some then try again.
"""

import threading
from collections.abc import Callable
from typing import Self, TypeVar

from ponder.errors import PonderError
from ponder.runtime.stage.signals import ends_the_run

T = TypeVar("T")


class Latch:
    """The stage's code runs in its `with` block, which ends only when its calls have."""

    def __init__(self) -> None:
        self.signal: BaseException | None = None
        self._changed = threading.Condition()
        self._running = 0
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.wait_for(lambda: not self._running)  # They are being paid for.
        if self.signal:
            raise self.signal from None

    def perform(self, work: Callable[[], T]) -> T:
        """Do one of the engine's operations, unless the run is over."""
        with self._changed:
            if self.signal:
                raise self.signal.with_traceback(None)
            if self._closed:
                raise PonderError(
                    "stage_ended",
                    "This engine's stage has ended. Make clients and tools inside the stage that "
                    "uses them, and keep none in a global.",
                )
            self._running += 1
        try:
            return work()
        except BaseException as error:
            if ends_the_run(error):
                self.trip(error)
            raise
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def trip(self, signal: BaseException) -> None:
        with self._changed:
            self.signal = self.signal or signal
