"""Real servers, workers and commands for the tests. Only the model is scripted."""

import json
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from functools import cache, cached_property, partial
from pathlib import Path
from uuid import uuid4

import httpx
import psutil
import psycopg
import redis
from psycopg.rows import namedtuple_row

import ponder_migrations
from forks import ForkedPonder
from ponder import Client
from ponder.records.request import Request
from ponder.runtime.jobs import admission
from ponder.runtime.jobs.submission import Submitter
from ponder.runtime.readers.visibility import OPERATOR
from ponder.store import chains
from ponder.store.database import Database
from ponder.store.tenancy import tenants
from ponder.testing import ScriptedModel
from ponder_service.api import create_app
from ponder_service.api.loopback import on_loopback
from ponder_service.deployment import Deployment
from ponder_service.local.process import ServerProcess

ROOT = Path(__file__).parent.parent
PONDER = [sys.executable, "-P", "-m", "ponder_service.cli"]
EASY = "list all facilities"
HARD = (
    "analyze all facilities, identify contamination patterns, compare with historical data, "
    "and suggest improvements"
)
UNBOOKED = """
    SELECT (SELECT coalesce(sum(coalesce(cost_usd, reserved_usd)), 0) FROM ponder.calls)
         - (SELECT coalesce(sum(committed_usd + in_flight_usd), 0) FROM ponder.spending)
"""


def docker_answers():
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except docker.errors.DockerException:
        return False


def start_containers(stack):
    from testcontainers.postgres import PostgresContainer
    from testcontainers.redis import RedisContainer

    postgres = stack.enter_context(PostgresContainer("postgres:15", driver=None))
    broker = stack.enter_context(RedisContainer("redis:7"))
    address = f"{broker.get_container_host_ip()}:{broker.get_exposed_port(6379)}"
    return postgres.get_connection_url(), f"redis://{address}/0"


def skip_disk_flushes(postgres_url):
    """Flushes guard against a crash of the machine, which no test's database needs to outlive."""
    with psycopg.connect(postgres_url, autocommit=True) as db:
        db.execute("ALTER SYSTEM SET fsync = off")
        db.execute("ALTER SYSTEM SET full_page_writes = off")
        db.execute("SELECT pg_reload_conf()")


@cache
def migrated_template(postgres_url):
    """The name of a database with the current schema, for each site to copy."""
    name = "migrated"
    with psycopg.connect(postgres_url, autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name}")
    url = f"{postgres_url.rpartition('/')[0]}/{name}"
    with closing(Database(url)) as database, database.transaction() as db:
        ponder_migrations.upgrade(db)
    return name


def eventually(condition, seconds=90):
    """Wait for a truthy value and return it. The limit only ends a hung test."""
    started = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, "the condition never held"
        # Each look takes processor time from the work that it is waiting for.
        time.sleep(min(0.03 + waited / 20, 0.2))
    return value


def _start(arguments, command, **options):
    """With no `command`, Ponder is forked. With one, such as `PONDER`, it starts from nothing."""
    words = [*(command or ()), *map(str, arguments)]
    start = subprocess.Popen if command else ForkedPonder
    return start(words, stdout=subprocess.PIPE, text=True, start_new_session=True, **options)


def ponder(*arguments, input="", command=None, timeout=170, **options):
    pipe = subprocess.PIPE
    with _start(arguments, command, stdin=pipe, stderr=pipe, **options) as process:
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
    with _start(arguments, command, stdin=subprocess.DEVNULL, stderr=stderr) as process:
        try:
            yield process
        finally:
            process.kill()


