"""What the runtime is handed, and the rule that it commits before it publishes."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol
from uuid import UUID

from sqlalchemy import Connection

from ponder.models.catalog import Catalog
from ponder.runtime.jobs.bookmarks import Bookmark, Bookmarks
from ponder.runtime.meter import Meter
from ponder.runtime.submission.backlogs import Backlogs
from ponder.settings import Config
from ponder.store.costs.parts import LastParts
from ponder.store.postgres.database import Database
from ponder.store.work.jobs import Address
from ponder.tools.toolbox import Toolbox


@dataclass(frozen=True)
class Delivery:
    """A job's tasks, for the broker to carry to workers."""

    job: Address
    kinds: Mapping[str, str] = field(default_factory=dict)
    """Each stage's kind, by its key. With no stage, the task is to advance the job."""
    chord: bool = False
    """Whether the job is to be advanced once, after all of them, and not after each."""


class Broker(Protocol):
    """It may lose, repeat or delay a task, but must not raise."""

    def dispatch(self, delivery: Delivery) -> None: ...

    def redispatch(self, deliveries: Sequence[Delivery]) -> None:
        """Send only the tasks that are not already in a queue."""

    def prepare(self) -> None:
        """Look up where tasks can go, so that no dispatch has to wait for that."""

    def report_failure(self, job_id: UUID, code: str) -> None:
        """Tell whoever watches the tasks that a job has failed, which no task may show."""


@dataclass
class Change:
    """A transaction, with what to publish and to keep if it commits."""

    db: Connection
    deliveries: list[Delivery] = field(default_factory=list)
    bookmarks: list[Bookmark] = field(default_factory=list)
    failures: dict[UUID, str] = field(default_factory=dict)
    """The error code of each job that it fails."""
    freed_slot: bool = False
    """Whether a job has stopped running."""


@dataclass(frozen=True)
class Runtime:
    database: Database
    catalog: Catalog
    toolbox: Toolbox
    broker: Broker
    lease_seconds: float
    traces_content: bool = False
    meter: Meter = field(default_factory=Meter)
    backlogs: Backlogs = field(default_factory=Backlogs)
    bookmarks: Bookmarks = field(default_factory=Bookmarks)
    last_parts: LastParts = field(default_factory=LastParts)
    may_admit: threading.Event = field(default_factory=threading.Event)
    """Set when a job is queued or a slot is freed. One admission then serves all who set it."""

    @property
    def config(self) -> Config:
        return self.catalog.config

    @property
    def resend_seconds(self) -> float:
        """How long a stage may stay unclaimed before its message is looked for."""
        return self.lease_seconds / 2

    @contextmanager
    def change(self) -> Iterator[Change]:
        with self.database.transaction() as db:
            change = Change(db)
            yield change
        if change.freed_slot:
            self.may_admit.set()
        for bookmark in change.bookmarks:
            self.bookmarks.keep(bookmark)
        for delivery in change.deliveries:
            self.broker.dispatch(delivery)
        for job_id, code in change.failures.items():
            self.broker.report_failure(job_id, code)
