"""Makes a stage lose its lease at a chosen point, which is what a worker's death does to it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from sqlalchemy import update

from ponder.reasoning.stage import Stage
from ponder.runtime.stage.engine import Engine
from ponder.runtime.stage.journal import Journal
from ponder.runtime.upkeep.lost_leases import reclaim_stages
from ponder.store.postgres.clock import after
from ponder.store.tables import stages
from ponder.store.work import jobs
from ponder.store.work.leases import LeaseLost


@dataclass
class Crash:
    """It happens once."""

    name: str
    """A stage's key or its kind."""
    after_calls: int | None
    _calls: Iterator[int] = field(default_factory=lambda: count(1))
    _happened: bool = False

    @contextmanager
    def awaiting(self, stage: Stage[..., Any]) -> Iterator[None]:
        own = stage.function

        def plain(engine: Engine, /, *arguments: Any, **named: Any) -> Any:
            with self._watching(engine._journal):
                return own(engine, *arguments, **named)

        async def awaited(engine: Engine, /, *arguments: Any, **named: Any) -> Any:
            with self._watching(engine._journal):
                return await own(engine, *arguments, **named)

        stage.function = awaited if stage.is_async else plain
        try:
            yield
        finally:
            stage.function = own

    @contextmanager
    def _watching(self, journal: Journal) -> Iterator[None]:
        is_chosen = self.name in (journal.lease.key, journal.invocation.stage.kind)
        if is_chosen and self.after_calls:
            journal.close_call = self._counting(journal, journal.close_call)  # type: ignore[method-assign]
        yield
        if is_chosen:
            self._happen(journal)

    def _counting(self, journal: Journal, close: Callable[..., None]) -> Callable[..., None]:
        def counted(*arguments: Any, **named: Any) -> None:
            close(*arguments, **named)
            if next(self._calls) == self.after_calls:
                self._happen(journal)

        return counted

    def _happen(self, journal: Journal) -> None:
        if self._happened:
            return
        self._happened, lease = True, journal.lease
        with journal.runtime.change() as change:
            job = jobs.lock(change.db, lease.job_id)
            own = update(stages).filter_by(job_id=lease.job_id, key=lease.key)
            change.db.execute(own.values(due_at=after(-1)))
            reclaim_stages(journal.runtime, change, job)
        raise LeaseLost
