"""Upgrades a deployment from an earlier commit while it runs jobs, by the manual's steps."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from fault_suite.cluster import Cluster
from fault_suite.faults import Scene
from ponder.testing.processes import PONDER

RELEASED = "cdf2198"

_ROOT = Path(__file__).parents[2]


def begin_with(commit: str, cluster: Cluster) -> None:
    """Install a commit with its own dependencies, and have it make the cluster's database."""
    source, archive = cluster.folder / "release", cluster.folder / "release.tar"
    source.mkdir()
    uv = [sys.executable, "-m", "uv", "--quiet"]
    for command in (
        ["git", "-C", str(_ROOT), "archive", "--output", str(archive), commit],
        ["tar", "-xf", str(archive)],
        [*uv, "venv", "--python", sys.executable],
        [*uv, "pip", "install", "--python", ".venv", "-c", "ops/constraints.txt", "."],
    ):
        subprocess.run(command, cwd=source, check=True)
    cluster.url = cluster.servers[0].url
    cluster.program = [str(source / ".venv" / "bin" / "ponder")]
    cluster.migrate()


def _migrate(scene: Scene) -> None:
    scene.cluster.program = PONDER
    scene.cluster.migrate()


def _add_a_worker(scene: Scene) -> None:
    scene.cluster.add_worker().await_ready()


def _lose_the_oldest_worker(scene: Scene) -> None:
    with scene.mid_call():
        scene.cluster.workers[0].kill()
    scene.cluster.retire(scene.cluster.workers.pop(0))


def _stop_the_old_workers(scene: Scene) -> None:
    *old, new = scene.cluster.workers
    scene.cluster.workers = [new]
    for worker in old:
        scene.cluster.retire(worker)


def _go_on(_: Scene) -> None:
    pass


STEPS: dict[str, Callable[[Scene], None]] = {
    "the old release alone": _go_on,
    "migrate": _migrate,
    "the old release on the new schema": _go_on,
    "a new worker starts": _add_a_worker,
    "old and new workers together": _go_on,
    "an old worker is killed": _lose_the_oldest_worker,
    "the old workers stop": _stop_the_old_workers,
    "the API is replaced": lambda scene: scene.cluster.replace_api(),
    "the new release alone": _go_on,
}
