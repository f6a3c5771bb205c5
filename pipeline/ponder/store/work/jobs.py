"""A job's transitions. Each one writes its event, so the feed never disagrees with the status."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self
from uuid import UUID, uuid4

from sqlalchemy import Connection, Interval, Uuid, bindparam, cast, func, select, update
from sqlalchemy.dialects.postgresql import insert

from ponder.errors import PonderError, job_not_found
from ponder.reasoning.strategy import VERSIONS, Strategy
from ponder.records.base import Fault
from ponder.records.event import EventType
from ponder.records.job import ACTIVE, OnBudget, Role, Status, WaitingFor
from ponder.records.rehearsal import Rehearsal
from ponder.records.request import Request, Task
from ponder.records.result import Result
from ponder.records.tools import User
from ponder.store.chains import RESTRICTED
from ponder.store.postgres.clock import NOW
from ponder.store.postgres.statements import Statement, as_json
from ponder.store.tables import jobs
from ponder.store.tenancy import outbox


@dataclass(frozen=True)
class Address:
    """What it takes to send a job's tasks to the right workers."""

    id: UUID
    tenant_id: int
    needs: frozenset[str]
    private_worker: str | None
    """None once that worker has gone, and any worker that meets its needs may then run the job."""


@dataclass(frozen=True)
class JobRow(Address):
    """What it takes to run a job."""

    user: User
    end_user: str | None
    may_repeat: bool
    """Whether a relative, such as a fork's parent, may have done some of its work."""
    lineage: list[UUID]
    """For a child: the jobs above it, the topmost first."""
    sealed: bool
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
    rehearsal: Rehearsal | None
    waiting_for: WaitingFor | None
    on_budget: OnBudget
    priority: int
    deadline: datetime | None

    @property
    def active(self) -> bool:
        return self.status in ACTIVE

    @property
    def unfinished(self) -> bool:
        return self.active or self.status == "waiting"

    @property
    def strategy(self) -> Strategy:
        """Only a process that meets the job's needs has it."""
        return VERSIONS[self.mode, self.strategy_version]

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
    continues: bool = False
    lineage: Sequence[UUID] = ()
    sealed: bool = False
    inherited: dict[str, Any]
    model: str
    strategy_version: int
    options: dict[str, Any]
    needs: list[str]
    private_worker: str | None


NEEDS = "ponder.needs(j.mode, j.strategy_version, j.needs)"
ADDRESS = f"""
    j.id, j.tenant_id, {NEEDS} AS needs,
    (
        SELECT name FROM ponder.workers
        WHERE name = j.private_worker AND expires_at > statement_timestamp()
            AND (offers @> {NEEDS}) IS NOT FALSE
    ) AS private_worker
"""
"""In SQL: what `address_from` needs of the job `j`."""

_PARENTS_ROOT = select(jobs.c.root_id).where(jobs.c.id == bindparam("parent")).scalar_subquery()
_CREATE = (
    insert(jobs)
    .values(
        root_id=func.coalesce(_PARENTS_ROOT, bindparam("own_root", type_=Uuid)),
        deadline=NOW + cast(bindparam("allowed"), Interval),
    )
    .on_conflict_do_nothing(index_elements=["tenant_id", "idempotency_key"])
    .returning(jobs.c.id)
)
_KEYED = Statement("""
    SELECT id, request_digest FROM ponder.jobs
    WHERE tenant_id = %(tenant)s AND idempotency_key = %(key)s
""")
_READ = Statement("SELECT ponder.job_row(%(job)s)")
_LOCKING = "SELECT id FROM ponder.jobs WHERE id = %(job)s FOR NO KEY UPDATE"
_LOCK = Statement(f"SELECT ponder.job_row(id) FROM ({_LOCKING}) locked")
_LOCK_UNLESS_BUSY = Statement(f"SELECT ponder.job_row(id) FROM ({_LOCKING} SKIP LOCKED) locked")
_PAST_DEADLINE = Statement("""
    SELECT id FROM ponder.jobs
    WHERE finished_at IS NULL AND deadline < statement_timestamp() LIMIT %(limit)s
""")
_INHERIT = Statement(f"""
    UPDATE ponder.jobs SET restricted = true
    WHERE id = %(job)s AND (SELECT {RESTRICTED} FROM ponder.jobs j WHERE id = %(source)s)
""")
# `ponder.write_result` repeats this for a job that completes.
_MOVE = Statement("""
    WITH moved AS (
        UPDATE ponder.jobs
        SET status = %(status)s, waiting_for = %(waiting_for)s,
            error = %(error)s, result = %(result)s,
            advance_by = NULL, advancing_until = NULL, lost_advances = 0,
            finished_at = CASE
                WHEN %(status)s IN ('completed', 'failed', 'cancelled') THEN statement_timestamp()
            END
        WHERE id = %(job)s AND status = ANY (%(sources)s)
        RETURNING id, tenant_id, error
    )
    SELECT EXISTS (SELECT FROM ponder.webhooks WHERE tenant_id = moved.tenant_id),
        ponder.add_event(id, %(event)s, fault => error)
    FROM moved
""")
_REOPEN = Statement("""
    UPDATE ponder.jobs
    SET status = 'queued', waiting_for = NULL, error = NULL, finished_at = NULL,
        run = run + (status = 'failed')::integer,
        deadline = CASE WHEN deadline > statement_timestamp() OR NOT %(lift)s THEN deadline END
    WHERE id = %(job)s AND status IN ('failed', 'waiting')
""")


