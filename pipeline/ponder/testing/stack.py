"""The private harness under `Trial`, the tests, the fault suite, the benchmarks and the replays."""

import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import UUID

import httpx

from ponder import Client
from ponder.records.job import Job, Role
from ponder.records.request import Request
from ponder.records.step import Step
from ponder.records.tools import User
from ponder.runtime.jobs import admission
from ponder.runtime.readers.visibility import OPERATOR
from ponder.runtime.submission.submitter import Submitter
from ponder.settings import Settings
from ponder.store import chains
from ponder.store.deployment import demand
from ponder.store.postgres.database import Database
from ponder.store.tables import DEFAULT_TENANT
from ponder.store.tenancy import tenants
from ponder.testing.processes import PONDER, LoggedProcess, Starter, bare_environment
from ponder.testing.servers import fresh_database, migrated, migrated_template, running_servers
from ponder_service.api import create_app
from ponder_service.api.loopback import on_loopback
from ponder_service.deployment import Deployment
from ponder_service.local.postgres import Postgres
from ponder_service.local.valkey import Valkey
from ponder_service.operations import Operations
from ponder_workers.worker import Worker


class Stack(ExitStack):
    """A throwaway Ponder. Each part starts when first used, and stops when the block ends."""

    def __init__(
        self, config: str = "", folder: Path | None = None, *, shared: Sequence[str] = ()
    ) -> None:
        """`config` becomes the `ponder.toml` in `folder`, which is temporary unless given.

        With `shared`, the URLs of a Postgres and a Redis, it starts only a database of its own.
        """
        super().__init__()
        self.folder = folder or Path(self.enter_context(TemporaryDirectory(prefix="ponder-")))
        self.config_file = self.folder / "ponder.toml"
        self.config_file.write_text(config, "utf-8")
        self.processes: list[LoggedProcess] = []
        self.program = PONDER
        if shared:
            server_url, self.redis_url = shared
            self.url = self.enter_context(fresh_database(server_url, migrated_template(server_url)))

    @cached_property
    def servers(self) -> tuple[Postgres, Valkey]:
        return self.enter_context(running_servers(self.folder))

    @property
    def server_urls(self) -> list[str]:
        """For other stacks to share."""
        return [server.url for server in self.servers]

    @cached_property
    def url(self) -> str:
        return migrated(self.servers[0].url)

    @cached_property
    def redis_url(self) -> str:
        return self.servers[1].url

    @cached_property
    def database(self) -> Database:
        return self.enter_context(closing(Database(self.url)))

    @cached_property
    def deployment(self) -> Deployment:
        # Whatever servers and model the environment names are the developer's real ones.
        ours: dict[str, Any] = {"database_url": self.url, "redis_url": self.redis_url}
        settings = Settings(home=self.folder / "home", config=self.config_file, model=None, **ours)
        return self.enter_context(Deployment(settings))

    @cached_property
    def variables(self) -> dict[str, str]:
        """What leads a `ponder` process to this stack. Later processes get any change."""
        return {
            "PONDER_HOME": str(self.folder / "home"),
            "PONDER_DATABASE_URL": self.url,
            "PONDER_REDIS_URL": self.redis_url,
        }

    @cached_property
    def api_url(self) -> str:
        """The address of the HTTP API. Unless one was spawned, a thread here serves it."""
        runtime, model = self.deployment.runtime, self.submitter().choose_model(None)
        app = create_app(runtime, default_model=model, redis_url=self.deployment.redis_url)
        return self.enter_context(on_loopback(app))

    def start_worker(self, concurrency: int = 8, queues: Sequence[str] = ()) -> Worker:
        """On this process's threads, so it knows the strategies and tools declared here."""
        queues = queues or self.deployment.config.queues
        worker = self.deployment.worker(queues=queues, concurrency=concurrency)
        return self.enter_context(worker.running())

    def spawn(self, command: str, *flags: object, starter: Starter | None = None) -> LoggedProcess:
        """`ponder COMMAND` as a process, which logs to `COMMAND-N.log` in the folder."""
        words = [command, *map(str, flags)]
        if starter:
            starter = partial(starter, words)
        else:
            environment = bare_environment() | self.variables
            starter = partial(subprocess.Popen, [*self.program, *words], env=environment)
        log = self.folder / f"{command}-{len(self.processes) + 1}.log"
        self.processes.append(self.enter_context(LoggedProcess(starter, log)))
        return self.processes[-1]

    def spawn_api(self, command: str = "api", *flags: object) -> LoggedProcess:
        """The clients that are made from now on ask this process."""
        api = self.spawn(command, "--port", 0, *flags).await_ready()
        self.api_url = api.name
        return api

    def tenant(self, name: str = DEFAULT_TENANT, **limits: Any) -> tenants.Tenant:
        """It is added if it is new."""
        with self.database.transaction() as db:
            if name not in [tenant.name for tenant in tenants.every(db)]:
                tenants.add(db, name)
            return tenants.set_limits(db, name, limits)

    def key(self, tenant: str = DEFAULT_TENANT, role: Role = "admin") -> str:
        owner = self.tenant(tenant)
        with self.database.transaction() as db:
            return tenants.issue_key(db, owner.id, role)

    def client(self, tenant: str = DEFAULT_TENANT, role: Role = "admin") -> Client:
        return self.enter_context(Client(self.api_url, self.key(tenant, role)))

    def http(self, tenant: str = DEFAULT_TENANT, role: Role = "admin") -> httpx.Client:
        headers = {"Authorization": f"Bearer {self.key(tenant, role)}"}
        return self.enter_context(httpx.Client(base_url=self.api_url, headers=headers, timeout=90))

    def submitter(self, tenant: str = DEFAULT_TENANT) -> Submitter:
        return Submitter(self.deployment.runtime, self.tenant(tenant), self.deployment.choose_model)

    def start_job(self, fields: dict[str, Any], tenant: str = DEFAULT_TENANT) -> UUID:
        receipt = self.submitter(tenant).submit(Request.parse(fields))
        admission.admit(self.deployment.runtime)
        return receipt.id

    def operations(self, identity: str) -> Operations:
        """Those of an admin of every tenant."""
        user = User(tenant=DEFAULT_TENANT, role="admin")
        return Operations(self.deployment, OPERATOR, user, identity)

    def unmet(self) -> list[str]:
        """What active jobs need, and the workers lack."""
        with self.database.statements() as db:
            return list(demand.unmet(db))

    def job(self, job_id: UUID) -> Job:
        with self.database.transaction() as db:
            return chains.job(db, job_id)

    def steps(self, job_id: UUID) -> list[Step]:
        with self.database.transaction() as db:
            return chains.steps_of(db, job_id)
