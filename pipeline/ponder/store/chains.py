"""Reads the record. Metrics are summed from the rows as they are read, so they cannot drift."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, cast
from uuid import UUID

from pydantic import BaseModel
from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Select,
    Text,
    any_,
    bindparam,
    case,
    func,
    literal,
    literal_column,
    select,
    true,
    tuple_,
)
from sqlalchemy.dialects.postgresql import JSONPATH, aggregate_order_by

from ponder.errors import job_not_found
from ponder.records.job import ACTIVE, Job, Metrics, StageSummary, Status, Wait
from ponder.records.reports.pages import JobFilter, Page
from ponder.records.step import Step
from ponder.store.postgres.statements import Statement
from ponder.store.tables import calls, jobs, stages, steps, tenants, waits

SEARCHED_AT_ONCE = 5_000
"""How many jobs' queries one page of a search reads."""
_SHORTEST_ID = 6
"""A shorter word, such as 12, would be the start of some ID by chance."""

_PLACE = (jobs.c.created_at, jobs.c.id)
_NEWEST_FIRST = [column.desc() for column in _PLACE]
_ATTACHED = literal('$[*] ? (@.type == "attachment")').cast(JSONPATH)

TOKENS = calls.c.input_tokens + calls.c.output_tokens
_UNPRICED = (calls.c.status == "settled") & calls.c.cost_usd.is_(None)
_INDEFINITE = calls.c.cost_usd.is_(None)
TOTAL_COST = case(
    (func.bool_or(_UNPRICED), None), else_=func.coalesce(func.sum(calls.c.cost_usd), 0)
)

_SPEND = (
    select(
        func.count().filter(calls.c.kind == "llm").label("llm_calls"),
        func.count().filter(calls.c.kind == "tool").label("tool_calls"),
        func.coalesce(func.sum(TOKENS), 0).label("total_tokens"),
        TOTAL_COST.label("total_cost_usd"),
        func.coalesce(func.sum(calls.c.reserved_usd).filter(_INDEFINITE), 0).label("reserved_usd"),
    )
    .where(calls.c.job_id == jobs.c.id)
    .lateral()
)
_CHILD = jobs.alias("child")
_CHILDREN_SPEND = (
    select(
        case(
            (func.bool_or(_UNPRICED), None),
            else_=func.coalesce(func.sum(func.coalesce(calls.c.cost_usd, calls.c.reserved_usd)), 0),
        )
    )
    .join_from(_CHILD, calls, calls.c.job_id == _CHILD.c.id)
    .where(_CHILD.c.root_id == jobs.c.root_id, jobs.c.id == any_(_CHILD.c.lineage))
    .correlate(jobs)
)


_STAGE_TOTALS = func.ponder.stage_totals(stages.table_valued(), jobs.c.finished_at).table_valued(
    "total_queued_ms", "total_running_ms", "total_waiting_ms"
)


def _listed(shape: type[BaseModel], *tables: FromClause, order: str) -> ColumnElement[Any]:
    columns = {name: column for table in tables for name, column in table.c.items()}
    pairs = (part for name in shape.model_fields for part in (literal(name), columns[name]))
    rows = func.jsonb_agg(aggregate_order_by(func.jsonb_build_object(*pairs), columns[order]))
    return func.coalesce(rows, func.jsonb_build_array())


_NEEDS = func.ponder.needs(jobs.c.mode, jobs.c.strategy_version, jobs.c.needs)
_MISSING = case(
    (jobs.c.status.in_(ACTIVE), func.ponder.missing(_NEEDS, jobs.c.private_worker)),
    else_=literal_column("'{}'"),
)
_JOBS = (
    select(
        *jobs.c[tuple(name for name in Job.model_fields if name in jobs.c)],
        tenants.c.name.label("tenant"),
        jobs.c.end_user.label("user"),
        _MISSING.label("missing"),
        func.jsonb_path_query_array(jobs.c.parts, _ATTACHED).label("attachments"),
        select(_listed(Wait, waits, order="created_at"))
        .where(waits.c.job_id == jobs.c.id, waits.c.decision.is_(None))
        .where(jobs.c.status != "cancelled")
        .label("waits"),
        select(_listed(StageSummary, stages, _STAGE_TOTALS, order="position"))
        .join_from(stages, _STAGE_TOTALS, true())
        .where(stages.c.job_id == jobs.c.id)
        .label("stages"),
        select(func.count()).where(steps.c.job_id == jobs.c.id).label("total_steps"),
        _CHILDREN_SPEND.label("children_usd"),
        _SPEND,
    )
    .join_from(jobs, tenants)
    .join(_SPEND, true())
)
_JOB = _JOBS.where(jobs.c.id == bindparam("job"))
_TENANTS_JOB = _JOB.where(jobs.c.tenant_id == bindparam("owner"))

