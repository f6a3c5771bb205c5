"""Matches what jobs need with what workers offer, so that old and new code run side by side.

While every worker on a queue can run a job, its tasks go to that queue. Otherwise they go to the
queue of a pool of workers that can, and with no such pool they wait in Postgres.
"""

import random
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ponder.reasoning.strategy import VERSIONS
from ponder.settings import Config
from ponder.store.deployment import workers
from ponder.store.deployment.workers import Pool
from ponder.store.postgres.database import Database
from ponder.store.work.jobs import Address
from ponder.tools.toolbox import Toolbox

REHEARSALS = "rehearsals"
"""A need that keeps a rehearsal from an older worker, which would run the real tools."""

_FRESH_SECONDS = 1


def mode_need(mode: str, version: int) -> str:
    """As `ponder.needs` words it in SQL."""
    return f"mode {mode} version {version}"


def other_needs(
    config: Config, toolbox: Toolbox, models: Iterable[str], tools: Iterable[str]
) -> list[str]:
    """A model that has no entry is named as any worker can call it."""
    needs = {f"model {name}" for name in models if name in config.models}
    return sorted(needs | {f"tool {toolbox.holder_of(name)}" for name in tools})


def offers_of(config: Config, toolbox: Toolbox) -> list[str]:
    """All that this process can run."""
    modes = sorted(mode_need(*version) for version in VERSIONS)
    return [*modes, *other_needs(config, toolbox, config.models, toolbox.names), REHEARSALS]


def private_queue(worker: str) -> str:
    return f"ponder.private.{worker}"


@dataclass
class Roster:
    """It may be a second behind. A worker hands back a task that it cannot run."""

    database: Database
    _pools: Sequence[Pool] = ()
    _stale_at: float = 0

    @property
    def is_stale(self) -> bool:
        """Whether the next choice will ask Postgres."""
        return not self._pools or time.monotonic() > self._stale_at

    def choose(self, job: Address, queue: str, *, anywhere: bool = False) -> str | None:
        """Where to send a task that belongs on `queue`, or None if no worker can take it."""
        if job.private_worker:
            return private_queue(job.private_worker)
        serving = [pool for pool in self._read() if queue in pool.queues]
        if (serving or not anywhere) and all(pool.meets(job.needs) for pool in serving):
            return queue
        able = [pool for pool in self._pools if pool.meets(job.needs)]
        if able := [pool for pool in able if anywhere or pool in serving]:
            [pool] = random.choices(able, [pool.slots for pool in able])
            return pool.pool_queue or queue
        return None if serving else queue

    def possible(self, job: Address, queue: str) -> list[str]:
        """Every queue from which such a task would still reach a worker."""
        if job.private_worker:
            return [private_queue(job.private_worker)]
        return [queue, *filter(None, (pool.pool_queue for pool in self._read()))]

    def refresh(self) -> None:
        with self.database.statements() as db:
            self._pools = workers.pools(db)
        self._stale_at = time.monotonic() + _FRESH_SECONDS

    def _read(self) -> Sequence[Pool]:
        if self.is_stale:
            self.refresh()
        return self._pools
