"""A job's transitions. Each one writes its event, so the feed never disagrees with the status."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self
from uuid import UUID, uuid4

from sqlalchemy import Connection, Select, bindparam, case, select, update
from sqlalchemy.dialects.postgresql import insert

from ponder.errors import PonderError
from ponder.reasoning.chain import (
    ACTIVE,
    EventType,
    Fault,
    OnBudget,
    Result,
    Role,
    Status,
    WaitingFor,
)
from ponder.reasoning.request import Request, Task
from ponder.reasoning.text import storable
from ponder.reasoning.tools import User
from ponder.store import feed, outbox, workers
from ponder.store.clock import NOW, after
from ponder.store.reading import not_found
from ponder.store.tables import jobs, tenants


@dataclass(frozen=True)
class JobRow:
    """What it takes to run a job."""

    id: UUID
    tenant_id: int
    user: User
    has_parent: bool
    pruned: bool
    stream_answer: bool
    traceparent: str | None
    status: Status
    run: int
    mode: str
    strategy_version: int
    options: dict[str, Any]
    model: str
    task: Task
    waiting_for: WaitingFor | None
    on_budget: OnBudget
    deadline: datetime | None
    private_worker: str | None
    """None once that worker has gone, and any worker may then run the job."""

    @property
    def active(self) -> bool:
        return self.status in ACTIVE

    @property
    def unfinished(self) -> bool:
        return self.active or self.status == "waiting"

    def require_content(self) -> Self:
        if self.pruned:
            raise PonderError("job_pruned", f"Job {self.id} was pruned, so its content is gone.")
        return self


@dataclass(frozen=True, kw_only=True)
class NewJob:
    tenant_id: int
    role: Role
    traceparent: str | None = None
    idempotency_key: str | None
    request_digest: str
    parent_id: UUID | None
    inherited: dict[str, Any]
    model: str
    strategy_version: int
    options: dict[str, Any]
    private_worker: str | None


def create(db: Connection, request: Request, new: NewJob) -> UUID | None:
    """None if the tenant has used the idempotency key, even in a transaction just before."""
    job_id, task = uuid4(), request.task
    parents_root = select(jobs.c.root_id).where(jobs.c.id == new.parent_id).scalar_subquery()
    kept = {
        "mode",
        "task_id",
        "agent_id",
        "metadata",
        "budget_usd",
        "on_budget",
        "priority",
        "stream_answer",
    }
    row = insert(jobs).values(
        id=job_id,
        root_id=parents_root if new.parent_id else job_id,
        output_schema=None if task.output_schema is None else json.dumps(task.output_schema),
        tools=json.dumps(task.model_dump(include={"tools"})["tools"]),
        deadline=after(request.deadline_seconds) if request.deadline_seconds else None,
        **task.model_dump(include={"query", "history"}),
        **request.model_dump(include=kept),
        **vars(new),
    )
    once = row.on_conflict_do_nothing(index_elements=["tenant_id", "idempotency_key"])
    created: UUID | None = db.scalar(once.returning(jobs.c.id))
    return created


def with_key(db: Connection, tenant_id: int, key: str | None) -> tuple[UUID, str] | None:
    """The ID and request digest of the job that was submitted under an idempotency key."""
    keyed = select(jobs).filter_by(tenant_id=tenant_id, idempotency_key=key)
    row = (
        db.execute(keyed.with_only_columns(jobs.c.id, jobs.c.request_digest)).first()
        if key
        else None
    )
    return (row.id, row.request_digest) if row else None


def read(db: Connection, job_id: UUID) -> JobRow:
    return _one(db, _READ, job_id)


def lock(db: Connection, job_id: UUID) -> JobRow:
    return _one(db, _LOCK, job_id)


def past_deadline(db: Connection, *, limit: int) -> list[UUID]:
    late = select(jobs.c.id).where(jobs.c.finished_at.is_(None), jobs.c.deadline < NOW)
    return list(db.scalars(late.limit(limit)))


def overdue_to_advance(db: Connection) -> list[UUID]:
    overdue = select(jobs.c.id).where(jobs.c.status == "running", jobs.c.advance_by < NOW)
    return list(db.scalars(overdue))


def expect_advance(db: Connection, job_id: UUID, *, within_seconds: float | None) -> None:
    due = None if within_seconds is None else after(within_seconds)
    db.execute(
        update(jobs)
        .where(jobs.c.id == job_id, jobs.c.advance_by.is_distinct_from(due))
        .values(advance_by=due)
    )


def amend(db: Connection, job_id: UUID, **columns: Any) -> None:
    """Change what is no part of a job's status, such as its worker or its budget."""
    db.execute(update(jobs).where(jobs.c.id == job_id).values(columns))


