"""The kinds of fault. Each strikes while calls are in flight, and ends with the cause removed."""

import random
import signal
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from fault_suite.cluster import Cluster
from fault_suite.outside.provider import FaultyProvider
from fault_suite.outside.tools import Tools
from ponder.testing.processes import LoggedProcess, until

_POSTGRES, _REDIS = range(2)
"""Places in `Cluster.servers`."""
_AIM_SECONDS = 10
"""How long a fault waits for a call to strike, or for its own effect to show."""
_HOLDER = """
    SELECT worker FROM ponder.stages WHERE job_id = %s AND key = %s AND status = 'running'
"""
_OPEN_STAGES = "SELECT job_id, key FROM ponder.stages WHERE status IN ('pending', 'running') "
_COMPLETED = "SELECT job_id::text, key, finished_at FROM ponder.stages WHERE status = 'completed'"


@dataclass
class Scene:
    cluster: Cluster
    provider: FaultyProvider
    tools: Tools
    chance: random.Random
    lease_seconds: float
    completed: set[tuple[str, str, datetime]] = field(default_factory=set)
    """The stages that were complete as any frozen worker thawed: job, key and time."""

    @contextmanager
    def mid_call(self) -> Iterator[LoggedProcess]:
        """Holds two model calls and an effect, and gives the worker that made the first.

        Everything else flows on, so the fault meets the other stages at any point.
        """
        with self.provider.holding(2) as hold, self.tools.holding(1):
            names = []
            if until(lambda: hold.caught, _AIM_SECONDS):
                time.sleep(0.5)
                call = hold.caught[0]
                names = self.cluster.sql(
                    _HOLDER, call["X-Ponder-Request-Id"], call["X-Ponder-Stage"]
                )
            workers = self.cluster.workers
            yield next((worker for worker in workers if (worker.name,) in names), workers[0])

    def outage_seconds(self) -> float:
        return self.chance.uniform(0.3, 1.5) * self.lease_seconds


def _kill_a_worker(scene: Scene) -> None:
    with scene.mid_call() as worker:
        worker.kill()


def _kill_every_worker(scene: Scene) -> None:
    with scene.mid_call():
        for worker in scene.cluster.workers:
            worker.kill()


def _kill_the_api(scene: Scene) -> None:
    time.sleep(scene.chance.uniform(0.02, 0.2))  # It has just been given jobs to accept.
    scene.cluster.api.kill()


def _freeze_a_worker(scene: Scene) -> None:
    with scene.mid_call() as worker:
        worker.child.send_signal(signal.SIGSTOP)
    held = set(scene.cluster.sql(_OPEN_STAGES + "AND worker = %s", worker.name))
    time.sleep(scene.lease_seconds)
    # It wakes to find one of its stages finished by another, and the rest at any point.
    until(lambda: not held or held - set(scene.cluster.sql(_OPEN_STAGES)), 6 * _AIM_SECONDS)
    scene.completed.update(map(tuple, scene.cluster.sql(_COMPLETED)))
    worker.child.send_signal(signal.SIGCONT)


def _deploy(scene: Scene) -> None:
    """Code with a new version of a strategy replaces the API first, and then each worker."""
    cluster = scene.cluster
    cluster.variables["DEPLOY"] = str(int(cluster.variables.get("DEPLOY", 1)) + 1)
    cluster.replace_api()
    for old in list(cluster.workers):
        cluster.add_worker().await_ready()
        cluster.workers.remove(old)
        cluster.retire(old)


def _flush_redis(scene: Scene) -> None:
    with scene.mid_call():
        scene.cluster.redis.flushall()


def _demote_redis(scene: Scene) -> None:
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with scene.mid_call():
            scene.cluster.redis.replicaof(*closed.getsockname())
        time.sleep(scene.outage_seconds())
        scene.cluster.redis.replicaof("NO", "ONE")


def _restart(place: int, stop_signals: Sequence[int], scene: Scene) -> None:
    server, stop_signal = scene.cluster.servers[place], scene.chance.choice(stop_signals)
    with scene.mid_call():
        scene.cluster.stop(server, stop_signal)
    time.sleep(scene.outage_seconds())
    scene.cluster.start_again(server)


def _cut_off(place: int, scene: Scene) -> None:
    relay = scene.cluster.relays[scene.cluster.servers[place]]
    with scene.mid_call():
        relay.cut()
    time.sleep(scene.outage_seconds())
    relay.refusing = False


def _drop_connections(scene: Scene) -> None:
    with scene.mid_call():
        for relay in scene.cluster.relays.values():
            relay.drop()


def _leave_connections_half_open(scene: Scene) -> None:
    with scene.mid_call():
        for relay in scene.cluster.relays.values():
            relay.go_silent()


def _disturb_messages(how: str, scene: Scene) -> None:
    tally = scene.cluster.folder / how
    tally.touch()
    until(lambda: tally.stat().st_size >= 10, _AIM_SECONDS)
    tally.unlink()


def _spoil_replies(ways: Sequence[str], scene: Scene) -> None:
    scene.provider.spoil(*ways)


KINDS: dict[str, Callable[[Scene], None]] = {
    "worker killed": _kill_a_worker,
    "all workers killed": _kill_every_worker,
    "API killed": _kill_the_api,
    "worker frozen": _freeze_a_worker,
    "rolling deploy": _deploy,
    "Redis flushed": _flush_redis,
    "Redis made a replica": _demote_redis,
    "Redis restarted": partial(_restart, _REDIS, [signal.SIGKILL]),
    "Redis unreachable": partial(_cut_off, _REDIS),
    # Postgres takes the second for a crash, and recovers from its log.
    "Postgres restarted": partial(_restart, _POSTGRES, [signal.SIGINT, signal.SIGQUIT]),
    "Postgres unreachable": partial(_cut_off, _POSTGRES),
    "connections dropped": _drop_connections,
    "connections half open": _leave_connections_half_open,
    "messages duplicated": partial(_disturb_messages, "duplicate"),
    "messages delayed": partial(_disturb_messages, "delay"),
    "provider 429": partial(_spoil_replies, ["429"] * 4),
    "provider 500": partial(_spoil_replies, ["500"] * 4),
    "provider garbage": partial(_spoil_replies, ["garbled body", "garbled text"] * 2),
    "provider hangs": partial(_spoil_replies, ["hang"] * 2),
    "provider cuts short": partial(_spoil_replies, ["cut body", "cut text"] * 2),
}


def schedule(count: int, chance: random.Random, kinds: Sequence[str]) -> list[str]:
    """Every kind comes once, in a shuffled order, before any comes again."""
    rounds = (chance.sample(kinds, len(kinds)) for _ in range(0, count, len(kinds)))
    return [kind for each in rounds for kind in each][:count]
