"""Real servers, workers and commands for the tests. Only the model is scripted."""

import json
import subprocess
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import psutil
import redis

from forks import ForkedPonder
from ponder.runtime.readers.visibility import OPERATOR
from ponder.testing import ScriptedModel
from ponder.testing.processes import PONDER as PONDER
from ponder.testing.processes import until
from ponder.testing.servers import execute, fresh_database
from ponder.testing.stack import Stack
from ponder_service.deployment import Deployment
from ponder_service.local.process import ServerProcess

ROOT = Path(__file__).parent.parent
EASY = "list all facilities"
HARD = (
    "analyze all facilities, identify contamination patterns, compare with historical data, "
    "and suggest improvements"
)
UNBOOKED = """
    SELECT (SELECT coalesce(sum(coalesce(cost_usd, reserved_usd)), 0) FROM ponder.calls)
         - (SELECT coalesce(sum(committed_usd + in_flight_usd), 0) FROM ponder.spending)
"""


def eventually(condition, seconds=90):
    """Wait for a truthy value and return it. The limit only ends a hung test."""
    value = until(condition, seconds)
    assert value, "the condition never held"
    return value


def _popen(command, arguments, **options):
    """With no `command`, Ponder is forked. With one, such as `PONDER`, it starts from nothing."""
    words = [*(command or ()), *map(str, arguments)]
    return (subprocess.Popen if command else ForkedPonder)(words, **options)


_start = partial(_popen, stdout=subprocess.PIPE, text=True, start_new_session=True)


def ponder(*arguments, input="", command=None, timeout=170, **options):
    pipe = subprocess.PIPE
    with _start(command, arguments, stdin=pipe, stderr=pipe, **options) as process:
        try:
            streams = process.communicate(input, timeout)
        finally:
            process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, *streams)


def ponder_json(*arguments, **options):
    done = ponder(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@contextmanager
def in_background(*arguments, stderr=subprocess.PIPE, command=None):
    with _start(command, arguments, stdin=subprocess.DEVNULL, stderr=stderr) as process:
        try:
            yield process
        finally:
            process.kill()


class Site(Stack):
    """One deployment of Ponder. Its settings are in the environment, for commands too."""

    def __init__(self, postgres_url, redis_url, folder, monkeypatch):
        super().__init__(folder=folder, shared=(postgres_url, redis_url))
        self._postgres_url = postgres_url
        self.redis = self.enter_context(redis.Redis.from_url(redis_url))
        self.redis.flushall()
        self.model = self.enter_context(ScriptedModel())
        self.configure("")
        monkeypatch.chdir(folder)
        for name, value in (self.variables | {"PONDER_LEASE_SECONDS": "4"}).items():
            monkeypatch.setenv(name, value)

    def new_database(self, template="template1"):
        return self.enter_context(fresh_database(self._postgres_url, template))

    def configure(self, more):
        """Add to the scripted model's table in ponder.toml, or add tables after it."""
        self.config_file.write_text(self.model.config() + more)

    def sql(self, query, *values, url=None):
        return execute(url or self.url, query, *values)

    @cached_property
    def deployment(self):
        """It reads the environment as a command does, so a test may change that first."""
        return self.enter_context(Deployment())

    @property
    def runtime(self):
        return self.deployment.runtime

    def start_worker(self, concurrency=8, queues=("ponder",)):
        return super().start_worker(concurrency, queues)

    def spawn_workers(self, count, *flags, command=None):
        """`ponder worker` processes, by the names that they work under."""
        starter = partial(_popen, command)
        workers = [self.spawn("worker", *flags, starter=starter) for _ in range(count)]
        return {worker.await_ready().name: worker.child for worker in workers}

    def submitter(self, tenant="default"):
        """It takes a model's name unchecked, so that a test can see what a worker makes of it."""
        return replace(super().submitter(tenant), choose_model=lambda name: name or "scripted")

    def submit(self, query=EASY, model="scripted", tenant="default", **fields):
        return self.start_job({"query": query, "model": model, **fields}, tenant)

    def read(self, reader, job_id):
        with self.database.transaction() as db:
            return reader(db, job_id)

    def events(self, job_id):
        return self.read(partial(OPERATOR.events, after=0, limit=100_000), job_id)

    def notices(self, job_id):
        return {s.data["code"]: s.content for s in self.steps(job_id) if s.type == "notice"}

    def calls(self, job_id, stage="%"):
        query = "SELECT * FROM analytics.calls WHERE request_id = %s AND stage LIKE %s"
        return self.sql(f"{query} ORDER BY started_at", job_id, stage)

    def asked(self, stage):
        """The requests that the model saw from a stage's key or kind."""
        return [
            request for request in self.model.requests if stage in (request.stage, request.kind)
        ]

    def finish(self, job_id):
        """Wait until the job is at rest, and check everything that must hold of any record."""
        eventually(lambda: not self.job(job_id).active)
        return self.audit(job_id)

    def run(self, query=EASY, **fields):
        if not self.sql("SELECT FROM ponder.workers"):
            self.start_worker()
        return self.finish(self.submit(query, **fields))

    def audit(self, job_id):
        job, steps, events = self.job(job_id), self.steps(job_id), self.events(job_id)
        calls = self.calls(job_id)
        assert [step.number for step in steps] == list(range(1, len(steps) + 1))
        assert [event.id for event in events] == list(range(1, len(events) + 1))
        assert [event.step for event in events if event.type == "reasoning.step"] == steps
        last = {"cancelled": "aborted"}.get(job.status, job.status)
        assert events[-1].type == f"reasoning.{last}"

        paired = Counter((step.correlation_id, step.type) for step in steps if step.correlation_id)
        kinds = ("tool_call", "tool_result")
        paired.update((w.id, "tool_result") for w in job.waits if w.waiting_for == "tool_result")
        assert paired == Counter((call.correlation_id, kind) for call in calls for kind in kinds)
        seen = Counter(r.stage for r in self.model.requests if r.request_id == str(job.id))
        assert not seen - Counter(call.stage for call in calls), "a request has no ledger row"

        metrics = job.metrics
        assert metrics.total_steps == len(steps)
        counted = Counter(llm=metrics.llm_calls, tool=metrics.tool_calls)
        assert counted == Counter(call.kind for call in calls)
        assert metrics.total_tokens == sum(step.tokens or 0 for step in steps)
        if metrics.total_cost_usd is not None:
            assert metrics.total_cost_usd == sum(call.cost_usd or 0 for call in calls)
            assert metrics.total_cost_usd == sum(step.cost_usd or 0 for step in steps)
        assert self.sql(UNBOOKED) == [(0,)]
        [chain] = self.sql("SELECT * FROM analytics.chains WHERE request_id = %s", job_id)
        for name, value in metrics.model_dump(exclude={"reserved_usd", "children_usd"}).items():
            assert getattr(chain, name) == value
        return job


def refusal(done):
    """The one clear message of a command that was refused."""
    assert done.returncode not in (0, None)
    assert done.stdout == ""
    assert len(done.stderr.strip().splitlines()) == 1, done.stderr
    return done.stderr


def left_running(home):
    """The servers and janitors of an embedded stack that are still alive."""
    servers = filter(None, map(ServerProcess.noted_in, home.iterdir()))
    processes = psutil.process_iter(["cmdline"], ad_value=[])
    return [server.command for server in servers if server.alive] + [
        process.info["cmdline"]
        for process in processes
        if str(home) in " ".join(process.info["cmdline"] or [])
    ]
