"""What the runtime is handed, and the rule that it commits before it publishes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from uuid import UUID

from sqlalchemy import Connection

from ponder.models.catalog import Catalog
from ponder.runtime.jobs.backlogs import Backlogs
from ponder.runtime.jobs.bookmarks import Bookmark, Bookmarks
from ponder.runtime.meter import Meter
from ponder.settings import Config
from ponder.store.database import Database
from ponder.tools.toolbox import Toolbox


@dataclass(frozen=True)
class Delivery:
    """Stages for the broker to carry to workers."""

    request_id: UUID
    kinds: Mapping[str, str]
    """Each stage's kind, by its key."""
    private_worker: str | None
    chord: bool = False
    """Whether the job is to be advanced once, after all of them, and not after each."""


@dataclass
class Change:
    """A transaction, with what to publish and to keep if it commits."""

    db: Connection
    deliveries: list[Delivery] = field(default_factory=list)
    bookmarks: list[Bookmark] = field(default_factory=list)


@dataclass(frozen=True)
class Runtime:
    database: Database
    catalog: Catalog
    toolbox: Toolbox
    dispatch: Callable[[Delivery], None]
    """It may lose, repeat or delay a delivery, but must not raise."""
    lease_seconds: float
    traces_content: bool = False
    meter: Meter = field(default_factory=Meter)
    backlogs: Backlogs = field(default_factory=Backlogs)
    bookmarks: Bookmarks = field(default_factory=Bookmarks)

    @property
    def config(self) -> Config:
        return self.catalog.config

    @property
    def resend_seconds(self) -> float:
        """How long a stage may stay unclaimed before its message is first taken for lost."""
        return self.lease_seconds / 2

    @contextmanager
    def change(self) -> Iterator[Change]:
        with self.database.transaction() as db:
            change = Change(db)
            yield change
        for bookmark in change.bookmarks:
            self.bookmarks.keep(bookmark)
        for delivery in change.deliveries:
            self.dispatch(delivery)
