"""A deployment of the suite's own: Postgres, Redis, workers and the API, all on loopback."""

import json
import os
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import redis

import ponder_migrations
from fault_suite.processes import Process, clean_environment, until
from fault_suite.relay import Relay
from ponder.settings import Settings
from ponder.store.database import Database
from ponder.store.tenancy import tenants
from ponder_service.local.postgres import Postgres
from ponder_service.local.process import ServerProcess
from ponder_service.local.valkey import Valkey


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.workers, self.api, self.relays = [], None, {}

    def start(self, config, *, workers, slots, plugins=(), lease_seconds=None, relayed=False):
        """With `relayed`, Ponder reaches each server through a relay that can be made to fail."""
        embedded = Settings(home=self.folder / "servers")
        self.postgres = self.enter_context(Postgres(embedded).running())
        self.redis = self.enter_context(Valkey(embedded).running())
        self._database = self.enter_context(closing(Database(self.postgres.url, connections=1)))
        with self._database.transaction() as db:
            ponder_migrations.upgrade(db)
        if relayed:
            for server in (self.postgres, self.redis):
                self.relays[server] = self.enter_context(closing(Relay(server.url)))

        modules = json.dumps([f"fault_suite.plugins.{name}" for name in plugins])
        (self.folder / "ponder.toml").write_text(f"modules = {modules}\n{config}")
        self._environment = clean_environment() | {
            "PONDER_HOME": str(self.folder / "home"),
            "PONDER_DATABASE_URL": self.relays.get(self.postgres, self.postgres).url,
            "PONDER_REDIS_URL": self.relays.get(self.redis, self.redis).url,
            "PONDER_LEASE_SECONDS": str(lease_seconds or ""),
        }
        self.api = self._spawn("api.log", "api", "--port", 0)
        self.workers = [
            self._spawn(f"worker-{number}.log", "worker", "--concurrency", slots)
            for number in range(1, workers + 1)
        ]
        for process in self.processes:
            process.await_ready()

    @property
    def processes(self):
        return [self.api, *self.workers]

    def add_tenant(self, name, **limits):
        """Gives the tenant's key."""
        with self._database.transaction() as db:
            tenants.add(db, name)
            return tenants.issue_key(db, tenants.set_limits(db, name, limits), "admin")

    def sql(self, query, *values):
        with self._database.transaction() as db:
            return db.exec_driver_sql(query, values or None).all()

    def ask_redis(self, *command):
        with redis.Redis.from_url(self.redis.url) as client:
            return client.execute_command(*command)

    def stop(self, server, stop_signal):
        noted = ServerProcess.noted_in(server.folder)
        os.kill(noted.pid, stop_signal)
        until(lambda: not noted.alive, 60)

    def start_again(self, server):
        server.revive()
        self.relays[server].target = urlsplit(server.url)  # Its port may have been taken meanwhile.

    def revive(self):
        """Start whatever has ended, as a supervisor would."""
        ended = [process for process in self.processes if process.ended]
        for process in ended:
            process.start()
        for process in ended:
            process.await_ready()

    def _spawn(self, log, *arguments):
        process = Process(self.folder / log, self._environment, *arguments)
        self.callback(process.kill)
        return process
