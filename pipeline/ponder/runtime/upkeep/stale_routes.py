"""Finds the routes whose models have changed, whether or not any job takes them."""

import time
from dataclasses import dataclass

from ponder.runtime.context import Runtime
from ponder.runtime.routing.routes import reviewed
from ponder.store.tenancy import routes

_EVERY_SECONDS = 60


@dataclass
class StaleRoutes:
    runtime: Runtime
    _due: float = 0

    def __call__(self) -> None:
        if time.monotonic() >= self._due:
            with self.runtime.database.transaction() as db:
                for row in routes.newest(db, None):
                    reviewed(db, self.runtime.catalog, row)
            self._due = time.monotonic() + _EVERY_SECONDS
