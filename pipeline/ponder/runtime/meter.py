"""Counts what a process does. The sums are kept in Postgres, so that one scrape covers them all."""

import threading
from collections import defaultdict

from ponder.store.deployment import vitals
from ponder.store.deployment.vitals import Series
from ponder.store.postgres.database import Database

COUNTERS: dict[str, tuple[str, tuple[str, ...]]] = {
    "stages": ("Runs of stages, by how they ended.", ("kind", "outcome")),
    "takeovers": ("Stages taken back from a worker whose lease ran out.", ()),
    "retries": ("Attempts at a model or a tool that followed a failed one.", ("kind",)),
    "calls": ("Attempts at a model or a tool whose worker saw them end.", ("model", "status")),
    "tokens": ("Tokens that providers reported.", ("model", "direction")),
    "spend_usd": ("The known cost of calls.", ("model",)),
    "budget_alerts": ("Budgets of tenants and users whose spend passed its share.", ("scope",)),
}
"""Each with its meaning and its labels. No label names a tenant, or anything that one chooses."""

STAGE_BUCKETS = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 180.0, 600.0, float("inf"))


class Meter:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._unsaved: defaultdict[Series, float] = defaultdict(float)

    def count(self, name: str, *labels: str, by: float = 1) -> None:
        with self._lock:
            self._unsaved[name, labels] += by

    def time_stage(self, kind: str, outcome: str, seconds: float) -> None:
        self.count("stages", kind, outcome)
        self.count("stage_seconds", kind, by=seconds)
        self.count("stage_bucket", kind, str(next(top for top in STAGE_BUCKETS if seconds <= top)))

    def save(self, database: Database) -> None:
        """Counts that cannot be saved are kept for the next time."""
        with self._lock:
            counts = dict(self._unsaved)
        if counts:
            with database.transaction() as db:
                vitals.add_counts(db, counts)
            with self._lock:
                left = {key: n - counts.get(key, 0) for key, n in self._unsaved.items()}
                self._unsaved = defaultdict(float, {key: n for key, n in left.items() if n})
