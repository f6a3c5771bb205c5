"""Connects a command to its servers: the user's own, or else the embedded stack."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from typing import NoReturn, TypeVar

import ponder_migrations
from ponder import redaction
from ponder.errors import PonderError, suggestion
from ponder.models import local_embedder
from ponder.models.catalog import Catalog
from ponder.models.profile import LOCAL, is_file
from ponder.reasoning.stage import STAGES
from ponder.runtime import plugins
from ponder.runtime.context import Runtime
from ponder.runtime.roster import Roster
from ponder.settings import Config, Settings
from ponder.store.postgres.database import Database
from ponder.tools.toolbox import Toolbox
from ponder_service.hosted import unused_key_hint
from ponder_service.local.models.serving import LocalModels
from ponder_service.local.models.weights import weights_on_disk
from ponder_service.local.postgres import Postgres
from ponder_service.local.server import SharedServer
from ponder_service.local.valkey import Valkey
from ponder_service.telemetry import exporting_traces
from ponder_service.terminal import say
from ponder_workers.app import create_app
from ponder_workers.canvas import Canvas
from ponder_workers.health import check_broker
from ponder_workers.worker import Worker

S = TypeVar("S", bound=SharedServer)


class Deployment(ExitStack):
    """Each part starts when it is first used, and all stop when the `with` block ends."""

    def __init__(self, settings: Settings | None = None, *, trusts_folder: bool = True) -> None:
        """Unless it `trusts_folder`, it reads no configuration but the one that is named."""
        super().__init__()
        self._trusts_folder = trusts_folder
        self.settings = settings or Settings.load()
        self.embedded = not (self.settings.database_url or self.settings.redis_url)
        self._embedded_servers: list[SharedServer] = []

    @cached_property
    def config(self) -> Config:
        """With the modules that it names loaded."""
        named = self.settings.config
        config = Config.load(named) if named or self._trusts_folder else Config()
        redaction.guard(config.secret_variables)
        plugins.load(config)
        return config

    @cached_property
    def toolbox(self) -> Toolbox:
        return self.enter_context(closing(Toolbox(self.config)))

    @cached_property
    def catalog(self) -> Catalog:
        config = self.config
        catalog = Catalog(config, self.enter_context(LocalModels(self.settings)).serve)
        for kind in config.stages.keys() - STAGES.keys():
            raise PonderError(
                "invalid_setting",
                f"The configuration has [stages.{kind}], but the stages are "
                f"{', '.join(sorted(STAGES))}.{suggestion(kind, STAGES)}",
            )
        named = [stage.model for stage in config.stages.values()]
        named += [config.default_model, *(model.fallback for model in config.models.values())]
        if config.memory.embedder == LOCAL:
            local_embedder.require_installed()
        for name in filter(None, [*named, config.memory.embedder]):
            catalog.check(name)
        return catalog

    def choose_model(self, name: str | None) -> str:
        """The model for a job that asks for `name`, in a form that means the same to a worker."""
        config = self.config
        name = name or self.settings.model or config.default_model or self._local_by_default
        self.catalog.check(name)
        return str(weights_on_disk(name)) if is_file(name) and name not in config.models else name

    @cached_property
    def _local_by_default(self) -> str:
        if hint := unused_key_hint():
            say(hint, "yellow")
        return LOCAL

    @cached_property
    def unchecked_database(self) -> Database:
        """The database, whatever its schema."""
        if self.embedded:
            url = self._start(Postgres(self.settings)).url
        else:
            url = self.settings.database_url or _missing("PONDER_DATABASE_URL")
        database = Database(url)
        self.callback(database.close)
        return database

    @cached_property
    def database(self) -> Database:
        """The database, with the schema that this release expects."""
        with self.unchecked_database.transaction(seconds=math.inf) as db:
            if self.embedded:
                ponder_migrations.upgrade(db, self.settings.analytics_schema)
            else:
                ponder_migrations.require_usable(db)
        return self.unchecked_database

    @cached_property
    def redis_url(self) -> str:
        if self.embedded:
            return self._start(Valkey(self.settings)).url
        return self.settings.redis_url or _missing("PONDER_REDIS_URL")

    @cached_property
    def canvas(self) -> Canvas:
        app = self.enter_context(create_app(self.redis_url))
        return Canvas(app, self.config, Roster(self.database))

    @cached_property
    def runtime(self) -> Runtime:
        catalog, toolbox, settings = self.catalog, self.toolbox, self.settings
        self.enter_context(exporting_traces())
        return Runtime(
            self.database,
            catalog,
            toolbox,
            self.canvas,
            settings.lease_seconds,
            traces_content=settings.trace_content,
        )

    def require_broker(self) -> None:
        """A worker needs Redis to start. Submitting a job does not."""
        check_broker(self.redis_url)

    def revive(self) -> None:
        """Start again any embedded server that has died."""
        for server in self._embedded_servers:
            server.revive()

    def _start(self, server: S) -> S:
        self._embedded_servers.append(self.enter_context(server.running()))
        return server

    def worker(self, *, queues: Sequence[str], concurrency: int) -> Worker:
        return Worker(self.runtime, self.canvas, queues=queues, concurrency=concurrency)


def _missing(variable: str) -> NoReturn:
    raise PonderError(
        "invalid_setting",
        f"{variable} is not set. Set both PONDER_DATABASE_URL and PONDER_REDIS_URL to use your "
        "own servers, or neither to use the embedded ones.",
    )
