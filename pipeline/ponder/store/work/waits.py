"""What stages wait for, such as a person, a time or a child. The caller holds the job's lock."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, func, insert, select, update

from ponder.records.base import Fault
from ponder.records.job import Decision, Wait, WaitKind
from ponder.records.text import storable
from ponder.store.postgres.clock import NOW, after
from ponder.store.postgres.statements import Statement
from ponder.store.tables import events, jobs, waits
from ponder.store.work.leases import Lease

OPEN = waits.c.decision.is_(None)

_WHY: dict[WaitKind, tuple[str, str]] = {
    "approval": ("approval_needed", "A person must approve or reject a use of {tool}."),
    "tool_result": ("tool_result_needed", "The caller must run {tool} and post its result."),
    "operator": (
        "outcome_unknown",
        "{tool} has side effects, and may or may not have run. "
        "An operator must supply its outcome, order a retry or fail it.",
    ),
    "answer": ("answer_needed", "A person must answer the job's question."),
    "time": ("sleeping", "The job sleeps until {expires_at:%Y-%m-%d %H:%M:%S %Z}."),
    "child": ("child_unfinished", "The job goes on when its child, {id}, has ended."),
}


@dataclass(frozen=True, kw_only=True)
class NewWait:
    id: UUID
    """For a tool's result or outcome, that of its call. For a child, that of the job."""
    operation: int
    waiting_for: WaitKind
    asked: str = ""
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    question: str | None = None
    answer_schema: dict[str, Any] | None = None
    step_number: int
    admin_only: bool = False
    parameters: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class WaitRow(NewWait):
    stage: str
    expires_at: datetime | None
    expired: bool | None
    answer: Any
    decision: Decision | None
    edited_arguments: dict[str, Any] | None
    reason: str | None

    @property
    def why(self) -> Fault:
        code, message = _WHY[self.waiting_for]
        return Fault(code=code, message=message.format_map(vars(self)), stage=self.stage)


_ROW = select(
    *waits.c[tuple(name for name in WaitRow.__dataclass_fields__ if name in waits.c)],
    (waits.c.expires_at < NOW).label("expired"),
).order_by(waits.c.created_at)
_EXPIRED = Statement("""
    SELECT DISTINCT job_id FROM ponder.waits w JOIN ponder.jobs j ON j.id = job_id
    WHERE decision IS NULL AND expires_at < statement_timestamp() AND finished_at IS NULL
        -- A job that is past its deadline is left to fail.
        AND (deadline < statement_timestamp()) IS NOT TRUE
    LIMIT %(limit)s
""")


def add(db: Connection, lease: Lease, new: NewWait, *, seconds: float | None = None) -> None:
    expires_at = None if seconds is None else after(seconds)
    own = {"job_id": lease.job_id, "stage": lease.key, "expires_at": expires_at}
    db.execute(insert(waits).values(storable(vars(new)) | own))


def find(db: Connection, job_id: UUID, **equal: Any) -> list[WaitRow]:
    rows = db.execute(_ROW.filter_by(job_id=job_id, **equal))
    return [WaitRow(**row._asdict()) for row in rows]


def requests_open_at(db: Connection, job_id: UUID, moment: datetime) -> list[Wait]:
    """The caller's tool calls that had no result at that moment."""
    undecided = OPEN | (waits.c.decided_at > moment)
    own = select(*waits.c[tuple(Wait.model_fields)]).filter_by(job_id=job_id)
    asked = own.where(waits.c.waiting_for == "tool_result", waits.c.created_at <= moment, undecided)
    return [Wait(**row._asdict()) for row in db.execute(asked.order_by(waits.c.created_at))]


def job_of(db: Connection, tenant_id: int, wait_ids: Collection[UUID | None]) -> UUID | None:
    """The tenant's job that these are all tool calls of, if there is one."""
    named = select(waits.c.job_id).where(
        waits.c.id.in_(wait_ids), waits.c.waiting_for == "tool_result"
    )
    own = named.join(jobs, jobs.c.id == waits.c.job_id).where(jobs.c.tenant_id == tenant_id)
    found: list[UUID] = list(db.scalars(own))
    return found[0] if len(found) == len(wait_ids) and len(set(found)) == 1 else None


def last_event_before(db: Connection, job_id: UUID, wait_ids: Collection[UUID]) -> int:
    """The number of the last event from before the last of these was decided."""
    decided = select(func.max(waits.c.decided_at)).where(waits.c.id.in_(wait_ids))
    before = (events.c.job_id == job_id) & (events.c.created_at < decided.scalar_subquery())
    return db.scalar(select(func.max(events.c.number)).where(before)) or 0


def decide(db: Connection, wait_id: UUID, decision: Decision, **details: Any) -> bool:
    """Returns whether it was still open."""
    closed = update(waits).where(waits.c.id == wait_id, OPEN)
    values = storable(details) | {"decision": decision, "decided_at": NOW}
    return bool(db.execute(closed.values(values)).rowcount)


def reopen(db: Connection, wait_id: UUID) -> None:
    undecided = dict.fromkeys(("decision", "decided_at", "expires_at"))
    db.execute(update(waits).where(waits.c.id == wait_id).values(undecided))


def jobs_with_expired(db: Connection, *, limit: int) -> list[UUID]:
    return _EXPIRED.column(db, limit=limit)


def tools_requested_up_to(db: Connection, root_id: UUID, moment: datetime) -> set[str]:
    """The caller's tools that were asked for by the jobs that a family had at that moment."""
    family = select(jobs.c.id).where(jobs.c.root_id == root_id, jobs.c.created_at <= moment)
    asked = select(waits.c.tool).where(waits.c.waiting_for == "tool_result")
    return set(db.scalars(asked.where(waits.c.job_id.in_(family)).distinct()))
