"""Repeats or delays a process's messages, while a file beside ponder.toml says so."""

import random
import threading
from dataclasses import replace
from pathlib import Path

from ponder.runtime.context import Delivery
from ponder_workers.canvas import Canvas

_dispatch = Canvas.dispatch


def _unreliably(canvas: Canvas, delivery: Delivery) -> None:
    copies = [delivery]
    if _ordered("duplicate"):
        copies += [delivery, replace(delivery, chord=False)]
    delayed = _ordered("delay")
    for copy in copies:
        if delayed:  # Often for longer than upkeep waits before it sends its own.
            timer = threading.Timer(random.uniform(0.5, 8), _dispatch, (canvas, copy))
            timer.daemon = True
            timer.start()
        else:
            _dispatch(canvas, copy)


def _ordered(fault: str) -> bool:
    """Each use adds a byte to the file, by which the suite knows that the fault has struck."""
    try:
        with Path(fault).open("r+b") as tally:
            tally.seek(0, 2)
            tally.write(b".")
    except FileNotFoundError:
        return False
    return True


Canvas.dispatch = _unreliably  # type: ignore[assignment]
