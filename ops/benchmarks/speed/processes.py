"""Starts the programs under measure, and reads their processor time."""

import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar
from uuid import uuid4

import psutil

T = TypeVar("T")

ENVIRONMENT = {
    name: os.environ[name]
    for name in ("PATH", "HOME", "LANG", "PYTHONPATH", "PONDER_CACHE")
    if name in os.environ
}
"""All that a program inherits, so that no key, proxy or telemetry setting reaches it."""

_STOP_SECONDS = 30


class Broken(Exception):
    """The work under measure did not happen as it should, so it has no figure."""


def wait_until(condition: Callable[[], T | None], what: str, *, seconds: float = 300) -> T:
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise Broken(f"Waited {seconds:g} s for {what}.")
        time.sleep(0.05)
    return value


def cpu_seconds(pid: int) -> float:
    """User and system time of a process and its children, those that have exited included."""
    parent = psutil.Process(pid)
    while True:
        # A child that exits meanwhile moves its time to the parent, and might count twice or never.
        with suppress(psutil.NoSuchProcess):
            children = parent.children()
            total = sum(sum(each.cpu_times()[:4]) for each in (parent, *children))
            if children == parent.children():
                return total
        if not parent.is_running():
            raise Broken(f"Process {pid} has died.")


def pin_to_one_core(pid: int) -> None:
    core = {min(os.sched_getaffinity(0))}
    for thread in psutil.Process(pid).threads():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, core)


class Program:
    """A child process whose output goes to a log in `folder`."""

    def __init__(
        self, command: Sequence[str | Path], folder: Path, environment: Mapping[str, str]
    ) -> None:
        self._log = folder / f"{uuid4().hex}.log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                env=ENVIRONMENT | dict(environment),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                text=True,
            )
        self.pid = self._process.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def wait_for_line(self, start: str) -> str:
        def find() -> str | None:
            self.require_alive()
            lines = self._log.read_text().splitlines()
            return next((line for line in lines if line.startswith(start)), None)

        return wait_until(find, f"process {self.pid} to print {start!r}")

    def tell(self, line: str) -> None:
        self.require_alive()
        print(line, file=self._process.stdin, flush=True)

    def require_alive(self) -> None:
        if self._process.poll() is not None:
            raise Broken(f"Process {self.pid} has ended:\n{self._log.read_text()[-2000:]}")

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
