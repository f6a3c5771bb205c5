"""Runs seeded jobs through faults, and checks Ponder's record against the provider's and tools'."""

import random
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from fault_suite import audit, upgrade, workload
from fault_suite.cluster import Cluster
from fault_suite.faults import KINDS, Scene, schedule
from fault_suite.outside.provider import FaultyProvider
from fault_suite.outside.tools import Tools
from fault_suite.people import People
from fault_suite.record import Snapshot, World, by_job
from fault_suite.report import FaultReport
from ponder.testing.processes import until

SAFEGUARDS = ("fencing", "upkeep")

_SLOTS = 8
_QUIET_SECONDS = 3
"""For a late reply to settle its row, and for a stale worker to do any harm that it can."""
_BUSY = """
    SELECT count(*) FROM ponder.jobs AS job
    WHERE status IN ('queued', 'running') OR status = 'waiting' AND EXISTS (
        SELECT FROM ponder.waits
        WHERE job_id = job.id AND decision IS NULL AND waiting_for <> 'child'
    )
"""
_EVENTS = "SELECT count(*) FROM ponder.events"


@dataclass(frozen=True)
class FaultPlan:
    jobs: int = 1000
    faults: int = 3 * len(KINDS)
    seed: int = 1
    workers: int = 3
    without: str | None = None
    """One of `SAFEGUARDS`, to switch off."""
    kinds: tuple[str, ...] = tuple(KINDS)
    upgrade_from: str | None = None
    """A commit. The steps of an upgrade from it then take the place of the faults."""
    lease_seconds: float = 4
    patience_seconds: float = 150
    """Jobs are stuck when none has had an event for this long. A hung transaction lasts 60 s."""


def run(plan: FaultPlan, folder: Path) -> FaultReport:
    started, chance = time.monotonic(), random.Random(plan.seed)
    orders = workload.orders(plan.jobs, plan.seed, for_any_release=bool(plan.upgrade_from))
    if plan.upgrade_from:
        acts, faults, plugins = upgrade.STEPS, list(upgrade.STEPS), []
    else:
        acts, faults = KINDS, schedule(plan.faults, chance, plan.kinds)
        plugins = [
            "workflows",
            "unreliable_broker",
            *([f"no_{plan.without}"] if plan.without else []),
        ]
    with ExitStack() as stack:
        provider = stack.enter_context(FaultyProvider(plan.seed))
        tools = stack.enter_context(Tools())
        models = provider.config + ("" if plan.upgrade_from else provider.more_models)
        cluster = stack.enter_context(Cluster(models + tools.config, folder, plugins))
        if plan.upgrade_from:
            upgrade.begin_with(plan.upgrade_from, cluster)
        cluster.variables["PONDER_LEASE_SECONDS"] = str(plan.lease_seconds)
        cluster.put_relays_between()
        cluster.start(workers=plan.workers, slots=_SLOTS)
        tenants = workload.tenants(plan.jobs)
        keys = {name: cluster.add_tenant(name, limits) for name, limits in tenants.items()}
        people = stack.enter_context(People(cluster, keys, tools))
        scene = Scene(cluster, provider, tools, chance, plan.lease_seconds)

        exits = []
        for number, kind in enumerate(faults):
            print(f"{number + 1} of {len(faults)}: {kind}", file=sys.stderr)
            people.submit(orders[number :: len(faults)])
            acts[kind](scene)
            exits += _revive(cluster)
            # The next fault meets what is left of this one, but no long queue of untouched jobs.
            until(lambda: _count(cluster, _BUSY) <= 2 * _SLOTS * plan.workers, 30)
        time.sleep(_QUIET_SECONDS)
        people.faults_are_over = True
        _await_rest(plan, cluster, people)
        exits += _revive(cluster)

        record = Snapshot.read(cluster, people)
        seen = by_job(provider.requests), by_job(tools.runs)
        world = World(orders, people.accepted, people.approved, *seen, scene.completed)
    violations = [*exits, *people.complaints, *audit.violations(record, world)]
    return FaultReport(plan.seed, faults, time.monotonic() - started, record, world, violations)


def _revive(cluster: Cluster) -> list[str]:
    """Gives a violation for each process that ended by itself."""
    exits = [
        f"{process.log.stem} exited with status {process.child.returncode}"
        for process in cluster.processes
        if process.ended and not process.killed
    ]
    cluster.revive()
    return exits


def _await_rest(plan: FaultPlan, cluster: Cluster, people: People) -> None:
    events, changed_at = None, time.monotonic()
    while True:
        time.sleep(0.5)
        if events != (events := _count(cluster, _EVENTS)):
            changed_at = time.monotonic()
        resting = len(people.accepted) == plan.jobs and not _count(cluster, _BUSY)
        if time.monotonic() - changed_at > (_QUIET_SECONDS if resting else plan.patience_seconds):
            return


def _count(cluster: Cluster, query: str) -> int:
    return int(cluster.sql(query)[0][0])
