"""Chores that run beside the queue, so that no backlog or broker outage can delay them."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from ponder.errors import Unavailable
from ponder.runtime.context import Runtime
from ponder.runtime.jobs import admission
from ponder.runtime.readers.webhooks import Courier
from ponder.runtime.upkeep.duties import duties

logger = logging.getLogger(__name__)


@contextmanager
def every(
    seconds: float, chore: Callable[[], None], *, name: str, sooner: threading.Event | None = None
) -> Iterator[None]:
    """Repeat `chore` on a thread of its own, whatever it raises, until the block ends.

    Setting `sooner` cuts the wait short.
    """
    done, wake = threading.Event(), sooner or threading.Event()

    def repeat() -> None:
        failing = False
        while True:
            wake.wait(seconds)
            wake.clear()
            if done.is_set():
                return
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
        wake.set()
        thread.join()


@contextmanager
def housekeeping(runtime: Runtime) -> Iterator[None]:
    """Admit jobs, do the duties, send webhooks and save counts, as every worker and API does."""

    def admit() -> None:
        if admission.admit_some(runtime):
            runtime.may_admit.set()

    with ExitStack() as chores:
        chores.enter_context(every(0.5, admit, name="admission", sooner=runtime.may_admit))
        chores.enter_context(every(0.8, runtime.broker.prepare, name="roster"))
        courier = chores.enter_context(closing(Courier(runtime.database)))
        for name, duty in (duties(runtime) | {"webhooks": courier}).items():
            chores.enter_context(every(0.5, duty, name=f"upkeep of {name}"))
        chores.enter_context(every(2, lambda: runtime.meter.save(runtime.database), name="meter"))
        yield