def create(db: Connection, request: Request, new: NewJob) -> UUID | None:
    """None if the tenant has used the idempotency key, even in a transaction just before."""
    job_id, task, rehearsal = uuid4(), request.task, request.rehearsal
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
    row = {
        "id": job_id,
        "own_root": job_id,
        "parent": new.parent_id,
        "end_user": request.user,
        "output_schema": None if task.output_schema is None else json.dumps(task.output_schema),
        "tools": json.dumps(task.model_dump(include={"tools"})["tools"]),
        "rehearsal": rehearsal and rehearsal.model_dump_json(exclude_defaults=True),
        "canned_tools": rehearsal.tools if rehearsal else [],
        "allowed": request.deadline_seconds and timedelta(seconds=request.deadline_seconds),
        **task.model_dump(include={"query", "parts", "history"}),
        **request.model_dump(include=kept),
        **vars(new),
    }
    created: UUID | None = db.scalar(_CREATE, row)
    return created


def with_key(db: Connection, tenant_id: int, key: str | None) -> tuple[UUID, str] | None:
    """The ID and request digest of the job that was submitted under an idempotency key."""
    return _KEYED.run(db, tenant=tenant_id, key=key).fetchone()


def read(db: Connection, job_id: UUID) -> JobRow:
    return _one(db, _READ, job_id)


def lock(db: Connection, job_id: UUID) -> JobRow:
    return _one(db, _LOCK, job_id)


def lock_unless_busy(db: Connection, job_id: UUID) -> JobRow | None:
    return next(map(from_json, _LOCK_UNLESS_BUSY.column(db, job=job_id)), None)


def address_from(row: dict[str, Any]) -> Address:
    return Address(row["id"], row["tenant_id"], frozenset(row["needs"]), row["private_worker"])


def from_json(row: dict[str, Any]) -> JobRow:
    """Given what `ponder.job_row` makes."""
    row = row | {name: json.loads(row[name] or "null") for name in ("output_schema", "tools")}
    row |= {
        "id": UUID(row["id"]),
        "needs": frozenset(row["needs"]),
        "lineage": list(map(UUID, row["lineage"])),
        "deadline": row["deadline"] and datetime.fromisoformat(row["deadline"]),
        "rehearsal": row["rehearsal"] and Rehearsal(**json.loads(row["rehearsal"])),
        "user": User(tenant=row["tenant"], tools=row["tenant_tools"], role=row["role"]),
        "task": Task(**{name: row[name] for name in Task.model_fields if name in row}),
    }
    return JobRow(**{name: row[name] for name in JobRow.__dataclass_fields__})


def past_deadline(db: Connection, *, limit: int) -> list[UUID]:
    return _PAST_DEADLINE.column(db, limit=limit)


def amend(db: Connection, job_id: UUID, **columns: Any) -> None:
    """Change what is no part of a job's status, such as its worker or its budget."""
    db.execute(update(jobs).where(jobs.c.id == job_id).values(columns))


def inherit_restriction(db: Connection, job_id: UUID, source_id: UUID) -> None:
    """For a job that was given some of what another found."""
    _INHERIT.run(db, job=job_id, source=source_id)


def complete(db: Connection, job_id: UUID, result: Result) -> None:
    stored = as_json(result.model_dump(mode="json"))
    _move(db, job_id, ("running",), "completed", "reasoning.completed", result=stored)


def fail(db: Connection, job_id: UUID, error: Fault) -> None:
    _move(db, job_id, (*ACTIVE, "waiting"), "failed", "reasoning.failed", error)


def wait(db: Connection, job_id: UUID, waiting_for: WaitingFor, why: Fault) -> None:
    _move(db, job_id, ACTIVE, "waiting", "reasoning.waiting", why, waiting_for=waiting_for)


def cancel(db: Connection, job_id: UUID) -> None:
    _move(db, job_id, (*ACTIVE, "waiting"), "cancelled", "reasoning.aborted")


def reopen(db: Connection, job_id: UUID, *, lift_deadline: bool = False) -> None:
    """Queue a waiting job, or a failed one as a new run. Only a deadline that has passed lifts."""
    if not _REOPEN.run(db, job=job_id, lift=lift_deadline).rowcount:
        raise _wrong_status(db, job_id, ("failed", "waiting"), "resumed")


def _move(
    db: Connection,
    job_id: UUID,
    sources: tuple[Status, ...],
    status: Status,
    event: EventType,
    error: Fault | None = None,
    *,
    waiting_for: WaitingFor | None = None,
    result: str | None = None,
) -> None:
    has_webhooks = _MOVE.value(
        db,
        job=job_id,
        sources=list(sources),
        status=status,
        event=event,
        error=error and as_json(error.model_dump()),
        waiting_for=waiting_for,
        result=result,
    )
    if has_webhooks is None:
        raise _wrong_status(db, job_id, sources, "paused" if status == "waiting" else status)
    if has_webhooks:
        outbox.enqueue(db, job_id, event)


def _wrong_status(
    db: Connection, job_id: UUID, sources: tuple[Status, ...], verb: str
) -> PonderError:
    return PonderError(
        "wrong_status",
        f"Job {job_id} is {read(db, job_id).status}. "
        f"Only a job that is {' or '.join(sources)} can be {verb}.",
    )


def _one(db: Connection, query: Statement, job_id: UUID) -> JobRow:
    if row := query.value(db, job=job_id):
        return from_json(row)
    raise job_not_found(job_id)
