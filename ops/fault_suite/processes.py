"""`ponder worker` and `ponder api` as processes that can be killed and started again."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

_READY = re.compile(r"^(?:Worker|API) +(\S+)", re.MULTILINE)
_START_SECONDS = 300


def until(condition, seconds):
    """The condition's first truthy value, or its last if the time runs out."""
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return value


def clean_environment():
    """Nothing here may reach the user's own servers, or spend their keys."""
    theirs = re.compile(r"PONDER_(?!CACHE$).*|OTEL_.*|.*_API_KEY")
    kept = {name: value for name, value in os.environ.items() if not theirs.fullmatch(name)}
    return kept | {"PYTHONPATH": str(Path(__file__).parent.parent)}


class Process:
    def __init__(self, log, environment, *arguments):
        self.log, self.arguments, self._environment = log, arguments, environment
        self.name = None
        """A worker's name, or the API's address."""
        self.start()

    def start(self):
        self.killed = False
        with self.log.open("ab") as log:
            self._log_starts_at = log.tell()
            self.child = subprocess.Popen(
                [sys.executable, "-P", "-m", "ponder_service.cli", *map(str, self.arguments)],
                cwd=self.log.parent,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the suite, which then ends these.
            )

    def await_ready(self):
        until(lambda: _READY.search(self._said()) or self.ended, _START_SECONDS)
        if not (ready := _READY.search(self._said())):
            raise RuntimeError(f"ponder {self.arguments[0]} did not start: {self._said()[-2000:]}")
        self.name = ready[1]

    @property
    def ended(self):
        return self.child.poll() is not None

    def kill(self):
        self.killed = True
        self.child.kill()
        self.child.wait()

    def _said(self):
        with self.log.open("rb") as log:
            log.seek(self._log_starts_at)
            return log.read().decode(errors="replace")
