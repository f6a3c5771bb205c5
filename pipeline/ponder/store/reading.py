"""Reads the record. Metrics are summed from the rows as they are read, so they cannot drift."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, Select, case, func, literal, select, true
from sqlalchemy.dialects.postgresql import aggregate_order_by

from ponder.errors import PonderError
from ponder.reasoning.chain import Event, Job, Metrics, StageSummary, Step
from ponder.store.jobs import not_found
from ponder.store.tables import calls, events, jobs, stages, steps, tenants

_TOKENS = calls.c.input_tokens + calls.c.output_tokens
_UNPRICED = (calls.c.status == "settled") & calls.c.cost_usd.is_(None)
_INDEFINITE = calls.c.status.in_(("pending", "aborted", "unknown"))

_SPEND = (
    select(
        func.count().filter(calls.c.kind == "llm").label("llm_calls"),
        func.count().filter(calls.c.kind == "tool").label("tool_calls"),
        func.coalesce(func.sum(_TOKENS), 0).label("total_tokens"),
        case(
            (func.bool_or(_UNPRICED), None), else_=func.coalesce(func.sum(calls.c.cost_usd), 0)
        ).label("total_cost_usd"),
        func.coalesce(func.sum(calls.c.reserved_usd).filter(_INDEFINITE), 0).label("reserved_usd"),
    )
    .where(calls.c.job_id == jobs.c.id)
    .lateral()
)
_SUMMARY = func.jsonb_build_object(
    *(part for name in StageSummary.model_fields for part in (literal(name), stages.c[name]))
)
_JOBS = (
    select(
        *jobs.c[tuple(name for name in Job.model_fields if name in jobs.c)],
        tenants.c.name.label("tenant"),
        select(func.jsonb_agg(aggregate_order_by(_SUMMARY, stages.c.position)))
        .where(stages.c.job_id == jobs.c.id)
        .label("stages"),
        select(func.count()).where(steps.c.job_id == jobs.c.id).label("total_steps"),
        _SPEND,
    )
    .join_from(jobs, tenants)
    .join(_SPEND, true())
)

_IS_RESULT = steps.c.type == "tool_result"
_STEPS = select(
    steps,
    steps.c.call_id.label("correlation_id"),
    case((_IS_RESULT, _TOKENS), else_=0).label("tokens"),
    case((_IS_RESULT, calls.c.cost_usd), else_=0).label("cost_usd"),
).outerjoin(calls, calls.c.id == steps.c.call_id)


def job(db: Connection, job_id: UUID) -> Job:
    if found := _jobs(db, _JOBS.where(jobs.c.id == job_id)):
        return found[0]
    raise not_found(job_id)


def recent_jobs(db: Connection, *, status: str | None, limit: int) -> list[Job]:
    query = _JOBS.order_by(jobs.c.created_at.desc()).limit(limit)
    return _jobs(db, query.where(jobs.c.status == status) if status else query)


def find_job_id(db: Connection, prefix: str) -> UUID:
    """The job whose request ID is, or begins with, `prefix`."""
    digits = prefix.strip().replace("-", "")
    try:
        lowest, highest = UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))
    except ValueError:
        raise not_found(repr(prefix[:60])) from None
    found = db.scalars(select(jobs.c.id).where(jobs.c.id.between(lowest, highest)).limit(2)).all()
    if not found or not digits:
        raise not_found(repr(prefix))
    if len(found) > 1:
        raise PonderError("ambiguous_job", f"Several jobs' IDs begin with {prefix}. Give more.")
    job_id: UUID = found[0]
    return job_id


def cancelled_among(db: Connection, job_ids: Collection[UUID]) -> set[UUID]:
    cancelled = select(jobs.c.id).where(jobs.c.id.in_(job_ids), jobs.c.status == "cancelled")
    return set(db.scalars(cancelled))


def steps_of(db: Connection, job_id: UUID, *, first: int = 1) -> list[Step]:
    query = _STEPS.where(steps.c.job_id == job_id, steps.c.number >= first)
    return [Step(**row._asdict()) for row in db.execute(query.order_by(steps.c.number))]


def steps_by_operation(db: Connection, job_id: UUID, stage: str) -> dict[int, Step]:
    """The steps that a stage added itself when it last ran."""
    own = (steps.c.job_id == job_id) & (steps.c.stage == stage) & steps.c.operation.is_not(None)
    return {row.operation: Step(**row._asdict()) for row in db.execute(_STEPS.where(own))}


def events_of(db: Connection, job_id: UUID, *, after: int = 0) -> list[Event]:
    query = select(events).where(events.c.job_id == job_id, events.c.number > after)
    rows = db.execute(query.order_by(events.c.number)).all()
    numbers = [row.step_number for row in rows if row.step_number]
    found = steps_of(db, job_id, first=numbers[0]) if numbers else []
    by_number = {step.number: step for step in found}
    return [
        Event(
            **row._asdict(), id=row.number, request_id=job_id, step=by_number.get(row.step_number)
        )
        for row in rows
    ]


def _jobs(db: Connection, query: Select[Any]) -> list[Job]:
    rows = [row._asdict() for row in db.execute(query)]
    return [Job(**row | {"stages": row["stages"] or []}, metrics=Metrics(**row)) for row in rows]
