"""Commands' jobs, straight from Postgres, with a private worker where no other is running."""

import getpass
import os
from collections.abc import Collection
from typing import Any
from uuid import UUID

from ponder.errors import PonderError
from ponder.models.profile import is_local
from ponder.reasoning.grading.matching.agreement import require_comparison
from ponder.reasoning.strategy import find_strategy
from ponder.records.decisions import Answer, Approval, ToolOutcome
from ponder.records.job import Job
from ponder.records.reports.offers import Preview
from ponder.records.request import Fork, Request
from ponder.records.tools import User
from ponder.runtime.jobs import admission, control
from ponder.runtime.readers.visibility import OPERATOR
from ponder.runtime.submission.submitter import Receipt, Submitter
from ponder.store.deployment import workers
from ponder.store.tables import DEFAULT_TENANT
from ponder.store.tenancy import tenants
from ponder.store.work import jobs
from ponder_service import logs
from ponder_service.deployment import Deployment
from ponder_service.operations import Operations
from ponder_service.terminal import say
from ponder_workers.worker import Worker

_PRIVATE_CONCURRENCY = 32


class Direct(Operations):
    """Acts as the operator, who sees every tenant and submits for one."""

    poll_seconds = 0.1

    def __init__(
        self, deployment: Deployment, *, may_work: bool = True, tenant: str | None = None
    ) -> None:
        """Unless it `may_work`, jobs wait for the shared workers, which need not be running yet."""
        user = User(tenant=tenant or DEFAULT_TENANT, role="admin")
        super().__init__(deployment, OPERATOR, user, login())
        self.own: dict[str, Any] = {"tenant": user.tenant}
        """The filter for the jobs of the tenant that it submits for."""
        self._deployment = deployment
        self._may_work = may_work
        self._worker: Worker | None = None

    def pin(self, request: Request) -> Request:
        """Refuse what can be refused before any server starts, and fill in the model."""
        toolbox = self._deployment.toolbox  # This loads the operator's own modes too.
        strategy = find_strategy(request.mode)
        toolbox.require(request.tools, self.user.granting(strategy.tools))
        strategy.pin(request.options)
        return request.model_copy(update={"model": self._deployment.choose_model(request.model)})

    def submit(self, *, idempotency_key: str | None = None, **fields: Any) -> Job:
        request = Request.parse(fields)
        return self._admitted(self._submitter(self.user.tenant, idempotency_key).submit(request))

    def preview(self, request: Request) -> Preview:
        return self._submitter(self.user.tenant).preview(request)

    def require_fitter(self, compare: str) -> None:
        _ = self._deployment.config  # This loads the operator's own comparisons.
        require_comparison(compare)

    def is_priced(self, model: str) -> bool:
        return self._deployment.catalog.price(self._deployment.choose_model(model)) is not None

    def fork(self, job_id: UUID, *, idempotency_key: str | None = None, **fields: Any) -> Job:
        parent, fork = self.get(job_id), Fork.parse(fields)
        return self._admitted(self._submitter(parent.tenant, idempotency_key).fork(job_id, fork))

    def decide(self, job_id: UUID, wait_id: UUID, decision: Approval | ToolOutcome | Answer) -> Job:
        super().decide(job_id, wait_id, decision)
        control.reassign(self._deployment.runtime, job_id, self.private_worker_for(job_id))
        return self.get(job_id)

    def interrupt(self, job_id: UUID) -> None:
        """Stop spending on a job until it is resumed."""
        control.interrupt(self._deployment.runtime, job_id)

    def tend(self, job_ids: Collection[UUID]) -> None:
        """See that some worker is running these jobs. Call it often while waiting for them."""
        self._deployment.revive()
        if self._worker and not self._worker.alive:
            raise PonderError("worker_failed", "The worker stopped. `ponder resume` carries on.")
        if job_ids and self._worker is None and (worker := self._private_worker(None, frozenset())):
            say("The workers have gone, so this command carries on by itself.", "yellow")
            for job_id in job_ids:
                control.reassign(self._deployment.runtime, job_id, worker)

    def private_worker_for(self, job_id: UUID) -> str | None:
        with self._deployment.database.transaction() as db:
            job = jobs.read(db, job_id)
        if not self._may_work or job.status == "cancelled":
            return None
        return self._private_worker(job.model, job.needs)

    def _submitter(self, tenant: str, key: str | None = None) -> Submitter:
        deployment = self._deployment
        with deployment.database.transaction() as db:
            owner = tenants.named(db, tenant)
        return Submitter(
            deployment.runtime, owner, deployment.choose_model, key, self._private_worker
        )

    def _admitted(self, receipt: Receipt) -> Job:
        admission.admit(self._deployment.runtime)
        return self.get(receipt.id)

    def _private_worker(self, model: str | None, needs: frozenset[str]) -> str | None:
        """The name of our own worker, which starts unless able shared ones serve every queue."""
        deployment = self._deployment
        if self._worker is None:
            with deployment.runtime.database.transaction() as db:
                able = [pool for pool in workers.pools(db) if pool.meets(needs)]
            served = {queue for pool in able for queue in pool.queues}
            if served.issuperset(deployment.catalog.config.queues):
                return None
            deployment.require_broker()
            logs.configure(deployment.settings, default=None)
            # Started here, a local model's download shows its progress before the job's own.
            if model and is_local((entry := deployment.catalog.entry(model)).model):
                deployment.catalog.serve_local(entry)
            worker = deployment.worker(queues=[], concurrency=_PRIVATE_CONCURRENCY)
            self._worker = deployment.enter_context(worker.running())
        return self._worker.name


def login() -> str:
    """Who runs the command, for the record."""
    try:
        return f"login {getpass.getuser()}"
    except (KeyError, OSError):  # A container's user may have no name.
        return f"login {os.getuid()}"
