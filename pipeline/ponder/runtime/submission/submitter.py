"""Accepts jobs: new ones, forks of old ones, stages run alone, and children."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from ponder.errors import PonderError
from ponder.reasoning.strategies.agents import Inheritance
from ponder.reasoning.strategy import Options, Strategy, find_strategy
from ponder.records.job import Role
from ponder.records.reports.offers import Preview
from ponder.records.request import AgentRequest, Fork, Request, Task
from ponder.records.tools import User
from ponder.runtime import roster, traces
from ponder.runtime.context import Runtime
from ponder.runtime.jobs import admission
from ponder.runtime.previews.preview import preview_of
from ponder.runtime.readers.visibility import Viewer
from ponder.runtime.routing import routes
from ponder.runtime.submission import checks, conversations, forks
from ponder.runtime.submission.uploads import Uploads
from ponder.store import chains
from ponder.store.tenancy.tenants import Tenant
from ponder.store.work import jobs, stages
from ponder.store.work.jobs import JobRow, NewJob
from ponder.store.work.stages import StageRow

MAX_INHERITED_THOUGHTS = 100


@dataclass(frozen=True)
class Receipt:
    id: UUID
    new: bool
    """False if the idempotency key found an earlier job."""


@dataclass(frozen=True)
class Descent:
    """What a job takes from its parent."""

    parent_id: UUID | None = None
    inherited: dict[str, Any] = field(default_factory=dict)
    stages: dict[str, StageRow] = field(default_factory=dict)
    """Those that it may reuse, by key."""
    continues: bool = False
    sealed: bool = False
    """Whether its request may quote restricted text."""
    custody: "Custody | None" = None
    user: str | None = None
    """Whose job it is, unless its request says."""


@dataclass(frozen=True)
class Custody:
    """What a child has of the jobs above it."""

    lineage: list[UUID]
    granted: Sequence[str]
    """The tools that their strategies own."""
    adopt: Callable[[Connection, UUID], None]
    """Is called in the transaction that makes the child."""


@dataclass(frozen=True)
class Submitter:
    """Once a method returns, Postgres alone keeps the job. An admission then starts it."""

    runtime: Runtime
    tenant: Tenant
    choose_model: Callable[[str | None], str]
    """Gives the model for a requested name, or refuses it."""
    idempotency_key: str | None = None
    private_worker: Callable[[str, frozenset[str]], str | None] | None = None
    """Names the worker for a job's model and needs. It may start one, so it is asked last."""
    role: Role = "admin"
    traceparent: str | None = None
    """The caller's own trace, which the job's joins."""

    def submit(self, request: Request, follows: UUID | None = None) -> Receipt:
        """`follows` is a job whose conversation its messages already hold."""
        # OpenAI's `user` sets both, and a retry that spans an upgrade must keep its digest.
        implied = {"user"} if request.user == request.agent_id else set()
        digest = _digest(request.model_dump(exclude_defaults=True, exclude=implied))
        if (previous_id := request.previous_job_id or follows) is None:
            return self._accept(request, digest, Descent())
        with self.runtime.database.transaction() as db:
            source = self._source(db, previous_id)
            if request.previous_job_id:
                request = conversations.continued(db, Viewer(self.tenant.id, self.role), request)
        descent = Descent(previous_id, continues=True, sealed=source.sealed, user=source.end_user)
        return self._accept(request, digest, descent)

    def preview(self, request: Request) -> Preview:
        """How it would be run. It is refused as a submission of it would be."""
        strategy, options, model, _ = self._checked(request, Descent())
        return preview_of(self.runtime, request, strategy, options, model, self._user)

    def child(self, request: Request, custody: Custody, *, sealed: bool) -> Receipt:
        return self._accept(
            request, "", Descent(custody.lineage[-1], sealed=sealed, custody=custody)
        )

    def fork(self, parent_id: UUID, fork: Fork) -> Receipt:
        with self.runtime.database.transaction() as db:
            task = (source := self._source(db, parent_id)).task
            parent, record = chains.job(db, parent_id), stages.of_job(db, parent_id)
        changes = fork.model_dump(exclude_unset=True, exclude={"stage"})
        fields = parent.model_dump(include=Fork.model_fields.keys() - {"stage"})
        fields |= {name: value for name, value in changes.items() if value or name != "mode"}
        if parent.mode in (fields["mode"], fields["mode"].rpartition("@")[0]):
            kept = routes.same_version(parent.options) if fork.stage else {}
            fields["options"] = parent.options | kept | fork.options
        else:
            fields["options"] = fork.options
        fields |= {"output_schema": task.output_schema, "rehearsal": source.rehearsal}
        request = Request.parse(_subject(task) | fields)
        digest = _digest([parent_id, fork.model_dump(exclude_unset=True)])
        earlier = forks.stages_before(record, fork.stage)
        return self._accept(
            request, digest, Descent(parent_id, task.inherited, earlier, sealed=source.sealed)
        )

    def run_alone(self, kind: str, agent: AgentRequest) -> Receipt:
        given = agent.model_dump(exclude_defaults=True, exclude={"parent_id"})
        fields = {name: given.pop(name) for name in Request.model_fields if name in given}
        # What a kind's own request adds, such as the planner's `issues`, are its mode's options.
        fields |= {"mode": kind, "options": agent.options | given}
        descent = Descent()
        if agent.parent_id:
            task, descent = self._inherit(agent.parent_id)
            if agent.query is None and agent.messages is None:
                fields = _subject(task) | fields
        digest = _digest([kind, agent.model_dump(exclude_defaults=True)])
        return self._accept(Request.parse(fields), digest, descent)

    def succeed(self, parent_id: UUID, request: Request, limits: dict[str, Any]) -> Receipt:
        """Go on from a job that waits or has completed, within the `limits` that it has left.

        A repeat finds the same job. What is left of a budget can be given to only one.
        """
        digest = _digest(
            [parent_id, request.model_dump(exclude={"stream_answer"}, exclude_defaults=True)]
        )
        key = f"after {parent_id} {digest if limits.get('budget_usd') is None else ''}"
        once = replace(self, idempotency_key=key)
        with self.runtime.database.transaction() as db:
            status = (source := self._source(db, parent_id)).status
            if earlier := once._earlier(db, digest):
                return earlier
        if status not in ("waiting", "completed"):
            raise PonderError("wrong_status", f"Job {parent_id} is {status}.")
        descent = Descent(parent_id, sealed=source.sealed, user=source.end_user)
        return once._accept(request.model_copy(update=limits), digest, descent)

    def _source(self, db: Connection, job_id: UUID) -> JobRow:
        """A job whose request is to be copied into a new one."""
        chains.require_job(db, job_id, self.tenant.id)
        if (job := jobs.read(db, job_id).require_content()).sealed and self.role != "admin":
            raise PonderError("forbidden", f"Only an admin's key can read what job {job_id} asked.")
        return job

    def _inherit(self, parent_id: UUID) -> tuple[Task, Descent]:
        with self.runtime.database.transaction() as db:
            parent, record = self._source(db, parent_id), stages.of_job(db, parent_id)
        task = parent.task
        if (status := parent.status) != "completed":
            raise PonderError("wrong_status", f"parent_id: that job is {status}, not completed.")
        outputs = [(stage.kind, stage.output) for stage in record if stage.status == "completed"]
        inherited = Inheritance.model_validate(task.inherited).with_outputs(outputs)
        if len(inherited["thoughts"]) > MAX_INHERITED_THOUGHTS:
            limit = f"the limit of {MAX_INHERITED_THOUGHTS} thoughts"
            raise PonderError("invalid_request", f"parent_id: its chain is over {limit}.")
        return task, Descent(parent_id, inherited, sealed=parent.sealed, user=parent.end_user)

    def _accept(self, request: Request, digest: str, descent: Descent) -> Receipt:
        # A retry gets its job even if the limits have changed since the job was accepted.
        if self.idempotency_key:
            with self.runtime.database.statements() as db:
                if earlier := self._earlier(db, digest):
                    return earlier
        request = request.model_copy(update={"user": request.user or descent.user})
        strategy, options, model, named = self._checked(request, descent)
        request, custody = request.model_copy(update={"mode": strategy.mode}), descent.custody
        uploads = Uploads.of(request, self.runtime.database, self.tenant.id)
        checks.require_sight(self.runtime.catalog, uploads, strategy, model, named)
        pinned = options.model_dump(mode="json")
        task = uploads.request.task.model_copy(update={"inherited": descent.inherited})
        reused = forks.reusable(descent.stages, strategy, task, pinned)
        tools = [tool for tool in (*strategy.tools, *request.tools) if isinstance(tool, str)]
        needs = roster.other_needs(
            self.runtime.config, self.runtime.toolbox, [model, *named], tools
        )
        needs += [roster.REHEARSALS] if request.rehearsal else []
        all_needs = frozenset([roster.mode_need(strategy.mode, strategy.version), *needs])
        new = NewJob(
            role=self.role,
            tenant_id=self.tenant.id,
            idempotency_key=self.idempotency_key,
            request_digest=digest,
            parent_id=descent.parent_id,
            continues=descent.continues,
            lineage=custody.lineage if custody else [],
            sealed=descent.sealed,
            inherited=descent.inherited,
            options=pinned,
            strategy_version=strategy.version,
            model=model,
            needs=needs,
            private_worker=self.private_worker(model, all_needs) if self.private_worker else None,
        )
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": request.mode,
            "ponder.tenant": self.tenant.name,
        }
        name = f"invoke_agent {request.mode}"
        with traces.span(name, attributes, traceparent=self.traceparent) as span:
            new = replace(new, traceparent=traces.traceparent())
            receipt = self._create(uploads, new, reused, custody)
            span.set_attribute("ponder.request_id", str(receipt.id))
        return receipt

    def _checked(
        self, request: Request, descent: Descent
    ) -> tuple[Strategy, Options, str, list[str]]:
        """Its strategy, its options, its model, and the models that those options name."""
        strategy, custody = find_strategy(request.mode), descent.custody
        if custody is None:  # A child's mode is its strategy's choice.
            self.tenant.require_mode(strategy.mode)
        if is_canned := bool(request.rehearsal and request.rehearsal.canned):
            checks.require_may_can(self.runtime.database, self.role)
        # All of a tenant's keys can read a memory, and real jobs would recall a canned result.
        forgets = {"memory": "off"} if descent.sealed or is_canned else {}
        options = routes.with_route(
            self.runtime, self.tenant.id, strategy.pin(request.options | forgets), request.task
        )
        user = self._user.granting([*(custody.granted if custody else ()), *strategy.tools])
        checks.require_tools(self.runtime.toolbox, user, request, strategy, options)
        model = self._model(request, routes.main_model(options, request.model))
        return strategy, options, model, [self._model(request, n) for n in options.models_named()]

    @property
    def _user(self) -> User:
        return User(tenant=self.tenant.name, role=self.role, tools=self.tenant.tools)

    def _create(
        self, uploads: Uploads, new: NewJob, reused: list[StageRow], custody: Custody | None
    ) -> Receipt:
        with self.runtime.change() as change:
            self.runtime.backlogs.require_room(change.db, self.tenant.id)
            if new.parent_id and not custody:  # Or this copy could outlive its parent's erasure.
                jobs.lock(change.db, new.parent_id).require_content()
            if (job_id := jobs.create(change.db, uploads.request, new)) is None:
                earlier = self._earlier(change.db, new.request_digest)
                assert earlier
                return earlier
            if custody:
                custody.adopt(change.db, job_id)
            if new.parent_id and reused:  # First, so that the files are locked in one order.
                forks.reuse(change.db, new.parent_id, job_id, reused)
            uploads.store(change.db, job_id, self.tenant.id)
            if new.parent_id and (reused or new.inherited or new.sealed):
                jobs.inherit_restriction(change.db, job_id, new.parent_id)
            if new.private_worker:
                admission.start(change, job_id)
        return Receipt(job_id, new=True)

    def _earlier(self, db: Connection, digest: str) -> Receipt | None:
        match jobs.with_key(db, self.tenant.id, self.idempotency_key):
            case job_id, earlier_digest:
                if earlier_digest == digest:
                    return Receipt(job_id, new=False)
                raise PonderError(
                    "idempotency_conflict", "That Idempotency-Key was used for another request."
                )
        return None

    def _model(self, request: Request, name: str | None) -> str:
        model = self.choose_model(name)
        checks.require_model(self.runtime.catalog, self.tenant, request, model)
        return model


def _subject(task: Task) -> dict[str, Any]:
    messages = [message.model_dump() for message in task.messages]
    return {"messages": messages, **task.model_dump(include={"tools"})}


def _digest(asked: Any) -> str:
    return hashlib.sha256(json.dumps(asked, sort_keys=True, default=str).encode()).hexdigest()