class Site(ExitStack):
    """One deployment of Ponder. Its settings are in the environment, for commands too."""

    def __init__(self, postgres_url, redis_url, folder, monkeypatch):
        super().__init__()
        self._postgres_url = postgres_url
        self.folder = folder
        self.redis = self.enter_context(redis.Redis.from_url(redis_url))
        self.redis.flushall()
        self.url = self.new_database(template=migrated_template(postgres_url))
        self.database = Database(self.url)
        self.callback(self.database.close)
        self.model = self.enter_context(ScriptedModel())
        self.configure("")
        monkeypatch.chdir(folder)
        monkeypatch.setenv("PONDER_DATABASE_URL", self.url)
        monkeypatch.setenv("PONDER_REDIS_URL", redis_url)
        monkeypatch.setenv("PONDER_HOME", str(folder / "home"))
        monkeypatch.setenv("PONDER_LEASE_SECONDS", "4")

    def new_database(self, template="template1"):
        name = f"test_{uuid4().hex}"
        self.sql(f"CREATE DATABASE {name} TEMPLATE {template}", url=self._postgres_url)
        self.callback(self.sql, f"DROP DATABASE {name} WITH (FORCE)", url=self._postgres_url)
        return f"{self._postgres_url.rpartition('/')[0]}/{name}"

    def configure(self, more):
        """Add to the scripted model's table in ponder.toml, or add tables after it."""
        (self.folder / "ponder.toml").write_text(self.model.config() + more)

    def sql(self, query, *values, url=None):
        with psycopg.connect(url or self.url, autocommit=True, row_factory=namedtuple_row) as db:
            cursor = db.execute(query, values or None)
            return cursor.fetchall() if cursor.description is not None else None

    @cached_property
    def deployment(self):
        return self.enter_context(Deployment())

    @property
    def runtime(self):
        return self.deployment.runtime

    def start_worker(self, concurrency=8, queues=("ponder",)):
        """A Celery worker on this process's threads, which knows the tests' own strategies."""
        worker = self.deployment.worker(queues=queues, concurrency=concurrency)
        return self.enter_context(worker.running())

    def spawn_workers(self, count, *flags, command=None):
        """`ponder worker` processes, by the names that they work under."""
        logs = {}
        for _ in range(count):
            log = self.folder / f"worker-{uuid4().hex}.log"
            stderr = self.enter_context(log.open("w"))
            logs[log] = self.enter_context(
                in_background("worker", *flags, stderr=stderr, command=command)
            )

        def name_in(log):
            assert logs[log].poll() is None, log.read_text()
            ready = [line for line in log.read_text().splitlines() if line.startswith("Worker ")]
            return ready and ready[0].split()[1]

        return {eventually(lambda log=log: name_in(log)): logs[log] for log in logs}

    def tenant(self, name="default", **limits):
        with self.database.transaction() as db:
            if name not in [tenant.name for tenant in tenants.every(db)]:
                tenants.add(db, name)
            return tenants.set_limits(db, name, limits)

    def key(self, tenant="default", role="admin"):
        owner = self.tenant(tenant)
        with self.database.transaction() as db:
            return tenants.issue_key(db, owner, role)

    def submit(self, query=EASY, model="scripted", tenant="default", **fields):
        submitter = Submitter(self.runtime, self.tenant(tenant), lambda name: name)
        receipt = submitter.submit(Request.parse({"query": query, "model": model, **fields}))
        admission.admit(self.runtime)
        return receipt.id

    @cached_property
    def api_url(self):
        """The address of the HTTP API, served by a thread of this process."""
        app = create_app(
            self.runtime, default_model="scripted", redis_url=self.deployment.redis_url
        )
        return self.enter_context(on_loopback(app))

    def client(self, tenant="default", role="admin"):
        return self.enter_context(Client(self.api_url, self.key(tenant, role)))

    def http(self, tenant="default", role="admin"):
        headers = {"Authorization": f"Bearer {self.key(tenant, role)}"}
        return self.enter_context(httpx.Client(base_url=self.api_url, headers=headers, timeout=90))

    def read(self, reader, job_id):
        with self.database.transaction() as db:
            return reader(db, job_id)

    def job(self, job_id):
        return self.read(chains.job, job_id)

    def steps(self, job_id):
        return self.read(chains.steps_of, job_id)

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
        for name, value in metrics.model_dump(exclude={"reserved_usd"}).items():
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