# A prepared `SELECT *` would fail once a later release added a column.
_STEPS = """
    SELECT s.job_id, s.id, number, s.stage, s.operation, type, phase, visibility, summary, content,
        data, sources, created_at, call_id AS correlation_id,
        CASE type WHEN 'tool_result' THEN input_tokens + output_tokens ELSE 0 END AS tokens,
        CASE type WHEN 'tool_result' THEN cost_usd ELSE 0 END AS cost_usd
    FROM ponder.steps s LEFT JOIN ponder.calls c ON c.id = call_id
"""
_STEPS_AFTER = Statement(f"""
    {_STEPS} WHERE s.job_id = %(job)s AND number > %(after)s ORDER BY number LIMIT %(limit)s
""")
# `Step.is_model_call` repeats this.
_BUT_MODEL_CALLS = Statement(f"""
    {_STEPS} WHERE s.job_id = %(job)s AND NOT (call_id IS NOT NULL AND data @> '{{"kind": "llm"}}')
    ORDER BY number
""")
_OWN_STEPS = Statement(f"""
    {_STEPS} WHERE s.job_id = %(job)s AND s.stage = %(stage)s AND s.operation IS NOT NULL
    ORDER BY number
""")
_STEPS_OF_CALL = Statement(f"{_STEPS} WHERE call_id = %(call)s")
_EVENTS_AFTER = Statement("""
    SELECT number, type, run, step_number, error, data, created_at FROM ponder.events
    WHERE job_id = %(job)s AND number > %(after)s ORDER BY number LIMIT %(limit)s
""")
RESTRICTED = """(
    j.restricted OR EXISTS (SELECT FROM ponder.steps s WHERE job_id = j.id AND ponder.restricts(s))
)"""
"""In SQL: whether the job `j` has read restricted text. Before revision 0003, only steps say so."""
_RESTRICTED_JOBS = Statement(f"""
    SELECT id, strategy_version, {RESTRICTED}, sealed FROM ponder.jobs j
    WHERE id = ANY (%(jobs)s) AND (
        restricted OR EXISTS (SELECT FROM ponder.steps WHERE job_id = j.id AND visibility <> 'full')
    )
""")
_STATUS = Statement("SELECT status, tenant_id FROM ponder.jobs WHERE id = %(job)s")


class Reach(NamedTuple):
    """How far restricted text has come in a job."""

    strategy_version: int
    spread: bool
    """Whether its stages have read it."""
    sealed: bool


def job(db: Connection, job_id: UUID, tenant_id: int | None = None) -> Job:
    """To a tenant, another tenant's job does not exist."""
    query = _JOB if tenant_id is None else _TENANTS_JOB
    if found := _jobs(db, query, job=job_id, owner=tenant_id):
        return found[0]
    raise job_not_found(job_id)


def jobs_among(db: Connection, job_ids: Collection[UUID]) -> list[Job]:
    return _jobs(db, _JOBS.where(jobs.c.id.in_(job_ids)))


def list_jobs(
    db: Connection, tenant_id: int | None, wanted: JobFilter, *, as_admin: bool = True
) -> Page[Job]:
    """Newest first. With no tenant, every tenant's. A search's page may be short, or empty."""
    conditions = list(_conditions(tenant_id, wanted))
    edge = None
    if words := (wanted.search or "").split():
        places = select(*_PLACE).join(tenants).where(*conditions).order_by(*_NEWEST_FIRST)
        if edge := db.execute(places.offset(SEARCHED_AT_ONCE - 1).limit(1)).first():
            conditions.append(tuple_(*_PLACE) >= tuple(edge))
        conditions += [*map(_mentions, words), true() if as_admin else ~jobs.c.sealed]
    found = _jobs(db, _JOBS.where(*conditions).order_by(*_NEWEST_FIRST).limit(wanted.limit + 1))
    last = found[-2] if len(found) > wanted.limit else edge
    return Page[Job](data=found[: wanted.limit], next_cursor=str(last.id) if last else None)


