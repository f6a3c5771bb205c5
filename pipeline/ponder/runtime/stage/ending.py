"""Records how a stage ended, and moves its job on. The check of its lease locks the job."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection

from ponder.reasoning.stage import StageFailed
from ponder.records.base import Fault
from ponder.runtime.jobs import flow
from ponder.runtime.jobs.advance import Advancer
from ponder.runtime.stage.journal import Journal
from ponder.runtime.stage.signals import Short
from ponder.store.costs import ledger
from ponder.store.work import advances, jobs, leases, stages


@dataclass(frozen=True)
class Ending:
    journal: Journal
    advancer: Advancer
    parallel: str | None
    """The key of the `parallel` that awaits the stage directly, if one does."""
    in_chord: bool
    """Whether a chord's body will follow it, to advance the job."""

    def complete(self, output: Any) -> None:
        if not self._complete_as_usual(output):
            with self._recording(answers=True) as db:
                leases.complete(db, self.journal.lease, output)

    def suspend(self) -> None:
        with self._recording() as db:
            leases.suspend(db, self.journal.lease)

    def go_short(self, short: Short) -> None:
        """Drop the stage, or wait for money, or raise `StageFailed`."""
        job, lease = self.journal.job, self.journal.lease
        why = Fault(code=short.code, message=short.message, stage=lease.key)
        if short.drop:
            with self._recording(answers=True) as db:
                leases.give_up(db, lease, "dropped", why)
                said = "This stage was dropped."
                self.journal.note(db, "stage_dropped", f"{said} {short.message}", summary=said)
        elif job.on_budget == "wait":
            with self._recording() as db:
                leases.give_up(db, lease, "stopped", why)
                jobs.amend(db, job.id, needed_usd=short.needed_usd)
        else:
            raise self.fail(short.code, short.message, needed_usd=short.needed_usd)

    def fail(self, code: str, message: str, *, needed_usd: Decimal | None = None) -> StageFailed:
        """The advance finds out whether the strategy catches it. The error holds no user's text."""
        job, lease = self.journal.job, self.journal.lease
        with self.journal.runtime.database.transaction() as db:
            leases.give_up(db, lease, "failed", Fault(code=code, message=message, stage=lease.key))
            ledger.abandon_pending(db, lease.job_id, "interrupted", lease.key)
            if needed_usd is not None:
                jobs.amend(db, job.id, needed_usd=needed_usd)
            advances.owe(db, job.id)
        self.advancer.advance(job.id)
        return StageFailed(code, code)

    def _complete_as_usual(self, output: Any) -> bool:
        """A chain's link and a chord's member seldom need a transaction of their own."""
        job, lease, deferral = self.journal.job, self.journal.lease, self.journal.deferral
        if not self.in_chord and self.advancer.pass_on(job, lease, output, deferral):
            return True
        deferral.commit()
        commits, parallel = self.journal.runtime.database.commits, self.parallel
        if not (self.in_chord and parallel):
            return False
        return leases.complete_member(commits, lease, output, parallel)

    @contextmanager
    def _recording(self, *, answers: bool = False) -> Iterator[Connection]:
        """An end that `answers` the strategy's await lets it go on, once its `parallel` is done."""
        runtime, job, parallel = self.journal.runtime, self.journal.job, self.parallel
        with runtime.change() as change:
            yield change.db
            owed = answers and not (
                parallel and stages.any_unfinished_in(change.db, job.id, parallel)
            )
            if owed:
                advances.owe(change.db, job.id)
            flow.carry_on(runtime, change, job)
        if owed and not self.in_chord:
            self.advancer.advance(job.id)
