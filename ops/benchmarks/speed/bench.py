"""The servers that all measures share, and what the command line asked for."""

import resource
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import ceil

from ponder.testing.processes import Broken, forget_users_settings
from ponder.testing.stack import Stack
from ponder_service.local.process import ServerProcess
from ponder_service.local.server import SharedServer
from speed.processes import cpu_seconds

_OPEN_FILES = 8192


class Bench(Stack):
    def __init__(
        self, runs: int, size: float, systems: Sequence[str], *, pins: bool = False
    ) -> None:
        super().__init__()
        self.runs = runs
        self.systems = systems
        self.pins = pins
        self._size = size
        forget_users_settings()
        files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(max(files, _OPEN_FILES), most), most))

    def sized(self, full: int) -> int:
        return ceil(full * self._size)

    @contextmanager
    def metering(self, worker_pid: int | None = None) -> Iterator[dict[str, float]]:
        """Once the block ends, this holds the seconds of CPU that each part spent in it."""
        postgres, valkey = map(_pid, self.servers)
        pids = ({"worker": worker_pid} if worker_pid else {}) | {
            "Postgres": postgres,
            "Redis": valkey,
        }
        before = {part: cpu_seconds(pid) for part, pid in pids.items()}
        spent: dict[str, float] = {}
        yield spent
        spent |= {part: cpu_seconds(pid) - before[part] for part, pid in pids.items()}


def _pid(server: SharedServer) -> int:
    if not (process := ServerProcess.noted_in(server.folder)):
        raise Broken(f"{server.name} is not running.")
    return process.pid