def require_job(db: Connection, job_id: UUID, tenant_id: int | None) -> Status:
    """A job's status. To a tenant, another tenant's job does not exist."""
    for status, owner in _STATUS.run(db, job=job_id):
        if tenant_id in (None, owner):
            return cast("Status", status)
    raise job_not_found(job_id)


def steps_of(
    db: Connection, job_id: UUID, *, after: int = 0, limit: int | None = None
) -> list[Step]:
    return [Step(**row) for row in _STEPS_AFTER.records(db, job=job_id, after=after, limit=limit)]


def steps_but_model_calls(db: Connection, job_id: UUID) -> list[Step]:
    return [Step(**row) for row in _BUT_MODEL_CALLS.records(db, job=job_id)]


def restricted(db: Connection, job_ids: Collection[UUID]) -> dict[UUID, Reach]:
    """Those with anything restricted."""
    return {row[0]: Reach(*row[1:]) for row in _RESTRICTED_JOBS.run(db, jobs=list(job_ids))}


def steps_by_operation(db: Connection, job_id: UUID, stage: str) -> dict[int, Step]:
    """The steps that a stage added itself in its earlier runs, oldest first."""
    rows = _OWN_STEPS.records(db, job=job_id, stage=stage)
    return {row["operation"]: Step(**row) for row in rows}


def steps_of_call(db: Connection, call_id: UUID) -> dict[str, Step]:
    """By type: `tool_call`, and `tool_result` unless it is pending."""
    return {row["type"]: Step(**row) for row in _STEPS_OF_CALL.records(db, call=call_id)}


def has_notice(db: Connection, job_id: UUID, content: str) -> bool:
    same = select(steps.c.number).filter_by(job_id=job_id, type="notice", content=content)
    return db.scalar(same.limit(1)) is not None


def events_of(
    db: Connection, job_id: UUID, *, after: int = 0, limit: int | None = None
) -> list[dict[str, Any]]:
    """Each event's fields, with its step if it has one."""
    rows = _EVENTS_AFTER.records(db, job=job_id, after=after, limit=limit)
    numbers = [row["step_number"] for row in rows if row["step_number"]]
    found = steps_of(db, job_id, after=numbers[0] - 1, limit=len(numbers)) if numbers else []
    by_number = {step.number: step for step in found}
    return [
        row | {"id": row["number"], "request_id": job_id, "step": by_number.get(row["step_number"])}
        for row in rows
    ]


def _conditions(tenant_id: int | None, wanted: JobFilter) -> Iterator[ColumnElement[bool]]:
    named = {
        "tenant": tenants.c.name,
        "user": jobs.c.end_user,
        "error_code": jobs.c.error["code"].astext,
    }
    apart = {"id_prefix", "search", "metadata", "created_after", "cursor", "limit"}
    equal = wanted.model_dump(exclude=apart) | {"tenant_id": tenant_id}
    columns = named | dict(jobs.c.items())
    yield from (columns[name] == value for name, value in equal.items() if value)
    if wanted.created_after:
        yield jobs.c.created_at > wanted.created_after
    if wanted.id_prefix:
        digits = wanted.id_prefix.replace("-", "")[:32]
        lowest, highest = (UUID(digits.ljust(32, pad)) for pad in "0f")
        yield jobs.c.id.between(lowest, highest)
    if wanted.metadata:
        yield jobs.c.metadata.contains(wanted.metadata)
    if wanted.cursor:
        last = jobs.alias()
        place = select(last.c.created_at, last.c.id).where(last.c.id == wanted.cursor)
        yield tuple_(*_PLACE) < place.scalar_subquery()


def _mentions(word: str) -> ColumnElement[bool]:
    """Results are not searched: a match would betray words that the reader may not see."""
    found = jobs.c.query.icontains(word, autoescape=True)
    found |= jobs.c.task_id.icontains(word, autoescape=True)
    if len(word) >= _SHORTEST_ID:
        found |= jobs.c.id.cast(Text).istartswith(word, autoescape=True)
    return found


def _jobs(db: Connection, query: Select[Any], **values: Any) -> list[Job]:
    rows = [row._asdict() for row in db.execute(query, values)]
    return [Job(**row, metrics=Metrics(**row)) for row in rows]
