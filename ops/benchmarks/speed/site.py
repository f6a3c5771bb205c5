"""A deployment of Ponder in a database of its own, with real worker and API processes."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

import psycopg
import redis

from ponder.records.request import Request
from ponder.testing.processes import Broken, LoggedProcess
from ponder.testing.stack import Stack
from speed import workload
from speed.bench import Bench
from speed.processes import wait_until
from speed.provider import Provider
from speed.report import say

DRIVER = "benchmark"
"""The `application_name` of this process's own connections."""

_CONFIG = """
default_model = "main"
modules = ["speed.plugin"]

[models.main]
model = "{model}"
api_base = "{url}"
input_usd_per_mtok = 1.0
output_usd_per_mtok = 2.0
transport = "{transport}"
"""


@dataclass(frozen=True)
class Work:
    """A kind of job."""

    mode: str
    calls: int
    query: str = "Why has the water quality changed since last year?"
    options: Mapping[str, Any] = field(default_factory=dict)

    def request(self, number: int) -> Request:
        terms = {"mode": self.mode, "options": dict(self.options), "budget_usd": 10}
        return Request.parse({"query": f"{workload.case(number)} {self.query}", **terms})


def relay(calls: int = workload.CALLS) -> Work:
    return Work("relay", calls, options={"calls": calls})


RELAY = relay()


class BenchSite(Stack):
    def __init__(
        self, bench: Bench, model_url: str, model: str = workload.MODEL, transport: str = "direct"
    ) -> None:
        config = _CONFIG.format(model=model, url=model_url, transport=transport)
        super().__init__(config, shared=bench.server_urls)
        self.enter_context(redis.Redis.from_url(self.redis_url)).flushall()
        self.variables["PONDER_DATABASE_URL"] = self.url  # Only this process goes by that name.
        self.url += f"?application_name={DRIVER}"
        self.db = self.enter_context(psycopg.connect(self.url, autocommit=True))
        self._submitter = self.submitter()

    def start_workers(self, count: int = 1, *, slots: int = workload.SLOTS) -> list[LoggedProcess]:
        workers = [self.spawn("worker", "--concurrency", slots) for _ in range(count)]
        for worker in workers:
            say(f"Ponder's worker has pid {worker.await_ready().pid}.")
        return workers

    def submit(self, numbers: Iterable[int], work: Work = RELAY) -> list[UUID]:
        """Queue jobs. Admitting them is left to the workers, where it is counted."""
        return [self._submitter.submit(work.request(number)).id for number in numbers]

    def finish(self, jobs: list[UUID], provider: Provider, *, answered: int) -> None:
        """Wait until the jobs are complete, and the model has `answered` just so many in all."""
        self.wait_for_answers(provider, answered)
        wait_until(lambda: self._completed(jobs), "the jobs to complete")
        if provider.answered != answered:
            raise Broken(f"The model answered {provider.answered} calls, not {answered}.")

    def wait_for_answers(self, provider: Provider, count: int) -> None:
        """This asks nothing of Postgres, whose time may be under measure."""

        def reached() -> bool:
            for process in self.processes:
                if not process.killed:
                    process.require_alive()
            return provider.answered >= count

        try:
            wait_until(reached, f"{count} calls")
        except Broken:
            self.require_no_failure()
            raise

    def run(self, provider: Provider, numbers: range, work: Work = RELAY) -> list[UUID]:
        answered = provider.answered + len(numbers) * work.calls
        jobs = self.submit(numbers, work)
        self.finish(jobs, provider, answered=answered)
        return jobs

    def value(self, query: str, *values: object) -> Any:
        [(value,)] = self.db.execute(query, values or None)
        return value

    def commits(self) -> int:
        """So far, in the whole server. A transaction that only reads is not counted."""
        return int(self.value("SELECT pg_snapshot_xmax(pg_current_snapshot())::text"))

    def slow_commits(self, milliseconds: int) -> None:
        """For the sessions that start from now on, as on a managed Postgres."""
        name = self.value("SELECT quote_ident(current_database())")
        for setting in (f"commit_delay = {1000 * milliseconds}", "commit_siblings = 0"):
            self.db.execute(f"ALTER DATABASE {name} SET {setting}")

    def stored_bytes(self) -> Counter[str]:
        """Of each table's live rows, as compressed. A file's size depends on the last vacuum."""
        size = "SELECT coalesce(sum(pg_column_size(each.*)), 0) FROM ponder.{} AS each"
        names = "SELECT array_agg(tablename) FROM pg_tables WHERE schemaname = 'ponder'"
        return Counter({table: self.value(size.format(table)) for table in self.value(names)})

    def require_no_failure(self) -> None:
        stopped = "SELECT min(error::text) FROM ponder.jobs WHERE status IN ('failed', 'waiting')"
        if error := self.value(stopped):
            raise Broken(f"A job stopped: {error}")

    def _completed(self, jobs: list[UUID]) -> bool:
        self.require_no_failure()
        done = "SELECT count(*) FROM ponder.jobs WHERE id = ANY(%s) AND status = 'completed'"
        return bool(self.value(done, jobs) == len(jobs))
