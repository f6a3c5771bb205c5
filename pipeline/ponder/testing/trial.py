"""Runs jobs on a Postgres, a Valkey and a Celery worker of their own, with a scripted model."""

import time
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self, Unpack
from uuid import UUID

from ponder.client.attachments import with_attachments
from ponder.client.fields import JobFields
from ponder.errors import PonderError
from ponder.records.job import Job
from ponder.records.step import Step
from ponder.testing.model import ScriptedModel

if TYPE_CHECKING:
    from ponder_workers.worker import Worker

_SLOTS = 32


class Trial:
    """A real Ponder for your tests, in which only the model is scripted.

    Use it in a `with` block. It starts a Postgres, a Valkey and a Celery worker of its own, which
    takes a few seconds, and deletes them when the block ends. It ignores the servers and the model
    that your environment names. Its jobs can use every strategy and tool that was declared before
    the first call of `run`. A process may have one trial open at a time.
    """

    model: ScriptedModel
    """The jobs' default model. Script its replies, and read the requests that it received."""

    def __init__(self, config: str = "") -> None:
        """`config` is TOML to add to the trial's `ponder.toml`, such as `[tools.NAME]` tables."""
        self._config = config

    def __enter__(self) -> Self:
        # A test that needs only the scripted model should not pay for these imports.
        from ponder.testing.stack import Stack
        from ponder_service import logs

        with ExitStack() as parts:
            self.model = parts.enter_context(ScriptedModel())
            self._stack = parts.enter_context(Stack(self.model.config() + self._config))
            logs.configure(self._stack.deployment.settings, default=None)
            self._worker: Worker | None = None
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._parts.close()

    def run(self, query: str | None = None, **fields: Unpack[JobFields]) -> Job:
        """Submit a job, and return it once it has ended or is waiting, as for an approval.

        `query` is the question, and `fields` are the job's other fields, such as `mode`, `tools`
        and `budget_usd`. A request that is refused raises `PonderError`. A job that fails does
        not: read its `status` and `error`.
        """
        self._worker = self._worker or self._stack.start_worker(_SLOTS)
        job_id = self._stack.start_job(with_attachments({"query": query, **fields}))
        while (job := self._stack.job(job_id)).active:
            if not self._worker.alive:
                raise PonderError("worker_failed", "The trial's worker stopped. See Celery's log.")
            if job.missing:
                late = (
                    f"The trial's worker lacks {job.missing[0]}. Declare it before the first run."
                )
                raise PonderError("worker_failed", late)
            time.sleep(0.02)
        return job

    def steps(self, job_id: UUID) -> list[Step]:
        """Return the steps that a job has recorded so far, in order, given the job's `id`."""
        self._stack.job(job_id)  # refuses an unknown ID
        return self._stack.steps(job_id)
