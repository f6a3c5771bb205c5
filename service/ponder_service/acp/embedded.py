"""The servers, a worker and an API on a loopback port, for an agent that was given no API."""

from collections.abc import Iterator
from contextlib import contextmanager

from ponder.settings import Settings
from ponder.store.tables import DEFAULT_TENANT
from ponder.store.tenancy import tenants
from ponder_service import logs
from ponder_service.api import create_app
from ponder_service.api.loopback import on_loopback
from ponder_service.deployment import Deployment
from ponder_workers.canvas import queues_in_use
from ponder_workers.periodic import every

_CONCURRENCY = 16


@contextmanager
def running(settings: Settings) -> Iterator[tuple[str, str]]:
    """Gives the API's address and a key, both good until the block ends."""
    logs.configure(settings, default="warning")
    # An editor starts this in whichever project is open, and a ponder.toml can name code to run.
    with Deployment(settings, trusts_folder=False) as deployment:
        model, runtime = deployment.choose_model(None), deployment.runtime
        deployment.enter_context(every(1, deployment.revive, name="reviver"))
        deployment.require_broker()
        worker = deployment.worker(queues=queues_in_use(runtime.config), concurrency=_CONCURRENCY)
        deployment.enter_context(worker.running())

        app = create_app(runtime, default_model=model, redis_url=deployment.redis_url)
        with runtime.database.transaction() as db:
            key = tenants.issue_key(db, tenants.named(db, DEFAULT_TENANT), "admin")
        try:
            with on_loopback(app) as url:
                yield url, key
        finally:
            with runtime.database.transaction() as db:
                tenants.revoke_key(db, key)
