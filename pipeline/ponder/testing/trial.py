"""Runs jobs on a Postgres, a Valkey and a Celery worker of their own, with a scripted model."""

import re
import time
from contextlib import ExitStack
from datetime import timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Self, Unpack
from uuid import UUID

from pydantic_core import to_jsonable_python

from ponder.client.attachments import with_attachments
from ponder.client.fields import JobFields
from ponder.errors import PonderError, suggestion
from ponder.records.decisions import Answer, Approval, ToolOutcome
from ponder.records.job import Job, Wait
from ponder.records.request import Resumption
from ponder.records.step import Step, kind_in
from ponder.testing.model import ScriptedModel

if TYPE_CHECKING:
    from ponder_service.operations import Operations
    from ponder_workers.worker import Worker

_SLOTS = 32
_DECIDED_BY: dict[type, tuple[str, ...]] = {
    Approval: ("approval",),
    Answer: ("answer",),
    ToolOutcome: ("tool_result", "operator"),
}


class Trial:
    """A real Ponder for your tests, in which only the model is scripted.

    Use it in a `with` block. It starts a Postgres, a Valkey and a Celery worker of its own, which
    takes a few seconds, and deletes them when the block ends. It ignores the servers and the model
    that your environment names. Its jobs can use every strategy and tool that was declared before
    the first call of `run`. A process may have one trial open at a time. Under pytest, the
    fixture `trial` is one.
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
        not: read its `status` and `error`. Its children have come as far as they can too, and a
        `retry` does not sit out its back-off.
        """
        self._worker = self._worker or self._stack.start_worker(_SLOTS)
        return self.get(self._stack.start_job(with_attachments({"query": query, **fields})))

    def get(self, job: Job | UUID) -> Job:
        """Return a job, given it or its `id`, once it has ended or is waiting."""
        self._settle(self._read(job))
        return self._read(job)

    def approve(
        self, job: Job | UUID, wait: Wait | UUID | None = None, *, arguments: Any = None
    ) -> Job:
        """Let a tool run, with other `arguments` if they are given, and return as `run` does.

        Here and below, `wait` is one of the job's `waits`. By default it is the first of its kind,
        in the order of the strategy's branches.
        """
        return self._decide(job, wait, Approval(decision="approve", arguments=arguments))

    def reject(
        self, job: Job | UUID, wait: Wait | UUID | None = None, *, reason: str | None = None
    ) -> Job:
        """Refuse to let a tool run, and return as `run` does."""
        return self._decide(job, wait, Approval(decision="reject", reason=reason))

    def answer(self, job: Job | UUID, value: Any, *, wait: Wait | UUID | None = None) -> Job:
        """Answer a strategy's question, and return as `run` does."""
        return self._decide(job, wait, Answer(value=to_jsonable_python(value)))

    def tool_result(
        self,
        job: Job | UUID,
        value: Any = None,
        *,
        error: str | None = None,
        wait: Wait | UUID | None = None,
    ) -> Job:
        """Give the `value` or the `error` of a caller's tool, and return as `run` does."""
        return self._decide(job, wait, ToolOutcome(value=to_jsonable_python(value), error=error))

    def resume(self, job: Job | UUID, *, budget_usd: Decimal | float | None = None) -> Job:
        """Continue a failed or waiting job, with a new budget if one is given."""
        budget = Resumption.parse({"budget_usd": budget_usd}).budget_usd
        return self.get(self._operations.resume(self.get(job).id, budget_usd=budget))

    def advance(self, seconds: float | timedelta) -> None:
        """Move the clock of every job forward, and return once they have all acted on that.

        Sleeps end, approvals and questions expire, and deadlines pass, each in its turn. What
        `time.time()` tells a stage does not change.
        """
        from ponder.testing import clock

        left = seconds if isinstance(seconds, timedelta) else timedelta(seconds=seconds)
        while left > timedelta(0):
            left = clock.step_towards(self._stack.database, left)
            self._settle()

    def crash(self, stage: str, *, after_calls: int | None = None) -> None:
        """Have a stage lose its worker once, so that it runs again from its record.

        `stage` is a kind, or a key such as `agent.1`. It crashes once `after_calls` of its calls to
        models and tools are on record, or else just before its output would be.
        """
        from ponder.reasoning.stage import STAGES
        from ponder.testing.crashes import Crash

        if (kind := kind_in(stage)) not in STAGES:
            message = f"There is no stage of the kind {kind!r}.{suggestion(kind, STAGES)}"
            raise PonderError("invalid_request", message)
        self._parts.enter_context(Crash(stage, after_calls).awaiting(STAGES[kind]))

    def steps(self, job_id: Job | UUID) -> list[Step]:
        """Return the steps that a job has recorded so far, in order, given it or its `id`."""
        return self._stack.steps(self._read(job_id).id)

    @property
    def _operations(self) -> "Operations":
        return self._stack.operations("trial")

    def _read(self, job: Job | UUID) -> Job:
        return self._stack.job(job.id if isinstance(job, Job) else job)

    def _decide(
        self, job: Job | UUID, wait: Wait | UUID | None, decision: Approval | Answer | ToolOutcome
    ) -> Job:
        job, kinds = self.get(job), _DECIDED_BY[type(decision)]
        alike = (each for each in job.waits if each.waiting_for in kinds)
        if not (wait := wait or min(alike, key=_in_the_strategys_order, default=None)):
            state = f"waits for {job.waiting_for}" if job.waiting_for else f"is {job.status}"
            raise PonderError("wait_not_found", f"The job {state}, and has no {kinds[0]} to give.")
        wait_id = wait.id if isinstance(wait, Wait) else wait
        return self.get(self._operations.decide(job.id, wait_id, decision))

    def _settle(self, job: Job | None = None) -> None:
        from ponder.testing import clock

        while clock.is_busy(self._stack.database, job and job.root_id):
            if not (self._worker and self._worker.alive):
                raise PonderError("worker_failed", "The trial's worker stopped. See Celery's log.")
            if lacks := self._stack.unmet():
                late = f"The trial's worker lacks {lacks[0]}. Declare it before the first run."
                raise PonderError("worker_failed", late)
            time.sleep(0.02)


def _in_the_strategys_order(wait: Wait) -> list[int]:
    return [int(number) for number in re.findall(r"(?<=[./])\d+", wait.stage)]
