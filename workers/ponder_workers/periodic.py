"""Chores that run beside the queue, so that no backlog or broker outage can delay them."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from ponder.errors import Unavailable
from ponder.runtime.context import Runtime
from ponder.runtime.readers.webhooks import Courier
from ponder.runtime.upkeep.duties import duties

logger = logging.getLogger(__name__)


@contextmanager
def every(seconds: float, chore: Callable[[], None], *, name: str) -> Iterator[None]:
    """Repeat `chore` on a thread of its own, whatever it raises, until the block ends."""
    done = threading.Event()

    def repeat() -> None:
        failing = False
        while not done.wait(seconds):
            try:
                chore()
                failing = False
            except Unavailable as error:
                if not failing:
                    logger.warning("The %s will keep trying. %s", name, error)
                failing = True
            except Exception:
                logger.exception("The %s raised.", name)

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextmanager
def housekeeping(runtime: Runtime) -> Iterator[None]:
    """Do the duties, send webhooks and save counts. Every worker and API process does these."""
    with ExitStack() as chores:
        courier = chores.enter_context(closing(Courier(runtime.database)))
        for name, duty in (duties(runtime) | {"webhooks": courier}).items():
            chores.enter_context(every(0.5, duty, name=f"upkeep of {name}"))
        chores.enter_context(every(2, lambda: runtime.meter.save(runtime.database), name="meter"))
        yield
