"""Reads the ledger: for evidence, and for settling by hand."""

from dataclasses import fields
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, ScalarSelect, Select, func, select

from ponder.records.reports.evidence import Call
from ponder.records.tokens import TokenUsage
from ponder.store.costs import prompts
from ponder.store.costs.ledger import UNCOSTED
from ponder.store.postgres.clock import NOW
from ponder.store.tables import calls, events, jobs, prompt_parts

_CALLS = select(calls, calls.c.job_id.label("request_id")).order_by(calls.c.started_at)
_BARE = _CALLS.with_only_columns(
    *(each for each in _CALLS.selected_columns if each.name not in ("prompt", "reply", "state"))
)


def calls_of(db: Connection, job_id: UUID) -> list[Call]:
    """With their prompts and replies."""
    stored = db.execute(select(prompt_parts).filter_by(job_id=job_id))
    parts = {part.digest: part.content for part in stored}
    found = []
    for row in db.execute(_CALLS.where(calls.c.job_id == job_id)):
        prompt = row.prompt and prompts.shown(row.prompt, parts)
        found.append(Call(**row._asdict() | {"prompt": prompt}))
    return found


def bare_calls_of(db: Connection, job_id: UUID) -> list[Call]:
    """Without their prompts and replies."""
    return _bare(db, _BARE.where(calls.c.job_id == job_id))


def tokens_between(db: Connection, job_id: UUID, after: int, until: int | None) -> TokenUsage:
    """Of the calls that began between two of the job's events. 0 is its start, and None is now."""

    def time_of(number: int) -> ScalarSelect[datetime]:
        return select(events.c.created_at).filter_by(job_id=job_id, number=number).scalar_subquery()

    names = [each.name for each in fields(TokenUsage) if each.name in calls.c]
    sums = (func.coalesce(func.sum(calls.c[name]), 0) for name in names)
    query = select(*sums).where(calls.c.job_id == job_id)
    if after:
        query = query.where(calls.c.started_at > time_of(after))
    if until:
        query = query.where(calls.c.started_at <= time_of(until))
    return TokenUsage(**dict(zip(names, map(int, db.execute(query).one()), strict=True)))


def uncosted_calls(
    db: Connection,
    *,
    tenant_id: int | None,
    model: str | None,
    job_id: UUID | None,
    before: datetime | None,
) -> list[Call]:
    wanted = {jobs.c.tenant_id: tenant_id, calls.c.model: model, calls.c.job_id: job_id}
    query = _BARE.join(jobs, jobs.c.id == calls.c.job_id).where(
        UNCOSTED,
        calls.c.started_at < (before or NOW),
        *(column == value for column, value in wanted.items() if value),
    )
    return _bare(db, query)


def _bare(db: Connection, query: Select[Any]) -> list[Call]:
    return [Call(**row._asdict(), prompt=None, reply=None) for row in db.execute(query)]
