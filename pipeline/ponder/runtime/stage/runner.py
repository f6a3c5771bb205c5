"""Runs stages for one worker: claim, work with no connection held, commit under the lease."""

import logging
import random
import time
from functools import partial
from typing import Any
from uuid import UUID

from ponder.errors import Unavailable
from ponder.models.replies.reader import UNUSABLE
from ponder.models.transport.gateway import Gateway
from ponder.reasoning.replay import Departure, GiveUp, Wanted
from ponder.reasoning.stage import StageFailed
from ponder.runtime import traces
from ponder.runtime.agents.client import refusal_behind
from ponder.runtime.context import Runtime
from ponder.runtime.guard import fault_of
from ponder.runtime.jobs import flow
from ponder.runtime.jobs.advance import Advancer
from ponder.runtime.jobs.handover import Handover, Slots
from ponder.runtime.lease_keeper import LeaseKeeper, Use
from ponder.runtime.stage.coroutines import AsyncRun, StageLoop
from ponder.runtime.stage.ending import Ending
from ponder.runtime.stage.engine import Engine
from ponder.runtime.stage.journal import Journal
from ponder.runtime.stage.latch import Latch
from ponder.runtime.stage.signals import Postponed, Short, Suspended, is_outage
from ponder.store.deployment.workers import WorkerRow
from ponder.store.tenancy import users
from ponder.store.work import leases
from ponder.store.work.jobs import JobRow
from ponder.store.work.leases import Lease, LeaseLost

logger = logging.getLogger(__name__)

_CROWDED_SECONDS = 2
"""Longer than a stage waits for its user's other calls, so that it lasts until the next try."""


class StageRunner:
    def __init__(self, runtime: Runtime, worker: WorkerRow, slots: Slots) -> None:
        self.runtime = runtime
        self.worker = worker
        handover = Handover(worker.name, slots)
        self.advancer = Advancer(runtime, worker, handover)
        self.keeper = LeaseKeeper(runtime, worker, handover, self.advancer)
        self._gateway = Gateway()
        self._loop = StageLoop()

    def run(self, job_id: UUID, key: str, *, in_chord: bool) -> bool:
        """Run a stage if it is still to be run. Returns whether its chord may count it as done."""
        try:
            if not (claimed := self.keeper.claim(job_id, key)):
                return False
            lease, job = claimed
            with self.keeper.keeping(lease) as use:
                try:
                    return self._run(lease, job, use, in_chord)
                except Unavailable as error:
                    logger.warning("Stage %s of job %s will be handed back. %s", key, job_id, error)
                    # Unlike a lease that runs out, that is quick and is not held against the stage.
                    use.abort.outlast_outage(partial(self.keeper.release, lease, job))
        except LeaseLost:
            logger.info("Stage %s of job %s was taken from this worker.", key, job_id)
        except Unavailable as error:
            logger.warning("Stage %s of job %s is left to upkeep. %s", key, job_id, error)
        return False

    def beat(self) -> None:
        self._loop.unblock()
        self.keeper.beat()

    def retire(self) -> None:
        self._loop.close()
        self._gateway.close()
        self.keeper.retire()

    def _run(self, lease: Lease, job: JobRow, use: Use, in_chord: bool) -> bool:
        if use.crowded or not self.worker.meets(job.needs):
            self.keeper.release(lease, job, random.uniform(0.5, 2) if use.crowded else 0)
            return False
        try:
            wanted = self._wanted(lease, job)
        except (GiveUp, Departure) as error:
            with self.runtime.change() as change:
                leases.hold(change.db, lease)
                flow.stop_for(change, job.id, error)
            return False

        journal = Journal(self.runtime, job, wanted.invocation, lease, use.abort)
        ending = Ending(journal, self.advancer, wanted.chord, in_chord)
        kind, started, outcome = wanted.invocation.stage.kind, time.monotonic(), "lost"
        with traces.working_on(job, lease.key, kind) as span:
            try:
                outcome = self._perform(journal, ending)
            except StageFailed:
                outcome = "failed"
                raise
            finally:
                seconds = time.monotonic() - started
                span.set_attribute("ponder.outcome", outcome)
                self.runtime.meter.time_stage(kind, outcome, seconds)
                logger.info("The stage ran for %.3f s, and is %s.", seconds, outcome)
        return outcome in ("completed", "waiting", "dropped")

    def _wanted(self, lease: Lease, job: JobRow) -> Wanted:
        if known := self.runtime.bookmarks.wanted(job, lease):
            return known
        with self.runtime.database.statements() as db:
            bookmark = self.runtime.bookmarks.take(db, job)
        if (wanted := bookmark.progress().wanted.get(lease.key)) is None:
            raise LeaseLost  # Since the claim, another worker has taken it over and finished it.
        self.runtime.bookmarks.keep(bookmark)
        return wanted

    def _perform(self, journal: Journal, ending: Ending) -> str:
        """Run the stage and record its end, which is also returned in a word."""
        try:
            with journal.deferral.committed_on_error():
                return self._bring_to_an_end(journal, ending)
        except Postponed as postponed:
            if postponed.by_own_user and (user := journal.job.end_user):
                with self.runtime.database.statements() as db:
                    users.note_crowded(db, journal.job.tenant_id, user, _CROWDED_SECONDS)
            self.keeper.release(journal.lease, journal.job, postponed.seconds)
            return "postponed"

    def _bring_to_an_end(self, journal: Journal, ending: Ending) -> str:
        try:
            with journal.deferral.committed_on_error():  # And so before the end is recorded.
                output = self._output_of(journal)
        except Suspended:
            ending.suspend()
            return "waiting"
        except Short as short:
            ending.go_short(short)
            return "dropped" if short.drop else "stopped"
        except BaseException as error:
            if isinstance(error, LeaseLost | Postponed) or is_outage(error):
                raise
            fault = fault_of(refusal_behind(error) or error, "stage_error", "The stage")
            if not (fault.code in UNUSABLE and journal.invocation.expendable):
                raise ending.fail(fault.code, fault.message) from None
            ending.go_short(Short(fault.code, fault.message, drop=True))
            return "dropped"
        ending.complete(output)
        return "completed"

    def _output_of(self, journal: Journal) -> Any:
        invocation = journal.invocation
        if invocation.delay_seconds and not journal.is_rerun:
            raise Postponed(invocation.delay_seconds * random.uniform(1, 1.25))
        with Latch() as latch:
            if invocation.stage.is_async:
                run = AsyncRun(self._loop, latch, journal.abort)
                engine = Engine(journal, self._gateway, latch, run)
                returned = run.finish(invocation.call(engine))
            else:
                returned = invocation.call(Engine(journal, self._gateway, latch))
        return invocation.stage.stored(returned)
