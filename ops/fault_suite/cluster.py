"""A deployment whose every part can be made to fail: servers, network, workers and the API."""

import json
import os
import subprocess
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import redis
from sqlalchemy import insert

from fault_suite.relay import TcpRelay
from ponder.store import tables
from ponder.store.tenancy import tenants
from ponder.testing.processes import Broken, LoggedProcess, bare_environment, until
from ponder.testing.stack import Stack
from ponder_service.local.postgres import Postgres
from ponder_service.local.process import ServerProcess
from ponder_service.local.valkey import Valkey

Server = Postgres | Valkey


class Cluster(Stack):
    def __init__(self, config: str, folder: Path, plugins: Sequence[str] = ()) -> None:
        modules = json.dumps([f"fault_suite.plugins.{name}" for name in plugins])
        super().__init__(f"modules = {modules}\n{config}", folder)
        self.relays: dict[Server, TcpRelay] = {}
        self.workers: list[LoggedProcess] = []
        self._retired: list[LoggedProcess] = []

    def put_relays_between(self) -> None:
        """Ponder's processes will reach each server through a relay that can be made to fail."""
        postgres, valkey = self.servers
        servers: dict[str, Server] = {"PONDER_DATABASE_URL": postgres, "PONDER_REDIS_URL": valkey}
        for variable, server in servers.items():
            self.relays[server] = self.enter_context(closing(TcpRelay(server.url)))
            self.variables[variable] = self.relays[server].url

    def start(self, *, workers: int, slots: int) -> None:
        self.redis = self.enter_context(closing(redis.Redis.from_url(self.redis_url)))
        self.variables["PYTHONPATH"] = str(Path(__file__).parents[1])  # for the plugins
        self._slots = slots
        for _ in range(workers):
            self.add_worker()
        self.api = self.spawn_api()
        for worker in self.workers:
            worker.await_ready()

    def add_worker(self) -> LoggedProcess:
        self.workers.append(self.spawn("worker", "--concurrency", self._slots))
        return self.workers[-1]

    def retire(self, process: LoggedProcess) -> None:
        """Stop it as a deploy does, never to be revived."""
        self._retired.append(process)
        process.stop()

    def replace_api(self) -> None:
        old, self.api = self.api, self.spawn_api()
        self.retire(old)

    def migrate(self) -> None:
        environment = bare_environment() | self.variables
        subprocess.run([*self.program, "migrate"], cwd=self.folder, env=environment, check=True)

    def add_tenant(self, name: str, limits: dict[str, Any]) -> str:
        """Gives its admin key. It names no other column, because the schema may be an old one."""
        with self.database.transaction() as db:
            row = insert(tables.tenants).values(name=name, **limits)
            tenant_id = db.execute(row.returning(tables.tenants.c.id)).scalar_one()
            return tenants.issue_key(db, tenant_id, "admin")

    def sql(self, query: str, *values: object) -> list[Any]:
        """Raises `Unavailable` while Postgres is down."""
        with self.database.transaction() as db:
            return list(db.exec_driver_sql(query, values or None))

    def stop(self, server: Server, stop_signal: int) -> None:
        if not (noted := ServerProcess.noted_in(server.folder)):
            raise Broken(f"{server.name} is not running.")
        os.kill(noted.pid, stop_signal)
        until(lambda: not noted.alive, 60)

    def start_again(self, server: Server) -> None:
        server.revive()
        self.relays[server].target = urlsplit(server.url)  # Its port may have been taken meanwhile.

    def revive(self) -> None:
        """Start whatever has ended, as a supervisor would."""
        ended = [each for each in self.processes if each.ended and each not in self._retired]
        for process in ended:
            process.start()
        for process in ended:
            process.await_ready()
