"""Runs users' strategies, rules and serialisers so that whatever they do fails one job alone.

No caller holds a connection meanwhile.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from ponder.concurrency import interrupt, watched
from ponder.errors import PonderError, explain
from ponder.reasoning.replay import Departure, GiveUp
from ponder.records.base import Fault
from ponder.redaction import scrubbed

logger = logging.getLogger(__name__)

MAX_SECONDS = 60
"""For one replay of a strategy, and for the rules that judge its result."""
_NO_LOOP = " (A strategy has no event loop. Use ponder.parallel and ponder.sleep.)"
_LONGEST_CODE, _LONGEST_MESSAGE = 200, 20_000


class _Overran(BaseException):
    """Raised inside code that has run too long. No `except Exception` there may swallow it."""


@contextmanager
def guarded(subject: str) -> Iterator[None]:
    """Nothing but `GiveUp` or `Departure` leaves the block. `subject` begins their sentence."""
    thread, running = threading.current_thread(), True

    def intervene() -> None:
        if running:
            interrupt(thread, _Overran)

    try:
        with watched(MAX_SECONDS, intervene):
            yield
    except Departure:
        raise
    except _Overran:
        message = f"{subject} ran for over {MAX_SECONDS} s. Slow work belongs in a stage."
        raise GiveUp("strategy_error", message) from None
    except BaseException as error:
        fault = fault_of(error, "strategy_error", subject)
        used_asyncio = isinstance(error, RuntimeError) and "event loop" in fault.message
        raise GiveUp(fault.code, fault.message + _NO_LOOP * used_asyncio) from None
    finally:
        running = False


def fault_of(error: BaseException, code: str, subject: str) -> Fault:
    """A `PonderError` speaks for itself. Anything else is logged, and gets `code`."""
    match error:
        case PonderError(code=str(own_code), message=str(message)):
            return Fault(code=own_code[:_LONGEST_CODE], message=message[:_LONGEST_MESSAGE])
    logger.error("%s raised.", subject, exc_info=error)
    return Fault(code=code, message=f"{subject} raised {describe(error)}")


def describe(error: BaseException) -> str:
    """An unexpected exception, in one line for the record."""
    try:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        said = explain(error) if isinstance(error, ValidationError) else str(error)
    except Exception:
        said = "Its message cannot be shown."
    return f"{type(error).__name__}: {scrubbed(said)[:500]}"
