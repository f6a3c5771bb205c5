"""Appends to a job's steps and events. The caller holds the job's lock, or gives a lease."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from ponder.records.event import EventType
from ponder.records.step import Phase, Step, Visibility
from ponder.records.text import storable
from ponder.store.postgres.commits import Commits, Write
from ponder.store.postgres.statements import Statement, as_json
from ponder.store.work.leases import Lease, LeaseLost

_ADD_STEP = Statement("SELECT ponder.add_step(%(step)s)")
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

    def foreseen(self, number: int) -> Step:
        """Only its `number` and its given fields can be read. Postgres fills in the rest."""
        return Step.model_construct(**self.columns, number=number)


def last_events(db: Connection, job_ids: Collection[UUID]) -> dict[UUID, int]:
    return dict(_LAST_EVENTS.run(db, jobs=list(job_ids)).fetchall())


def add_step(db: Connection, step: NewStep) -> Step:
    return step.added(_ADD_STEP.value(db, step=as_json(step.columns)))


def add_step_under(
    commits: Commits, lease: Lease, step: NewStep, earlier: Sequence[Write] = ()
) -> Step:
    own = Write("step", {"step": step.columns, **lease.values})
    if filled_in := commits.write(lease.job_id, *earlier, own):
        return step.added(filled_in)
    raise LeaseLost


def step_as(number: int, lease: Lease, step: NewStep) -> Write:
    """It applies only if the lease is current, and that is the number that the step would get."""
    return Write("foreseen_step", {"step": step.columns, "number": number, **lease.values})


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
