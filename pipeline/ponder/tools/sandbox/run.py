"""One run of one program, on a thread that waits for a sandbox process."""

import json
import math
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any

from pydantic_monty import (
    Monty,
    MontyCrashedError,
    MontyRuntimeError,
    MontySession,
    MontySyntaxError,
)

from ponder.settings.tools import SandboxConfig
from ponder.tools.plain_values import plain
from ponder.tools.sandbox.failures import explain
from ponder.tools.sandbox.prelude import PRELUDE
from ponder.tools.sandbox.program import WatchedProgram
from ponder.tools.sandbox.steps import steps_of
from ponder.tools.tool import ToolFailed

MAX_VALUE_CHARACTERS = 200_000
_MAX_COPIED = 1_000_000
"""Items and characters: more than a value and a trace can come to."""
_MAX_HOST_TRIPS = 100_000
"""Each sleep is one, and each look at a name that is not set."""


class SandboxRun:
    def __init__(self, code: str, config: SandboxConfig, *, trace: bool) -> None:
        self._code = code
        self._config = config
        self._trace = trace
        self._printed: list[str] = []
        self._room = config.max_output_characters
        self._guard = threading.Lock()
        self._process: int | None = None
        """Set only while the process is this run's alone."""
        self._started = False
        self._stopped = False

    def execute(self, pool: Monty) -> dict[str, Any]:
        try:
            return self._execute(WatchedProgram(self._code, trace=self._trace), pool)
        except RecursionError:
            raise ToolFailed("tool_failed", "The program is too deeply nested.") from None

    def _execute(self, program: WatchedProgram, pool: Monty) -> dict[str, Any]:
        with self._session(pool) as session:
            # Only a program that could not be taken apart still ends in a bare expression.
            if (last := self._feed(session, program.source, program)) is not None:
                self._feed(session, "_ponder_last = _ponder_given", _ponder_given=last)
            copies = self._feed(session, f"_ponder_outcome({MAX_VALUE_CHARACTERS}), _ponder_notes")
        (found, value, cut), notes = _checked(copies)
        if cut:
            limit = f"about {MAX_VALUE_CHARACTERS:,} characters and 50 levels of nesting"
            raise ToolFailed("tool_failed", f"The program's value is too large: at most {limit}.")
        output = "".join(self._printed)
        result = {"value": value if found else plain(_last_printed(output)), "output": output}
        if self._trace:
            result["steps"] = steps_of(program.statements, notes)
        return result

    def stop(self) -> bool:
        """From any thread, end the program if it is still running. Tells whether it had started."""
        with self._guard:
            self._stopped = True
            if self._process is not None:
                with suppress(ProcessLookupError):
                    os.kill(self._process, signal.SIGKILL)
                self._process = None
            return self._started

    def timed_out(self) -> ToolFailed:
        message = (
            f"The program was stopped at its limit of {self._config.timeout_seconds:g} seconds. "
            "Look for an endless loop, or use a faster method."
        )
        return ToolFailed("tool_timeout", message)

    @contextmanager
    def _session(self, pool: Monty) -> Iterator[MontySession]:
        seconds = self._config.timeout_seconds
        with pool.checkout(
            limits={
                "max_memory": self._config.max_memory_mb * 2**20,
                # `stop` keeps the time. This ends a program whose worker has died.
                "max_feed_duration_secs": seconds + 1,
                "max_total_sleep_secs": seconds,
                "max_suspensions": _MAX_HOST_TRIPS,
            },
            os_policy={"sleep_system_max": math.inf},
        ) as session:
            self._feed(session, PRELUDE)
            with self._guard:
                if self._stopped:
                    raise self.timed_out()
                self._process, self._started = session.worker_pid, True
            try:
                yield session
            finally:
                with self._guard:
                    self._process = None
                if self._stopped:
                    # The pool must learn that the process is dead before it lends it again.
                    with suppress(MontyCrashedError, RuntimeError):
                        session.feed_run("None")

    def _feed(
        self,
        session: MontySession,
        source: str,
        program: WatchedProgram | None = None,
        **inputs: Any,
    ) -> Any:
        try:
            value = session.feed_run(source, inputs=inputs, print_callback=self._print)
        except MontyCrashedError as error:
            if self._room < 0:
                raise self._printed_too_much() from error
            if error.timed_out:
                raise self.timed_out() from error
            message = "The program crashed the sandbox, most likely by using too much memory."
            raise ToolFailed("tool_failed", message) from error
        except (MontyRuntimeError, MontySyntaxError) as error:
            raise self._failure(error, program) from error
        if self._room < 0:
            raise self._printed_too_much()
        return value

    def _print(self, _stream: str, text: str) -> None:
        self._room -= len(text)
        if self._room < 0:
            # Monty would let the program run on to its end before raising this.
            self.stop()
            raise self._printed_too_much()
        self._printed.append(text)

    def _failure(
        self, error: MontyRuntimeError | MontySyntaxError, program: WatchedProgram | None
    ) -> ToolFailed:
        cause = error.display("type-msg")
        if self._room < 0:
            return self._printed_too_much()
        if cause.startswith(("TimeoutError: feed time limit", "TimeoutError: sleep limit")):
            return self.timed_out()
        message = explain(error, program)
        if cause.startswith("MemoryError"):
            message += f" It may use {self._config.max_memory_mb} MB of memory."
        if output := "".join(self._printed).strip():
            message += f"\nThe last that it printed:\n{output[-1000:]}"
        return ToolFailed("tool_failed", message)

    def _printed_too_much(self) -> ToolFailed:
        limit = self._config.max_output_characters
        message = f"The program printed more than its limit of {limit:,} characters. Print less."
        return ToolFailed("tool_failed", message)


def _checked(copies: Any) -> Any:
    """A program can replace the code that copies its values, so their bounds are not trusted."""
    waiting, room = [copies], _MAX_COPIED
    while waiting and room >= 0:
        value = waiting.pop()
        room -= 1
        if isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, tuple):
            waiting += value
        elif isinstance(value, str | bytes):
            room -= len(value)
        elif not isinstance(value, int | float | Decimal | None):
            room = -1
        if len(waiting) > room:
            room = -1
    match copies:
        case ((bool(), _, bool()), dict()) if room >= 0:
            return plain(copies)
    raise ToolFailed("tool_failed", "The program changed a name that starts with _ponder.")


def _last_printed(output: str) -> int | float | str | None:
    line = output.strip().rpartition("\n")[2].strip()
    with suppress(ValueError, RecursionError):
        if isinstance(number := json.loads(line), int | float):
            return number
    return line or None
