"""The servers that all measures share, and what the command line asked for."""

import os
import resource
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self
from uuid import uuid4

import psycopg
import redis

from ponder.settings import Settings
from ponder_service.local.postgres import Postgres
from ponder_service.local.process import ServerProcess
from ponder_service.local.server import SharedServer
from ponder_service.local.valkey import Valkey
from speed.processes import Broken, cpu_seconds

_OPEN_FILES = 8192


class Bench(ExitStack):
    def __init__(
        self, runs: int, size: float, systems: Sequence[str], *, pins: bool = False
    ) -> None:
        super().__init__()
        self.runs = runs
        self.systems = systems
        self.pins = pins
        self._size = size

    def __enter__(self) -> Self:
        # Nothing may reach the user's own database, or collector of traces.
        for name in [name for name in os.environ if name.startswith(("PONDER_", "OTEL_"))]:
            if name != "PONDER_CACHE":
                del os.environ[name]
        files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(max(files, _OPEN_FILES), most), most))
        self.folder = Path(self.enter_context(TemporaryDirectory(prefix="ponder-speed-")))
        self.settings = Settings(home=self.folder)
        self._postgres = self.enter_context(Postgres(self.settings).running())
        self._valkey = self.enter_context(Valkey(self.settings).running())
        return self

    def sized(self, full: int) -> int:
        return ceil(full * self._size)

    @contextmanager
    def database(self) -> Iterator[str]:
        """The URL of an empty database. It is dropped, so no later run pays for its vacuum."""
        name = f"speed_{uuid4().hex}"
        with psycopg.connect(self._postgres.url, autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}")
            try:
                yield f"{self._postgres.url.rpartition('/')[0]}/{name}"
            finally:
                db.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def emptied_redis(self) -> str:
        with redis.Redis.from_url(self._valkey.url) as client:
            client.flushall()
        return self._valkey.url

    @contextmanager
    def metering(self, worker_pid: int) -> Iterator[dict[str, float]]:
        """Once the block ends, this holds the seconds of CPU that each part spent in it."""
        pids = {"worker": worker_pid, "Postgres": _pid(self._postgres), "Redis": _pid(self._valkey)}
        before = {part: cpu_seconds(pid) for part, pid in pids.items()}
        spent: dict[str, float] = {}
        yield spent
        spent |= {part: cpu_seconds(pid) - before[part] for part, pid in pids.items()}


def _pid(server: SharedServer) -> int:
    if not (process := ServerProcess.noted_in(server.folder)):
        raise Broken(f"{server.name} is not running.")
    return process.pid
