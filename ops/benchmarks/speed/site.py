"""A deployment of Ponder in a database of its own, with real worker and API processes."""

import subprocess
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import UUID

import psycopg

from ponder.records.request import Request
from ponder.runtime.jobs.submission import Submitter
from ponder.settings import Settings
from ponder.store.tenancy import tenants
from ponder_service.deployment import Deployment
from speed import workload
from speed.bench import Bench
from speed.processes import ENVIRONMENT, Broken, Program, wait_until
from speed.provider import Provider
from speed.report import say

PONDER = Path(sys.executable).with_name("ponder")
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
"""


class Site(ExitStack):
    def __init__(self, bench: Bench, model_url: str) -> None:
        super().__init__()
        self._programs: list[Program] = []
        with ExitStack() as stack:
            self._folder = Path(stack.enter_context(TemporaryDirectory(dir=bench.folder)))
            config = self._folder / "ponder.toml"
            config.write_text(_CONFIG.format(model=workload.MODEL, url=model_url))
            url, redis_url = stack.enter_context(bench.database()), bench.emptied_redis()
            self._environment = {"PONDER_DATABASE_URL": url, "PONDER_REDIS_URL": redis_url}
            self._command("migrate")

            self.url = f"{url}?application_name={DRIVER}"
            self.db = stack.enter_context(psycopg.connect(self.url, autocommit=True))
            settings = Settings(database_url=self.url, redis_url=redis_url, config=config)
            deployment = stack.enter_context(Deployment(settings))
            with deployment.database.transaction() as db:
                tenant = tenants.named(db, "default")
                self.key = tenants.issue_key(db, tenant, "admin")
            self._submitter = Submitter(deployment.runtime, tenant, deployment.choose_model)
            self.push(stack.pop_all())

    def start_workers(self, count: int = 1, *, slots: int = workload.SLOTS) -> list[Program]:
        workers = [self._start("worker", "--concurrency", str(slots)) for _ in range(count)]
        for worker in workers:
            worker.wait_for_line("Worker ")
            say(f"Ponder's worker has pid {worker.pid}.")
        return workers

    def start_api(self) -> str:
        """Returns its address."""
        api = self._start("api", "--port", "0")
        url = api.wait_for_line("API ").split()[1]
        say(f"Ponder's API has pid {api.pid}.")
        return url

    def stop(self, program: Program) -> None:
        self._programs.remove(program)
        program.stop()

    def submit(self, numbers: Iterable[int], *, calls: int = workload.CALLS) -> list[UUID]:
        """Queue the workload's jobs. Admitting them is left to the workers, where it is counted."""
        terms = {"mode": "relay", "options": {"calls": calls}, "budget_usd": 10}
        requests = [Request.parse({"query": workload.query(n), **terms}) for n in numbers]
        return [self._submitter.submit(request).id for request in requests]

    def finish(self, jobs: list[UUID], provider: Provider, *, answered: int) -> None:
        """Wait until the jobs are complete, and the model has `answered` just so many in all."""
        self.wait_for_answers(provider, answered)
        wait_until(lambda: self._completed(jobs), "the jobs to complete")
        if provider.answered != answered:
            raise Broken(f"The model answered {provider.answered} calls, not {answered}.")

    def wait_for_answers(self, provider: Provider, count: int) -> None:
        """This asks nothing of Postgres, whose time may be under measure."""

        def reached() -> bool:
            for program in self._programs:
                program.require_alive()
            return provider.answered >= count

        try:
            wait_until(reached, f"{count} calls")
        except Broken:
            self.require_no_failure()
            raise

    def run(self, provider: Provider, numbers: range, *, calls: int = workload.CALLS) -> list[UUID]:
        answered = provider.answered + len(numbers) * calls
        jobs = self.submit(numbers, calls=calls)
        self.finish(jobs, provider, answered=answered)
        return jobs

    def value(self, query: str, *values: object) -> Any:
        [(value,)] = self.db.execute(query, values or None)
        return value

    def require_no_failure(self) -> None:
        stopped = "SELECT min(error::text) FROM ponder.jobs WHERE status IN ('failed', 'waiting')"
        if error := self.value(stopped):
            raise Broken(f"A job stopped: {error}")

    def _completed(self, jobs: list[UUID]) -> bool:
        self.require_no_failure()
        done = "SELECT count(*) FROM ponder.jobs WHERE id = ANY(%s) AND status = 'completed'"
        return bool(self.value(done, jobs) == len(jobs))

    def _start(self, *arguments: str) -> Program:
        program = Program([PONDER, *arguments], self._folder, self._environment)
        self._programs.append(self.enter_context(program))
        return program

    def _command(self, *arguments: str) -> None:
        done = subprocess.run(
            [PONDER, *arguments],
            cwd=self._folder,
            env=ENVIRONMENT | self._environment,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise Broken(f"`ponder {' '.join(arguments)}` failed: {done.stderr}")