def start(db: Connection, job_id: UUID) -> None:
    _move(db, job_id, ("queued",), "running", "reasoning.started")


def complete(db: Connection, job_id: UUID, result: Result) -> None:
    stored = storable(result.model_dump(mode="json"))
    _move(db, job_id, ("running",), "completed", "reasoning.completed", result=stored)


def fail(db: Connection, job_id: UUID, error: Fault) -> None:
    _move(db, job_id, (*ACTIVE, "waiting"), "failed", "reasoning.failed", error)


def wait(db: Connection, job_id: UUID, waiting_for: WaitingFor, why: Fault) -> None:
    _move(db, job_id, ACTIVE, "waiting", "reasoning.waiting", why, waiting_for=waiting_for)


def cancel(db: Connection, job_id: UUID) -> None:
    _move(db, job_id, (*ACTIVE, "waiting"), "cancelled", "reasoning.aborted")


def reopen(db: Connection, job_id: UUID) -> None:
    """Queue a waiting job, or a failed one as a new run. A deadline that has passed is lifted."""
    _move(
        db,
        job_id,
        ("failed", "waiting"),
        "queued",
        None,
        run=jobs.c.run + case((jobs.c.status == "failed", 1), else_=0),
        deadline=case((jobs.c.deadline > NOW, jobs.c.deadline)),
    )


def _move(
    db: Connection,
    job_id: UUID,
    sources: tuple[Status, ...],
    status: Status,
    event: EventType | None,
    error: Fault | None = None,
    **values: Any,
) -> None:
    changes = {
        "status": status,
        "waiting_for": None,
        "error": error and storable(error.model_dump()),
        "finished_at": NOW if status in ("completed", "failed", "cancelled") else None,
    }
    guarded = update(jobs).where(jobs.c.id == job_id, jobs.c.status.in_(sources))
    if not db.execute(guarded.values(changes | values)).rowcount:
        raise PonderError(
            "wrong_status",
            f"Job {job_id} is {read(db, job_id).status}. "
            f"Only a job that is {' or '.join(sources)} can be {_VERBS.get(status, status)}.",
        )
    if event:
        feed.add_event(db, job_id, event, error=error)
    if event and status != "running":
        outbox.enqueue(db, job_id, event)


_VERBS = {"queued": "resumed", "running": "started", "waiting": "paused"}

_ROW = select(
    *jobs.c["id", "status", "run", "mode", "strategy_version", "options", "model"],
    *jobs.c["tenant_id", "waiting_for", "on_budget", "deadline"],
    *jobs.c["query", "history", "output_schema", "inherited", "tools", "role"],
    select(tenants.c.name).where(tenants.c.id == jobs.c.tenant_id).label("tenant"),
    jobs.c.parent_id.is_not(None).label("has_parent"),
    jobs.c.pruned_at.is_not(None).label("pruned"),
    *jobs.c["traceparent", "stream_answer"],
    workers.if_alive(jobs.c.private_worker).label("private_worker"),
)


_READ = _ROW.where(jobs.c.id == bindparam("job_id"))
_LOCK = _READ.with_for_update(of=jobs, key_share=True)


def _one(db: Connection, query: Select[Any], job_id: UUID) -> JobRow:
    if (row := db.execute(query, {"job_id": job_id}).first()) is None:
        raise not_found(job_id)
    fields = row._asdict()
    fields |= {name: json.loads(fields[name] or "null") for name in ("output_schema", "tools")}
    user = User(tenant=fields.pop("tenant"), role=fields.pop("role"))
    task = Task(**{name: fields.pop(name) for name in Task.model_fields if name in fields})
    return JobRow(**fields, task=task, user=user)
