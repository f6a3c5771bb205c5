"""Appends to a job's steps and events. The caller holds the job's lock, or gives a lease."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from ponder.records.event import EventType
from ponder.records.step import Phase, Step, Visibility
from ponder.records.text import storable
from ponder.store.statements import Statement, as_json
from ponder.store.work.leases import HOLD, Lease, LeaseLost

CHANNEL = "ponder_events"
"""Notified when a job's feed grows."""

_ADD_STEP = Statement("SELECT ponder.add_step(%(step)s)")
_ADD_OWN_STEP = Statement(f"{_ADD_STEP.sql} WHERE {HOLD}")
_ADD_EVENT = Statement("SELECT ponder.add_event(%(job)s, %(type)s, more => %(data)s)")
_LAST_EVENTS = Statement("""
    SELECT job, (SELECT coalesce(max(number), 0) FROM ponder.events WHERE job_id = job)
    FROM unnest(%(jobs)s::uuid[]) AS job
""")


@dataclass(frozen=True, kw_only=True)
class NewStep:
    job_id: UUID
    stage: str
    type: str
    phase: Phase
    visibility: Visibility | None
    """With None, it is `summary` in a job that has read restricted text, and otherwise `full`."""
    summary: str
    content: str
    data: dict[str, Any]
    sources: Sequence[int] = ()
    operation: int | None = None
    call_id: UUID | None = None

    @property
    def columns(self) -> dict[str, Any]:
        return vars(self) | {"sources": [source for source in self.sources if source]}

    def added(self, filled_in: dict[str, Any]) -> Step:
        fields = storable(self.columns) | filled_in
        return Step(**fields, correlation_id=self.call_id, tokens=0, cost_usd=0)


def signal_for(job_id: UUID) -> str:
    """The payload of a job's notifications, as `ponder.add_event` makes it."""
    return hashlib.sha256(job_id.bytes).hexdigest()[:16]


def last_events(db: Connection, job_ids: Collection[UUID]) -> dict[UUID, int]:
    return dict(_LAST_EVENTS.run(db, jobs=list(job_ids)).fetchall())


def add_step(db: Connection, step: NewStep) -> Step:
    return step.added(_ADD_STEP.value(db, step=as_json(step.columns)))


def add_step_under(db: Connection, lease: Lease, step: NewStep) -> Step:
    """In one statement, so it needs no transaction."""
    if filled_in := _ADD_OWN_STEP.value(db, step=as_json(step.columns), **lease.values):
        return step.added(filled_in)
    raise LeaseLost


def add_notice(
    db: Connection,
    job_id: UUID,
    stage: str,
    code: str,
    content: str,
    phase: Phase,
    visibility: Visibility | None,
    *,
    summary: str | None = None,
    data: dict[str, Any] | None = None,
    sources: Sequence[int] = (),
) -> Step:
    """Without a `summary`, the content must quote nothing of the job's."""
    notice = NewStep(
        job_id=job_id,
        stage=stage,
        type="notice",
        phase=phase,
        visibility=visibility,
        summary=summary or content,
        content=content,
        data={"code": code, **(data or {})},
        sources=sources,
    )
    return add_step(db, notice)


def add_event(
    db: Connection, job_id: UUID, type: EventType, *, data: dict[str, Any] | None = None
) -> None:
    _ADD_EVENT.run(db, job=job_id, type=type, data=data and as_json(data))
