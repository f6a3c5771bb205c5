"""Replays jobs, and keeps each strategy where it stopped, so that a long job is read only once."""

import logging
import threading
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID

from cachetools import TTLCache
from pydantic import ValidationError
from sqlalchemy import Connection

from ponder.errors import PonderError, explain
from ponder.reasoning.replay import Departure, Progress, Replay, Wanted
from ponder.reasoning.stage import Invocation
from ponder.reasoning.strategy import STRATEGIES, Strategy
from ponder.records.result import Result
from ponder.redaction import scrubbed
from ponder.store.work import stages
from ponder.store.work.jobs import JobRow
from ponder.store.work.leases import Lease
from ponder.store.work.stages import StageRow

logger = logging.getLogger(__name__)

_MOST_KEPT = 1000
_KEPT_SECONDS = 300


@dataclass
class Bookmark:
    """A job's stages, from the first that its strategy has not got past."""

    job: JobRow
    record: list[StageRow]
    strategy: Strategy | None = None
    replay: Replay[Result] | None = None
    wanted: dict[str, Wanted] = field(default_factory=dict)

    @property
    def next_position(self) -> int:
        return self.record[-1].position + 1 if self.record else 0

    @property
    def kinds(self) -> dict[str, str]:
        """Of the stages that are wanted, by key."""
        return {key: wanted.invocation.stage.kind for key, wanted in self.wanted.items()}

    def progress(self) -> Progress[Result]:
        """Raises `PonderError` if the code at hand cannot carry the job on."""
        job = self.job
        self.strategy = strategy = _strategy_of(job)
        if strategy is None:
            other = STRATEGIES.get(job.mode)
            found = f"version {other.version}" if other else "no such mode"
            raise Departure(f"expected {job.mode} version {job.strategy_version}, found {found}")
        outputs = {s.key: s.output for s in self.record if s.status in ("completed", "dropped")}
        unfinished = [stage.key for stage in self.record if stage.key not in outputs]
        self.replay = self.replay or Replay(strategy.start(job.task, job.options))
        try:
            progress = self.replay.given(outputs, unfinished)
        except PonderError:
            raise
        except Exception as error:
            logger.exception("Strategy %s raised in job %s.", job.mode, job.id)
            raise PonderError("strategy_error", f"The strategy raised {describe(error)}") from error
        self.wanted = progress.wanted
        return progress

    def fits(self, job: JobRow, stage: StageRow | Lease) -> bool:
        """Whether it was made by the job's code from this very row, and not before a restore."""
        if not self.strategy or self.strategy is not _strategy_of(job):
            return False
        rows = ((row.key, row.created_at) for row in self.record)
        return (stage.key, stage.created_at) in rows


class Bookmarks:
    """Only a saving: without one, a job is replayed from its first stage to the same place."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: TTLCache[UUID, Bookmark] = TTLCache(_MOST_KEPT, _KEPT_SECONDS)

    def take(self, db: Connection, job: JobRow) -> Bookmark:
        """Brought up to date, for the caller's use alone."""
        with self._lock:
            kept = self._kept.pop(job.id, None)
        if kept and kept.replay:
            record = stages.of_job(db, job.id, start=kept.record[0].position)
            if record and kept.fits(job, record[0]):
                return Bookmark(job, record, replay=kept.replay)
        return Bookmark(job, stages.of_job(db, job.id))

    def take_past(self, job: JobRow, lease: Lease, output: Any) -> Bookmark | None:
        """With the stage completed, if it is known to be its job's only open one."""
        with self._lock:
            kept = self._kept.get(job.id)
            if not (kept and kept.replay and len(kept.record) == 1 and kept.fits(job, lease)):
                return None
            del self._kept[job.id]
        completed = replace(kept.record[0], status="completed", output=deepcopy(output))
        return Bookmark(job, [completed], replay=kept.replay)

    def keep(self, bookmark: Bookmark) -> None:
        """Call this only once all that its strategy was given has been committed."""
        record = [stage for stage in bookmark.record if stage.key in bookmark.wanted]
        if not record or len(record) < len(bookmark.wanted):
            return
        replay = bookmark.replay if bookmark.replay and bookmark.replay.awaiting else None
        record = bookmark.record[-replay.awaiting :] if replay else record
        kept = Bookmark(bookmark.job, record, bookmark.strategy, replay, bookmark.wanted)
        with self._lock:
            self._kept[bookmark.job.id] = kept

    def invocation(self, job: JobRow, lease: Lease) -> Invocation[Any] | None:
        with self._lock:
            kept = self._kept.get(lease.job_id)
        wanted = kept.wanted.get(lease.key) if kept and kept.fits(job, lease) else None
        return wanted.invocation if wanted else None


def _strategy_of(job: JobRow) -> Strategy | None:
    strategy = STRATEGIES.get(job.mode)
    return strategy if strategy and strategy.version == job.strategy_version else None


def describe(error: BaseException) -> str:
    """An unexpected exception, in one line for the record."""
    said = explain(error) if isinstance(error, ValidationError) else str(error)
    return f"{type(error).__name__}: {scrubbed(said)[:500]}"
