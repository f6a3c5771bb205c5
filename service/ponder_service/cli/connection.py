"""Chooses a command's backend."""

from collections.abc import Iterator
from contextlib import contextmanager

from ponder.settings import Settings
from ponder_service.backend import Backend, Remote


@contextmanager
def connect(*, may_work: bool = True, tenant: str | None = None) -> Iterator[Backend]:
    """If it `may_work`, a direct backend runs jobs itself when no worker is there to."""
    settings = Settings.load()
    if settings.url:
        with Remote(settings) as remote:
            if tenant:
                remote.require_tenant(tenant)
            yield remote
    else:
        from ponder_service.deployment import Deployment
        from ponder_service.direct import Direct

        with Deployment(settings) as deployment:
            yield Direct(deployment, may_work=may_work, tenant=tenant)
