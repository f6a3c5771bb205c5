"""Appends to a job's steps and events. The caller holds the job's lock."""

import hashlib
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, Insert, Table, Text, Uuid, bindparam, func, insert, select

from ponder.reasoning.chain import EventType, Fault, Phase, Step, Visibility
from ponder.reasoning.text import storable
from ponder.store.tables import events, jobs, steps

CHANNEL = "ponder_events"
"""Notified when a job's feed grows."""

_JOB = bindparam("job", type_=Uuid)


def _appending(table: Table) -> Insert:
    """Building a statement costs more than running it, so these are built once."""
    last = func.coalesce(func.max(table.c.number), 0)
    number = select(last + 1).where(table.c.job_id == _JOB).scalar_subquery()
    return insert(table).values(job_id=_JOB, number=number)


_ADD_STEP = _appending(steps).returning(steps)
_ADD_EVENT = (
    _appending(events)
    .values(run=select(jobs.c.run).where(jobs.c.id == _JOB).scalar_subquery())
    .returning(func.pg_notify(CHANNEL, bindparam("signal", type_=Text)))
)


def signal_for(job_id: UUID) -> str:
    """A notification's payload. Any login may listen, so it is not the ID itself."""
    return hashlib.sha256(job_id.bytes).hexdigest()[:16]


def add_step(
    db: Connection,
    job_id: UUID,
    stage: str,
    *,
    type: str,
    phase: Phase,
    visibility: Visibility,
    summary: str,
    content: str,
    data: dict[str, Any],
    sources: Sequence[int] = (),
    operation: int | None = None,
    call_id: UUID | None = None,
) -> Step:
    fields = {
        "stage": stage,
        "operation": operation,
        "type": type,
        "phase": phase,
        "visibility": visibility,
        "summary": storable(summary),
        "content": storable(content),
        "data": storable(data),
        "sources": [source for source in sources if source],
        "call_id": call_id,
    }
    row = db.execute(_ADD_STEP, {"job": job_id, **fields}).one()
    add_event(db, job_id, "reasoning.step", step_number=row.number)
    if type == "consensus":
        add_event(db, job_id, "reasoning.consensus", step_number=row.number)
    return Step(**row._asdict(), correlation_id=call_id, tokens=0, cost_usd=0)


def add_notice(
    db: Connection,
    job_id: UUID,
    stage: str,
    code: str,
    content: str,
    phase: Phase,
    visibility: Visibility,
    *,
    summary: str | None = None,
    data: dict[str, Any] | None = None,
    sources: Sequence[int] = (),
) -> Step:
    """Without a `summary`, the content must quote nothing of the job's."""
    return add_step(
        db,
        job_id,
        stage,
        type="notice",
        phase=phase,
        visibility=visibility,
        summary=summary or content,
        content=content,
        data={"code": code, **(data or {})},
        sources=sources,
    )


def add_event(
    db: Connection,
    job_id: UUID,
    type: EventType,
    *,
    step_number: int | None = None,
    error: Fault | None = None,
    data: dict[str, Any] | None = None,
) -> None:
    fields = {"type": type, "step_number": step_number, "data": data}
    fault = {"error": error and storable(error.model_dump())}
    db.execute(_ADD_EVENT, {"job": job_id, "signal": signal_for(job_id), **fields, **fault})
