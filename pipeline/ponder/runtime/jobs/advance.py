"""Moves a job on: replays its strategy, then adds the stages that it wants or ends the job.

Only a worker does this. It holds a lease and no lock while the strategy runs, so a strategy that
is slow, or that kills its process, costs what a stage that does so would.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from ponder.reasoning.replay import Departure, GiveUp
from ponder.records.result import Result
from ponder.runtime import guard
from ponder.runtime.context import Change, Delivery, Runtime
from ponder.runtime.jobs import flow
from ponder.runtime.jobs.bookmarks import Bookmark
from ponder.runtime.jobs.conclusion import Closing
from ponder.runtime.jobs.handover import Handover
from ponder.runtime.stage.deferral import Deferral
from ponder.store.deployment.workers import Abilities
from ponder.store.work import advances, feed, leases, links, stages
from ponder.store.work.advances import AdvanceLease
from ponder.store.work.jobs import JobRow
from ponder.store.work.leases import Lease
from ponder.store.work.links import Link, NewLink

_Stop = Result | GiveUp | Departure
_Ending = Closing | GiveUp | Departure

_RENEWED_SECONDS = 3 * guard.MAX_SECONDS
"""Code that the guard cannot interrupt, such as a sleep, then loses its lease."""


class Advancer:
    def __init__(self, runtime: Runtime, worker: Abilities, handover: Handover) -> None:
        self._runtime = runtime
        self._worker = worker
        self._handover = handover
        self._lock = threading.Lock()
        self._held: dict[AdvanceLease, float] = {}

    def advance(self, job_id: UUID) -> None:
        """Make each advance that the job is owed. It is safe to call at any time, and often."""
        while self._advance_once(job_id):
            pass

    def pass_on(self, job: JobRow, lease: Lease, output: Any, deferral: Deferral) -> bool:
        """Complete a stage and advance its job in one commit, if it can. Returns whether it did.

        While a job's only open stage is leased, nothing else can move the job.
        """
        runtime, commits = self._runtime, self._runtime.database.commits
        if not (bookmark := runtime.bookmarks.take_past(job, lease, output)):
            return False
        stopped = _replay(bookmark)
        if self._handover.must_ask_server():
            deferral.commit()

        def after_stage(new: NewLink) -> Link:
            with deferral.sending() as earlier:
                return links.after_stage(commits, lease, output, new, earlier)

        if stopped is None and self._add_link(bookmark, after_stage):
            return True
        deferral.commit()
        ending = self._ending(job, stopped)
        result = ending.as_usual if isinstance(ending, Closing) else None
        if result and leases.complete_last(commits, lease, output, result):
            runtime.may_admit.set()
        else:
            with runtime.change() as change:
                leases.complete(change.db, lease, output)
                self._record(change, bookmark, ending)
        return True

    def renew(self, db: Connection) -> None:
        with self._lock:
            held = [lease for lease, until in self._held.items() if time.monotonic() < until]
        if held:
            advances.renew(db, held, seconds=self._runtime.lease_seconds)

    def _advance_once(self, job_id: UUID) -> bool:
        """Returns whether another is owed."""
        runtime = self._runtime
        commits = runtime.database.commits
        if not (claimed := advances.claim(commits, job_id, seconds=runtime.lease_seconds)):
            return False
        lease, job = claimed
        with runtime.database.statements() as db:
            if not self._worker.meets(job.needs):
                advances.hand_back(db, lease)
                return False
            bookmark = runtime.bookmarks.take(db, job)
        with self._renewing(lease):
            survives = bookmark.survives()
            ending = self._ending(job, _replay(bookmark)) if survives else None
            after_advance = partial(links.after_advance, commits, lease)
            if survives and not ending and self._add_link(bookmark, after_advance):
                return False
            with runtime.change() as change:
                if (owed := advances.finish(change.db, lease)) is None:
                    return False
                if survives:
                    self._record(change, bookmark, ending)
                else:
                    flow.carry_on(runtime, change, job)
        return owed

    def _add_link(self, bookmark: Bookmark, write: Callable[[NewLink], Link | None]) -> bool:
        """Most advances only add the next link of a chain, which a shared commit can do."""
        if not bookmark.wants_a_link:
            return False
        runtime, job = self._runtime, bookmark.job
        tasks = Delivery(job, bookmark.kinds, bookmark.wants_a_chord)
        with self._handover.worker_for(job, tasks) as worker:
            if tasks.chord and not worker:
                return False  # How much of it may be sent depends on the job's share of the slots.
            seconds = runtime.lease_seconds if worker else runtime.resend_seconds
            if not (link := write(NewLink(tasks.kinds, worker, seconds))):
                return False
            runtime.bookmarks.keep(replace(bookmark, record=[*bookmark.record, *link.stages]))
            if worker:
                self._handover.give(tasks, link.claims)
            else:
                runtime.broker.dispatch(tasks)
        return True

    @contextmanager
    def _renewing(self, lease: AdvanceLease) -> Iterator[None]:
        with self._lock:
            self._held[lease] = time.monotonic() + _RENEWED_SECONDS
        try:
            yield
        finally:
            with self._lock:
                del self._held[lease]

    def _ending(self, job: JobRow, stopped: _Stop | None) -> _Ending | None:
        if not isinstance(stopped, Result):
            return stopped
        try:
            return Closing.of(self._runtime.database, job, stopped)
        except GiveUp as error:
            return error

    def _note_caught(self, db: Connection, bookmark: Bookmark) -> None:
        job_id, visibility = bookmark.job.id, self._runtime.config.visibility.of_remark("notice")
        stages.note_caught(db, job_id, bookmark.caught)
        for key, error in bookmark.caught.items():
            said = "The stage failed, and the strategy went on."
            told = f"{said} {error['code']}: {error['message']}"
            feed.add_notice(
                db, job_id, key, "stage_failed", told, "execution", visibility, summary=said
            )

    def _record(self, change: Change, bookmark: Bookmark, ending: _Ending | None) -> None:
        job, record = bookmark.job, bookmark.record
        # If the job fails all the same, a resume may still try those stages again.
        if bookmark.caught and not isinstance(ending, GiveUp | Departure):
            self._note_caught(change.db, bookmark)
        if isinstance(ending, Closing):
            ending.record(change.db, self._runtime.catalog, record[-1].key if record else None)
            change.freed_slot = True
        elif ending:
            flow.stop_for(change, job.id, ending)
        else:
            known = {stage.key for stage in record}
            if new := {key: kind for key, kind in bookmark.kinds.items() if key not in known}:
                record += stages.add(change.db, job.id, new)
            change.bookmarks.append(bookmark)
            flow.carry_on(self._runtime, change, job, bookmark.wanted)


def _replay(bookmark: Bookmark) -> _Stop | None:
    """None if the strategy wants stages, which the bookmark then has."""
    try:
        return bookmark.progress().result
    except (GiveUp, Departure) as error:
        return error
