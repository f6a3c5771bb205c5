"""A server that commands share: the first to need it starts it, and the last stops it.

Its folder has two locks. `.lock` is held while anyone starts or stops it, and every command
that uses it holds `users.lock` in shared mode.
"""

import fcntl
import secrets
import signal
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self, cast

from ponder.errors import PonderError
from ponder_service.local import janitor
from ponder_service.local.locks import exclusively
from ponder_service.local.process import ServerProcess

HOST = "127.0.0.1"

_READY_SECONDS = 120
_STARTS = 3
"""Another program may take the port first, or a crashed server may still be letting go."""


class SharedServer(ABC):
    name: str
    stop_signal: int = signal.SIGTERM

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.password_file = folder / "password"
        self.port = 0
        self._child: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def launch(self) -> "subprocess.Popen[bytes]":
        """Start the server on `self.port`, by way of `spawn`."""

    @abstractmethod
    def answers(self) -> bool:
        """Whether it is ready, and knows our password if it takes one."""

    @cached_property
    def password(self) -> str:
        return self.password_file.read_text()

    @contextmanager
    def running(self) -> Iterator[Self]:
        with ExitStack() as stack:
            with exclusively(self.folder / ".lock"):
                users = stack.enter_context((self.folder / "users.lock").open("a"))
                fcntl.flock(users, fcntl.LOCK_SH)
                stack.enter_context(self._janitor(users))
                self.password_file.touch(mode=0o600)
                if not self.password_file.read_text():
                    self.password_file.write_text(secrets.token_hex(24))
                self._ensure_started()
            yield self

    def revive(self) -> None:
        """Start the server again if it has died while in use."""
        noted = ServerProcess.noted_in(self.folder)
        if not (noted and noted.alive and noted.port == self.port):
            with exclusively(self.folder / ".lock"):
                self._ensure_started()

    def spawn(
        self, command: list[str], variables: dict[str, str] | None = None, **options: Any
    ) -> "subprocess.Popen[bytes]":
        """Run a program with its output in the log, out of reach of the terminal's Ctrl-C."""
        with (self.folder / "log").open("w") as log:
            return subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env={"PATH": "/usr/bin:/bin", "LC_ALL": "C", **(variables or {})},
                start_new_session=True,
                **options,
            )

    def failure(self) -> PonderError:
        log = self.folder / "log"
        last = " ".join(log.read_text(errors="replace").strip().splitlines()[-2:])[-400:]
        return PonderError("server_failed", f"{self.name} did not start: {last} (See {log}.)")

    @contextmanager
    def _janitor(self, users: IO[str]) -> Iterator[None]:
        command = [sys.executable, "-P", "-m", janitor.__name__, self.folder, str(users.fileno())]
        with subprocess.Popen(
            [str(part) for part in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[users.fileno()],
            start_new_session=True,
        ) as process:
            try:
                yield
            finally:
                process.communicate()
                if self._child:
                    self._child.poll()

    def _ensure_started(self) -> None:
        noted = ServerProcess.noted_in(self.folder)
        if noted and noted.alive:
            self.port = noted.port
            if self._becomes_ready(noted):
                return
        for _ in range(_STARTS):
            # The same port as before lets a worker that is still running reconnect.
            self.port = _free_port(noted.port if noted else 0)
            self._child = self.launch()
            command = cast("list[str]", self._child.args)
            started = ServerProcess(self._child.pid, command, self.port, self.stop_signal)
            started.note_in(self.folder)
            if self._becomes_ready(started):
                return
            time.sleep(0.5)
        raise self.failure()

    def _becomes_ready(self, process: ServerProcess) -> bool:
        ours = self._child if self._child and self._child.pid == process.pid else None
        deadline = time.monotonic() + _READY_SECONDS
        while ours.poll() is None if ours else process.alive:
            if self.answers():
                return True
            if time.monotonic() > deadline:
                raise self.failure()
            time.sleep(0.05)
        return False


def _free_port(preferred: int) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, preferred))
        except OSError:
            probe.bind((HOST, 0))
        port: int = probe.getsockname()[1]
        return port
