"""Replays jobs, and keeps each strategy where it stopped, so that a long job is read only once."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID

from cachetools import TTLCache
from sqlalchemy import Connection

from ponder.reasoning.replay import Departure, GiveUp, Progress, Replay, Wanted
from ponder.reasoning.stage import StageFailed
from ponder.reasoning.strategy import VERSIONS, Strategy
from ponder.records.result import Result
from ponder.runtime.guard import guarded
from ponder.store.work import stages
from ponder.store.work.jobs import JobRow
from ponder.store.work.leases import Lease
from ponder.store.work.stages import StageRow

MAX_OPEN_STAGES = 10_000
"""How many one job may await at once."""

_NEVER_CAUGHT = ("budget_exceeded", "worker_lost")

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
    caught: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The failures that the strategy has just turned out to catch, by their stages' keys."""

    @property
    def kinds(self) -> dict[str, str]:
        """Of the stages that are wanted, by key."""
        return {key: wanted.invocation.stage.kind for key, wanted in self.wanted.items()}

    @property
    def wants_a_link(self) -> bool:
        """Whether all that has happened is that it wants one stage, or one `parallel`'s."""
        chords = {wanted.chord or key for key, wanted in self.wanted.items()}
        return len(chords) == 1 and not self.caught and all(each.finished for each in self.record)

    @property
    def wants_a_chord(self) -> bool:
        return any(wanted.chord for wanted in self.wanted.values())

    def progress(self) -> Progress[Result]:
        """Raises `GiveUp` or `Departure`. The caller has checked that the job's version is here."""
        job = self.job
        self.strategy = strategy = job.strategy
        outputs = outputs_of(self.record)
        unfinished = [stage.key for stage in self.record if stage.key not in outputs]
        with guarded("The strategy"):
            self.replay = self.replay or Replay(strategy.start(job.task, job.options))
            progress = self.replay.given(outputs, unfinished)
        if len(progress.wanted) > MAX_OPEN_STAGES:
            message = f"The strategy awaits over {MAX_OPEN_STAGES:,} stages at once."
            raise GiveUp("strategy_error", message)
        self.wanted = progress.wanted
        return progress

    def survives(self) -> bool:
        """Whether the strategy catches each new failure. They are then given to it from here on."""
        if not (failed := _new_failures(self.record)):
            return True
        if any(error["code"] in _NEVER_CAUGHT for error in failed.values()):
            return False
        record = [replace(s, caught=True) if s.key in failed else s for s in self.record]
        # Whatever else goes wrong here also does in the replay that follows.
        with suppress(GiveUp, Departure), guarded("The strategy"):
            try:
                start = self.job.strategy.start(self.job.task, self.job.options)
                Replay(start, hasty=True).given(outputs_of(record))
            except StageFailed:
                return False
        self.record, self.caught = record, failed
        return True

    def fits(self, job: JobRow, stage: StageRow | Lease) -> bool:
        """Whether it was made by the job's code from this very row, and not before a restore."""
        if self.strategy is not VERSIONS.get((job.mode, job.strategy_version)):
            return False
        rows = ((row.key, row.created_at) for row in self.record)
        return (stage.key, stage.created_at) in rows

    def awaits_only(self, job: JobRow, lease: Lease) -> bool:
        return self.replay is not None and len(self.record) == 1 and self.fits(job, lease)


def outputs_of(record: Sequence[StageRow]) -> dict[str, Any]:
    """What awaiting each finished stage gives, by key."""
    return {
        stage.key: StageFailed(**stage.error) if stage.caught and stage.error else stage.output
        for stage in record
        if stage.finished
    }


def _new_failures(record: Sequence[StageRow]) -> dict[str, dict[str, Any]]:
    return {s.key: s.error for s in record if s.error and s.status == "failed" and not s.caught}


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
            if record and kept.fits(job, record[0]) and not _new_failures(record):
                return Bookmark(job, record, replay=kept.replay)
        return Bookmark(job, stages.of_job(db, job.id))

    def is_alone(self, job: JobRow, lease: Lease) -> bool:
        """Whether the stage is known to be its job's only open one."""
        with self._lock:
            kept = self._kept.get(job.id)
        return kept is not None and kept.awaits_only(job, lease)

    def take_past(self, job: JobRow, lease: Lease, output: Any) -> Bookmark | None:
        """With the stage completed, if it is alone."""
        with self._lock:
            if not ((kept := self._kept.get(job.id)) and kept.awaits_only(job, lease)):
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

    def wanted(self, job: JobRow, lease: Lease) -> Wanted | None:
        with self._lock:
            kept = self._kept.get(lease.job_id)
        return kept.wanted.get(lease.key) if kept and kept.fits(job, lease) else None
