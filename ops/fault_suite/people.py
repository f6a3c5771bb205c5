"""Those who use the API during the faults: a caller who submits, and a person who decides."""

import queue
import threading
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from typing import Any

import httpx

from fault_suite.cluster import Cluster
from fault_suite.outside.tools import Tools
from fault_suite.workload import Order
from ponder.errors import Unavailable

_UNDECIDED = """
    SELECT wait.id, job.id::text AS job, job.query, tenant.name AS tenant, tool, wait.waiting_for
    FROM ponder.waits AS wait
    JOIN ponder.jobs AS job ON job.id = wait.job_id
    JOIN ponder.tenants AS tenant ON tenant.id = job.tenant_id
    WHERE decision IS NULL AND job.finished_at IS NULL
        AND wait.waiting_for IN ('approval', 'operator')
"""


class People(ExitStack):
    def __init__(self, cluster: Cluster, keys: dict[str, str], tools: Tools) -> None:
        super().__init__()
        self.accepted: dict[str, Order] = {}
        """Each order that the API accepted, by its job's ID."""
        self.approved: set[str] = set()
        """The IDs of the jobs whose tool was approved."""
        self.complaints: list[str] = []
        self.faults_are_over = False
        self._cluster, self._keys, self._tools = cluster, keys, tools
        self._orders, self._leaving = queue.Queue[Order](), threading.Event()
        self._http = self.enter_context(httpx.Client(timeout=90, trust_env=False))
        for chore in (self._submit_next, self._decide_waits):
            thread = threading.Thread(target=self._repeat, args=(chore,), daemon=True)
            thread.start()
            self.callback(thread.join)
        self.callback(self._leaving.set)

    def submit(self, orders: Iterable[Order]) -> None:
        for order in orders:
            self._orders.put(order)

    def ask(self, tenant: str, path: str, body: object = None, **headers: str) -> httpx.Response:
        """Repeat a request until the API can serve it, as any client has to."""
        headers["Authorization"] = f"Bearer {self._keys[tenant]}"
        method = "GET" if body is None else "POST"
        while not self._leaving.is_set():
            with suppress(httpx.TransportError):
                url = self._cluster.api.name + path
                response = self._http.request(method, url, json=body, headers=headers)
                if response.status_code < 500:
                    return response
                if response.status_code != 503:
                    self.complaints.append(f"{method} {path} answered {response.status_code}")
            time.sleep(0.3)
        raise _Left

    def _repeat(self, chore: Callable[[], None]) -> None:
        with suppress(_Left):
            while not self._leaving.is_set():
                chore()

    def _submit_next(self) -> None:
        with suppress(queue.Empty):
            order = self._orders.get(timeout=0.5)
            once = {"Idempotency-Key": order.key}
            response = self.ask(order.tenant, "/v1/jobs", order.body, **once)
            if response.is_success:
                self.accepted[response.json()["id"]] = order
            else:
                self.complaints.append(f"{order.key} was refused: {response.text}")

    def _decide_waits(self) -> None:
        self._leaving.wait(1)
        for wait in self._undecided():
            if wait.waiting_for == "approval":
                route, decision = "approvals", {"decision": "reject"}
                if zlib.crc32(wait.query.encode()) % 4:
                    decision = {"decision": "approve"}
                    self.approved.add(wait.job)
            elif self._tools.ran(wait.job, wait.tool):  # The operator reads the tool's own books.
                route, decision = "tool-results", {"value": "done"}
            elif self.faults_are_over:  # Until then, a frozen worker may yet send it.
                route, decision = "tool-results", {"error": "It never ran."}
            else:
                continue
            response = self.ask(wait.tenant, f"/v1/jobs/{wait.job}/{route}/{wait.id}", decision)
            if response.status_code not in (200, 409):
                self.complaints.append(f"A decision was refused: {response.text}")

    def _undecided(self) -> list[Any]:
        try:
            return self._cluster.sql(_UNDECIDED)
        except Unavailable:
            return []


class _Left(Exception):
    """The run is over, and the API never answered."""
