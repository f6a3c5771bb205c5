"""Uses of tools that wait for a person or the caller. The caller holds the job's lock."""

from dataclasses import dataclass
from typing import Any, Literal
from uuid import UUID

from sqlalchemy import Connection, insert, select, update

from ponder.reasoning.chain import Decision, Fault, WaitingFor
from ponder.reasoning.text import storable
from ponder.store.clock import NOW, after
from ponder.store.stages import Lease
from ponder.store.tables import jobs, waits

OPEN = waits.c.decision.is_(None)

_WHY: dict[WaitingFor, tuple[str, str]] = {
    "approval": ("approval_needed", "A person must approve or reject a use of {}."),
    "tool_result": ("tool_result_needed", "The caller must run {} and post its result."),
    "operator": (
        "outcome_unknown",
        "{} has side effects, and may or may not have run. "
        "An operator must supply its outcome, order a retry or fail it.",
    ),
}


@dataclass(frozen=True, kw_only=True)
class NewWait:
    id: UUID
    """For a tool's result or outcome, that of its call."""
    operation: int
    waiting_for: Literal["approval", "tool_result", "operator"]
    asked: str
    tool: str
    arguments: dict[str, Any]
    step_number: int
    admin_only: bool = False
    parameters: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class WaitRow(NewWait):
    stage: str
    expired: bool | None
    decision: Decision | None
    edited_arguments: dict[str, Any] | None
    reason: str | None

    @property
    def why(self) -> Fault:
        code, message = _WHY[self.waiting_for]
        return Fault(code=code, message=message.format(self.tool), stage=self.stage)


_ROW = select(
    *waits.c[tuple(name for name in WaitRow.__dataclass_fields__ if name in waits.c)],
    (waits.c.expires_at < NOW).label("expired"),
).order_by(waits.c.created_at)


def add(db: Connection, lease: Lease, new: NewWait, *, seconds: float | None = None) -> None:
    expires_at = after(seconds) if seconds else None
    own = {"job_id": lease.job_id, "stage": lease.key, "expires_at": expires_at}
    db.execute(insert(waits).values(storable(vars(new)) | own))


def find(db: Connection, job_id: UUID, **equal: Any) -> list[WaitRow]:
    rows = db.execute(_ROW.filter_by(job_id=job_id, **equal))
    return [WaitRow(**row._asdict()) for row in rows]


def decide(db: Connection, wait_id: UUID, decision: Decision, **details: Any) -> bool:
    """Returns whether it was still open."""
    closed = update(waits).where(waits.c.id == wait_id, OPEN)
    values = storable(details) | {"decision": decision, "decided_at": NOW}
    return bool(db.execute(closed.values(values)).rowcount)


def expired(db: Connection, *, limit: int) -> list[tuple[UUID, UUID]]:
    """Each as its job's ID and its own."""
    late = select(*waits.c["job_id", "id"]).where(OPEN, waits.c.expires_at < NOW)
    unfinished = late.join(jobs, jobs.c.id == waits.c.job_id).where(jobs.c.finished_at.is_(None))
    return [(job_id, wait_id) for job_id, wait_id in db.execute(unfinished.limit(limit))]
