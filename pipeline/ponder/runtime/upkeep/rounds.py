"""One duty's round of the jobs that it has found."""

import logging
from collections.abc import Callable, Iterable
from uuid import UUID

from ponder.errors import Unavailable
from ponder.runtime.context import Change, Runtime
from ponder.store.work import jobs
from ponder.store.work.jobs import JobRow

logger = logging.getLogger(__name__)

BATCH = 200
"""The most that a duty takes on at a time."""


def visit(
    runtime: Runtime, job_ids: Iterable[UUID], chore: Callable[[Runtime, Change, JobRow], None]
) -> None:
    """Each job gets a transaction of its own. One that is locked is left for the next round."""
    for job_id in job_ids:
        try:
            with runtime.change() as change:
                if job := jobs.lock_unless_busy(change.db, job_id):
                    chore(runtime, change, job)
        except Unavailable:
            raise
        except Exception:  # A fault in one job must not keep the duty from the others.
            logger.exception("The upkeep of job %s raised.", job_id)
