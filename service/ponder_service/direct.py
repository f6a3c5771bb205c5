"""Commands' jobs, straight from Postgres, with a private worker where no other is running."""

import getpass
import os
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from uuid import UUID

from ponder.errors import PonderError
from ponder.models.catalog import is_local
from ponder.reasoning.strategy import find_strategy
from ponder.records.decisions import Approval, ToolOutcome
from ponder.records.job import Job
from ponder.records.reports import Evidence, JobFilter, Page, ToolList
from ponder.records.request import Feedback, Fork, Request
from ponder.records.step import HiddenStep, Step
from ponder.records.tools import User
from ponder.runtime.jobs import admission, control, waits
from ponder.runtime.jobs.submission import Receipt, Submitter
from ponder.runtime.jobs.waits import Decider
from ponder.runtime.readers.visibility import OPERATOR, Viewer
from ponder.store.costs import accounts
from ponder.store.tables import DEFAULT_TENANT
from ponder.store.tenancy import tenants
from ponder.store.work import jobs, workers
from ponder_service import logs
from ponder_service.backend import Backend
from ponder_service.deployment import Deployment
from ponder_service.terminal import say
from ponder_workers.canvas import queues_in_use
from ponder_workers.worker import Worker

_PRIVATE_CONCURRENCY = 32
_OPERATOR = User(tenant=DEFAULT_TENANT, role="admin")


@dataclass
class Direct(Backend):
    deployment: Deployment
    _worker: Worker | None = None

    def pin(self, request: Request) -> Request:
        self.deployment.toolbox.require(request.tools, _OPERATOR)
        find_strategy(request.mode).pin(request.options)
        return request.model_copy(update={"model": self.deployment.choose_model(request.model)})

    def submit(self, request: Request, *, idempotency_key: str | None = None) -> Job:
        submitter = self._submitter(DEFAULT_TENANT, request.model, idempotency_key)
        return self._admitted(submitter.submit(request))

    def submitted_as(self, idempotency_key: str) -> Job | None:
        with self.deployment.database.transaction() as db:
            earlier = jobs.with_key(db, tenants.named(db, DEFAULT_TENANT).id, idempotency_key)
        return self.job(earlier[0]) if earlier else None

    def fork(self, job_id: UUID, fork: Fork) -> Job:
        parent = self.job(job_id)
        submitter = self._submitter(parent.tenant, fork.model or parent.model)
        return self._admitted(submitter.fork(job_id, fork))

    def job(self, job_id: UUID) -> Job:
        with self.deployment.database.transaction() as db:
            return OPERATOR.job(db, job_id)

    def jobs(self, wanted: JobFilter) -> Page[Job]:
        with self.deployment.database.transaction() as db:
            return OPERATOR.jobs(db, wanted)

    def own_jobs(self, wanted: JobFilter) -> Page[Job]:
        with self.deployment.database.transaction() as db:
            return Viewer(tenants.named(db, DEFAULT_TENANT).id, "admin").jobs(db, wanted)

    def steps(self, job_id: UUID, *, after: int = 0) -> list[Step | HiddenStep]:
        with self.deployment.database.transaction() as db:
            return OPERATOR.steps(db, job_id, after=after)

    def evidence(self, job_id: UUID) -> Evidence:
        with self.deployment.database.transaction() as db:
            return OPERATOR.evidence(db, job_id)

    def rate(self, job_id: UUID, feedback: Feedback) -> None:
        with self.deployment.database.transaction() as db:
            accounts.add_feedback(db, job_id, feedback)

    def cancel(self, job_id: UUID) -> Job:
        control.cancel(self.deployment.database, job_id)
        return self.job(job_id)

    def resume(self, job_id: UUID, *, budget_usd: Decimal | None = None) -> Job:
        job = self.job(job_id)
        worker = None if job.status == "cancelled" else self._private_worker(job.model)
        control.resume(
            self.deployment.runtime, job_id, budget_usd=budget_usd, private_worker=worker
        )
        return self.job(job_id)

    def requeue(self, job_id: UUID) -> None:
        control.resume(self.deployment.runtime, job_id)

    def decide(self, job: Job, wait_id: UUID, decision: Approval | ToolOutcome) -> Job:
        runtime, decider = self.deployment.runtime, Decider(f"login {_login()}", "admin")
        if isinstance(decision, Approval):
            waits.approve(runtime, job.id, wait_id, decision, decider)
        else:
            waits.supply(runtime, job.id, wait_id, decision, decider)
        control.reassign(runtime, job.id, self._private_worker(job.model))
        return self.job(job.id)

    def tools(self) -> ToolList:
        return self.deployment.toolbox.listing(_OPERATOR)

    def interrupt(self, job_id: UUID) -> None:
        control.interrupt(self.deployment.runtime, job_id)

    def tend(self, job_ids: Collection[UUID]) -> None:
        self.deployment.revive()
        if self._worker and not self._worker.alive:
            raise PonderError("worker_failed", "The worker stopped. `ponder resume` carries on.")
        if job_ids and self._worker is None and (worker := self._private_worker(None)):
            say("The workers have gone, so this command carries on by itself.", "yellow")
            for job_id in job_ids:
                control.reassign(self.deployment.runtime, job_id, worker)

    def _submitter(self, tenant: str, model: str | None, key: str | None = None) -> Submitter:
        deployment = self.deployment
        worker = self._private_worker(deployment.choose_model(model))
        with deployment.database.transaction() as db:
            owner = tenants.named(db, tenant)
        return Submitter(deployment.runtime, owner, deployment.choose_model, key, worker)

    def _admitted(self, receipt: Receipt) -> Job:
        admission.admit(self.deployment.runtime)
        return self.job(receipt.id)

    def _private_worker(self, model: str | None) -> str | None:
        """The name of our own worker, which starts if the shared ones do not serve every queue."""
        deployment = self.deployment
        if self._worker is None:
            with deployment.runtime.database.transaction() as db:
                served = {queue for worker in workers.shared(db) for queue in worker.queues}
            if served.issuperset(queues_in_use(deployment.catalog.config)):
                return None
            deployment.require_broker()
            logs.configure(deployment.settings, default=None)
            # Started here, a local model's download shows its progress before the job's own.
            if model and is_local(name := deployment.catalog.entry(model).model):
                deployment.catalog.serve_local(name)
            worker = deployment.worker(queues=[], concurrency=_PRIVATE_CONCURRENCY)
            self._worker = deployment.enter_context(worker.running())
        return self._worker.name


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return str(os.getuid())
