"""A job's transitions. Each one writes its event, so the feed never disagrees with the status."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid4

from sqlalchemy import Connection, Select, func, insert, select, update

from ponder.errors import PonderError
from ponder.reasoning.chain import ACTIVE, EventType, Fault, Result, Status, WaitingFor
from ponder.reasoning.request import Request, Task
from ponder.reasoning.text import storable
from ponder.store import feed, workers
from ponder.store.clock import NOW, after
from ponder.store.tables import DEFAULT_TENANT, jobs, tenants


@dataclass(frozen=True)
class JobRow:
    """What it takes to run a job."""

    id: UUID
    status: Status
    run: int
    mode: str
    strategy_version: int
    options: dict[str, Any]
    model: str
    task: Task
    private_worker: str | None
    """None once that worker has gone, and any worker may then run the job."""

    @property
    def active(self) -> bool:
        return self.status in ACTIVE


def create(
    db: Connection,
    request: Request,
    *,
    model: str,
    strategy_version: int,
    options: dict[str, Any],
    private_worker: str | None,
) -> UUID:
    job_id = uuid4()
    db.execute(
        insert(jobs).values(
            id=job_id,
            root_id=job_id,
            tenant_id=select(tenants.c.id).filter_by(name=DEFAULT_TENANT).scalar_subquery(),
            **request.task.model_dump(),
            **request.model_dump(include={"mode", "task_id", "agent_id", "metadata"}),
            model=model,
            inherited={},
            on_budget="adapt",
            priority=0,
            strategy_version=strategy_version,
            options=options,
            private_worker=private_worker,
        )
    )
    return job_id


def read(db: Connection, job_id: UUID) -> JobRow:
    if job := _first(db, _ROW.where(jobs.c.id == job_id)):
        return job
    raise not_found(job_id)


def lock(db: Connection, job_id: UUID) -> JobRow:
    if job := _first(db, _ROW.where(jobs.c.id == job_id).with_for_update(of=jobs, key_share=True)):
        return job
    raise not_found(job_id)


def lock_next_to_admit(db: Connection) -> JobRow | None:
    """The oldest queued job, if the shared workers have a free slot for it."""
    shared = workers.if_alive(jobs.c.private_worker).is_(None)
    running = select(func.count()).where(jobs.c.status == "running", shared).correlate(None)
    return _first(
        db,
        _ROW.where(jobs.c.status == "queued", running.scalar_subquery() < workers.SHARED_SLOTS)
        .order_by(jobs.c.created_at)
        .limit(1)
        .with_for_update(of=jobs, key_share=True, skip_locked=True),
    )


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


def assign(db: Connection, job_id: UUID, private_worker: str | None) -> None:
    db.execute(update(jobs).where(jobs.c.id == job_id).values(private_worker=private_worker))


def start(db: Connection, job_id: UUID) -> None:
    _move(db, job_id, ("queued",), "running", "reasoning.started")


def complete(db: Connection, job_id: UUID, result: Result) -> None:
    stored = storable(result.model_dump(mode="json"))
    _move(db, job_id, ("running",), "completed", "reasoning.completed", result=stored)


def fail(db: Connection, job_id: UUID, error: Fault) -> None:
    _move(db, job_id, ("running",), "failed", "reasoning.failed", error)


def wait(db: Connection, job_id: UUID, waiting_for: WaitingFor, why: Fault) -> None:
    _move(db, job_id, ACTIVE, "waiting", "reasoning.waiting", why, waiting_for=waiting_for)


def cancel(db: Connection, job_id: UUID) -> None:
    _move(db, job_id, (*ACTIVE, "waiting"), "cancelled", "reasoning.aborted")


def reopen(db: Connection, job_id: UUID) -> None:
    """Queue a failed or waiting job as a new run."""
    _move(db, job_id, ("failed", "waiting"), "queued", None, run=jobs.c.run + 1)


def not_found(job_id: UUID | str) -> PonderError:
    return PonderError("job_not_found", f"There is no job {job_id}. `ponder jobs` lists them.")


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


_VERBS = {"queued": "resumed", "running": "started", "waiting": "paused"}

_ROW = select(
    *jobs.c["id", "status", "run", "mode", "strategy_version", "options", "model"],
    *jobs.c["query", "history"],
    workers.if_alive(jobs.c.private_worker).label("private_worker"),
)


def _first(db: Connection, query: Select[Any]) -> JobRow | None:
    if (row := db.execute(query).first()) is None:
        return None
    fields = row._asdict()
    task = Task(query=fields.pop("query"), history=fields.pop("history"))
    return JobRow(**fields, task=task)
