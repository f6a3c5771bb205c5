"""`ponder worker` and `ponder migrate`."""

import time
from contextlib import suppress

import ponder_migrations
from ponder.errors import PonderError
from ponder_service.cli import logs
from ponder_service.deployment import Deployment
from ponder_service.terminal import out, say
from ponder_workers.canvas import queues_in_use

_GRACE_SECONDS = 25
"""Under the 30 s that Kubernetes allows between asking a process to stop and killing it."""


def work(queues: str | None, concurrency: int) -> None:
    with Deployment() as deployment:
        logs.configure(deployment.settings, default="info")
        names = [name.strip() for name in (queues or "").split(",") if name.strip()]
        names = names or queues_in_use(deployment.catalog.config)
        worker = deployment.worker(queues=names, concurrency=concurrency)
        with worker.running():
            with suppress(KeyboardInterrupt):
                say(f"Worker {worker.name} is ready: {concurrency} slots for {', '.join(names)}.")
                while worker.alive:
                    time.sleep(0.5)
                raise PonderError("worker_failed", "Celery stopped. Its log is above.")
            with suppress(KeyboardInterrupt):
                say(f"Stopping within {_GRACE_SECONDS} s. Press Ctrl-C again to stop now.")
                worker.drain(_GRACE_SECONDS)


def migrate() -> None:
    with Deployment() as deployment:
        with deployment.unchecked_database.transaction() as db:
            changed = ponder_migrations.upgrade(db)
        out.print("The schema is now up to date." if changed else "The schema was up to date.")
