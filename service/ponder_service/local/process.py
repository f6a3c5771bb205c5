"""The note that a folder keeps of its server's process, so that any command can find it."""

import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import psutil

_STOP_SECONDS = 30


@dataclass(frozen=True)
class ServerProcess:
    pid: int
    command: list[str]
    port: int
    stop_signal: int

    @classmethod
    def noted_in(cls, folder: Path) -> Self | None:
        try:
            return cls(**json.loads((folder / "process.json").read_text()))
        except (OSError, ValueError, TypeError):
            return None

    def note_in(self, folder: Path) -> None:
        (folder / "process.json").write_text(json.dumps(asdict(self)))

    @property
    def alive(self) -> bool:
        """After a reboot the ID may be another program's, so its command must match too."""
        try:
            return psutil.Process(self.pid).cmdline() == self.command
        except psutil.Error:
            return False

    def stop(self) -> None:
        if not self.alive:
            return
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            process = psutil.Process(self.pid)
            os.kill(self.pid, self.stop_signal)
            deadline = time.monotonic() + _STOP_SECONDS
            # Only its parent can reap it, and that may be another command.
            while process.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    process.kill()
                time.sleep(0.02)
