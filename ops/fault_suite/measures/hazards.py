"""What one tenant can do to a deployment. Each goes on for as long as its `with` block lasts."""

import json
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from fault_suite.cluster import Cluster
from ponder import Client
from ponder.store.deployment import pauses
from ponder.store.tenancy import destinations
from ponder.testing.processes import Broken

POLITE, RUDE = "polite", "rude"

COPY_JOB = """
    INSERT INTO ponder.jobs
    SELECT copy.* FROM ponder.jobs AS job, generate_series(1, %s) AS number, jsonb_populate_record(
        job, jsonb_build_object('id', gen_random_uuid(), 'idempotency_key', job.id || ' ' || number)
    ) AS copy
    WHERE job.id = %s RETURNING true
"""
"""Its parameters are how many copies to make, and the job's ID."""

_BACKLOG = 50_000
_QUERY = "Compare the two ways, and say which is the safer. " * 36


@dataclass
class Arena:
    cluster: Cluster
    rude: Client

    def run(self, outcome: str, **fields: Any) -> None:
        """`outcome` is the status that the job must end with, or the code that it fails with."""
        job = self.rude.run(_QUERY, **fields)
        if outcome != (found := job.error.code if job.error else job.status):
            raise Broken(f"A job of mode {job.mode} ended with {found}, not {outcome}.")

    def multiply(self, job_id: UUID) -> None:
        self.cluster.sql(COPY_JOB, _BACKLOG, job_id)


@contextmanager
def _repeating(act: Callable[[], object], threads: int = 1) -> Iterator[None]:
    over = threading.Event()

    def repeat() -> None:
        act()
        while not over.is_set():
            act()

    with ThreadPoolExecutor(threads) as pool:
        running = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield
        finally:
            over.set()
    for each in running:
        each.result()


def _jobs(outcome: str, **fields: Any) -> Callable[[Arena], AbstractContextManager[None]]:
    """One such job after another."""
    return lambda arena: _repeating(partial(arena.run, outcome, **fields))


@contextmanager
def _backlog(tenant: str, jobs: int, arena: Arena, **fields: Any) -> Iterator[None]:
    client = arena.cluster.client(tenant)
    submitted = [client.submit(_QUERY, **fields) for _ in range(jobs)]
    yield
    for job in submitted:
        if client.get(job.id).active:
            client.cancel(job.id)


def _bodies_of_many_values(arena: Arena) -> AbstractContextManager[None]:
    http = arena.cluster.http(RUDE)
    body = json.dumps({"query": "x", "metadata": {"a": [[]] * 1_300_000}}, separators=(",", ":"))

    def post() -> None:
        if (status := http.post("/v1/jobs", content=body).status_code) != 422:
            raise Broken(f"A body of many values was answered with {status}.")

    return _repeating(post)


def _searches(arena: Arena) -> AbstractContextManager[None]:
    arena.multiply(arena.rude.run(_QUERY, mode="plain").id)
    http = arena.cluster.http(RUDE)
    return _repeating(partial(http.get, "/v1/jobs?search=zebra"), threads=12)


@contextmanager
def _hanging_receiver(arena: Arena) -> Iterator[None]:
    tenant = arena.cluster.tenant("hanging")
    with socket.create_server(("127.0.0.1", 0), backlog=1000) as deaf:
        with arena.cluster.database.transaction() as db:
            url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
            destinations.add(db, tenant.id, url, "viewer")
        client = arena.cluster.client(tenant.name)
        for _ in range(60):
            client.run(_QUERY, mode="complexity")
        yield
    arena.cluster.sql("DELETE FROM ponder.outbox RETURNING true")


@contextmanager
def _paused_backlog(arena: Arena) -> Iterator[None]:
    with arena.cluster.database.transaction() as db:
        pauses.add(db, "model", "paused", None)
    arena.multiply(arena.rude.submit(_QUERY, mode="plain", model="paused").id)
    yield


@contextmanager
def _budget_waiters(arena: Arena) -> Iterator[None]:
    arena.cluster.tenant("penniless", budget_usd=0)
    client = arena.cluster.client("penniless")
    arena.multiply(client.run(_QUERY, mode="plain", on_budget="wait").id)
    yield


_VOTE = {"samples": 200, "certainty": 1}
_TREE = {"depth": 2, "proposals": 100, "width": 9, "max_nodes": 1000}

HAZARDS: dict[str, Callable[[Arena], AbstractContextManager[None]]] = {
    "padded streams": _jobs("completed", mode="plain", model="padding", stream_answer=True),
    "oversized replies": _jobs("reply_too_long", mode="plain", model="oversized"),
    "a rate-limited model": partial(_backlog, POLITE, 20, mode="plain", model="limited"),
    "a model that answers 429": partial(_backlog, POLITE, 8, mode="plain", model="refusing"),
    "a vote of 200 samples": partial(_backlog, RUDE, 2, mode="vote", options=_VOTE),
    "a tree of 1,000 branches": partial(_backlog, RUDE, 1, mode="tot", options=_TREE),
    "results that are not JSON": _jobs("strategy_error", mode="unserialisable"),
    "bodies of many values": _bodies_of_many_values,
    "a hanging webhook receiver": _hanging_receiver,
    "searches of 50,000 jobs": _searches,
    "50,000 jobs of a paused model": _paused_backlog,
    "50,000 jobs that wait for budget": _budget_waiters,
}
