"""Lets a reply, the steps that are made of it and its stage's end share one commit.

Until that commit, a crash would lose the reply. So nothing may lie between them but Ponder's own
code, which is brief, and no wait for a server.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ponder.reasoning.stage import STAGES, Stage
from ponder.records.step import Step
from ponder.runtime.stage.abort import Abort
from ponder.runtime.stage.signals import Postponed, is_outage
from ponder.store.postgres.commits import Commits, Write
from ponder.store.work import feed
from ponder.store.work.feed import NewStep
from ponder.store.work.jobs import JobRow
from ponder.store.work.leases import Lease, LeaseLost

logger = logging.getLogger(__name__)


def may_defer(job: JobRow, stage: Stage[..., Any]) -> bool:
    """Whether the stage has one thread, and none of a user's code can follow a reply to it.

    An option may put a user's stage in a strategy.
    """
    if stage.is_async or stage.calls_back:
        return False
    named = [
        STAGES[kind] for kind in job.options.values() if isinstance(kind, str) and kind in STAGES
    ]
    return job.strategy.is_built_in and all(each.is_built_in for each in (stage, *named))


class Deferral:
    """What a stage has yet to commit. It goes with the stage's next write."""

    def __init__(
        self, commits: Commits, lease: Lease, abort: Abort, *, defers: bool, is_alone: bool
    ) -> None:
        """A stage that `is_alone` is its job's only open one."""
        self._commits = commits
        self._lease = lease
        self._abort = abort
        self._defers = defers
        self._foresees = defers and is_alone
        self._reply: Write | None = None
        self._steps: list[Write] = []
        self._last_step: int | None = None
        """The number of the job's last step, with those kept here, while that can be foreseen."""
        self.follow(lease.last_step)

    def follow(self, number: int) -> None:
        """Note the number that the job's last step has just been seen to have."""
        self._last_step = number if self._foresees else None

    def add_outcome(self, outcome: Write, *, steps: int, answers: bool) -> None:
        """It adds so many `steps` of its own, and can wait only if it `answers` the stage."""
        if not (self._defers and answers):
            self._last_step = None
            self._insist_on(outcome)
            return
        self._reply = outcome
        if self._last_step is not None:
            self._last_step += steps

    def add_step(self, step: NewStep) -> Step:
        """The stage needs a step's number at once, so the step can wait only if that is known."""
        if self._last_step is None:
            with self.sending() as earlier:
                return feed.add_step_under(self._commits, self._lease, step, earlier)
        self._last_step += 1
        self._steps.append(feed.step_as(self._last_step, self._lease, step))
        return step.foreseen(self._last_step)

    def commit(self) -> None:
        """Call this before whatever else reads or writes the job's record, or may take long.

        As that may add steps, no number is foreseen until the next `follow`.
        """
        with self.sending() as writes:
            if writes and self._commits.write(self._lease.job_id, *writes) is None:
                raise LeaseLost

    @contextmanager
    def committed_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.commit()
            raise

    @contextmanager
    def sending(self) -> Iterator[list[Write]]:
        """Give up the writes to a block that makes them, or else raises."""
        reply, steps = self._reply, self._steps
        self._reply, self._steps, self._last_step = None, [], None
        try:
            yield [reply, *steps] if reply else steps
        except (Exception, LeaseLost) as error:
            if reply:
                self._insist_on(reply)
            # Another step, such as a late reply's, may have taken a number. Whatever the cause,
            # a rerun makes the writes one by one, and so meets it where the stage's code can tell.
            if steps and not is_outage(error):
                logger.info("The stage's steps met %s, so it runs again.", type(error).__name__)
                raise Postponed from None
            raise

    def _insist_on(self, outcome: Write) -> None:
        """It has been paid for, and to record it twice does no harm."""
        self._abort.outlast_outage(partial(self._commits.write, self._lease.job_id, outcome))
