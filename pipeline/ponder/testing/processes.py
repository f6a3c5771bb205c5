"""Child processes that can be watched, killed and started again, and waiting for what they do."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

T = TypeVar("T")

Starter = Callable[..., subprocess.Popen[str]]
"""A `Popen` that has been given its command and environment, and still takes the streams."""

PONDER = [sys.executable, "-P", "-m", "ponder_service.cli"]

_USERS_OWN = re.compile(r"PONDER_(?!CACHE$|TEST_DATA$).*|OTEL_.*|.*_API_KEY")
_INHERITED = ("PATH", "HOME", "LANG", "LD_LIBRARY_PATH", "PYTHONPATH", "PONDER_CACHE")
_READY = re.compile(r"^(?:Worker|API|Ready)\b *+(\S*+).*\n", re.MULTILINE)
_START_SECONDS = 300
_STOP_SECONDS = 30


class Broken(Exception):
    """Something that the harness depends on did not happen."""


def forget_users_settings() -> None:
    """Nothing in this process may reach the user's own servers, or spend their keys."""
    for name in filter(_USERS_OWN.fullmatch, list(os.environ)):
        del os.environ[name]


def bare_environment() -> dict[str, str]:
    """All that a child inherits, so that no key, proxy or telemetry setting reaches it."""
    return {name: os.environ[name] for name in _INHERITED if name in os.environ}


def until(condition: Callable[[], T], seconds: float, *, longest_pause: float = 0.2) -> T:
    """The condition's first truthy value, or its last if the time runs out."""
    started = time.monotonic()
    while not (value := condition()) and (waited := time.monotonic() - started) < seconds:
        # Each look takes processor time from the work that it is waiting for.
        time.sleep(min(0.03 + waited / 20, longest_pause))
    return value


class LoggedProcess:
    """It starts at once, with its output in `log`, and is killed when the `with` block ends."""

    def __init__(self, starter: Starter, log: Path) -> None:
        self._starter, self.log = starter, log
        self.name = ""
        """What its ready line gave: a worker's name, or the API's address."""
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        self.killed = False
        with self.log.open("ab") as log:
            self._log_starts_at = log.tell()
            self.child = self._starter(
                cwd=self.log.parent,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                text=True,
                start_new_session=True,  # Ctrl-C is for the harness, which then ends this.
            )

    def await_ready(self) -> Self:
        until(lambda: _READY.search(self._said()) or self.ended, _START_SECONDS)
        if not (ready := _READY.search(self._said())):
            raise Broken(f"{self.log.stem} did not start:\n{self._said()[-2000:]}")
        self.name = ready[1]
        return self

    @property
    def pid(self) -> int:
        return self.child.pid

    @property
    def ended(self) -> bool:
        return self.child.poll() is not None

    def require_alive(self) -> None:
        if self.ended:
            raise Broken(f"{self.log.stem} has ended:\n{self._said()[-2000:]}")

    def tell(self, line: str) -> None:
        self.require_alive()
        print(line, file=self.child.stdin, flush=True)

    def stop(self) -> None:
        """Let it finish what it has in hand."""
        self.child.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(_STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        self.killed = True
        with self.child:
            self.child.kill()

    def _said(self) -> str:
        return self.log.read_bytes()[self._log_starts_at :].decode(errors="replace")
