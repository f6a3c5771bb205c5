"""The ledger: a row for every attempt at a model or a tool, written before the request is sent.

A call gets its `tool_call` step as it opens and its `tool_result` step as it stops being
pending, so the two always pair. The caller holds the job's lock.
"""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID, uuid4

from sqlalchemy import Connection, case, select, update
from sqlalchemy.dialects.postgresql import insert

from ponder.reasoning.chain import CallStatus, Phase, Step, Visibility
from ponder.reasoning.prompts import Turn
from ponder.reasoning.text import storable
from ponder.reasoning.tools import as_text, shown
from ponder.store import feed, spending
from ponder.store.clock import NOW
from ponder.store.stages import Lease
from ponder.store.tables import calls, prompt_parts, steps

EMBEDDING = "embedding"
"""Stands as the prompt's version on a call for an embedding."""

UNCOSTED = (
    (calls.c.status != "pending")
    & calls.c.cost_usd.is_(None)
    & ((calls.c.kind == "llm") | (calls.c.reserved_usd > 0))
)
"""Calls that are over, and hold their reservations until someone settles them."""


@dataclass(frozen=True, kw_only=True)
class Opening:
    """What is known of a call before it is sent."""

    operation: int
    run: int
    model: str
    provider_model: str
    prompt_version: str
    temperature: float
    max_tokens: int
    reserved_tokens: int
    reserved_usd: Decimal | None


@dataclass(frozen=True, kw_only=True)
class Outcome:
    status: CallStatus
    reply: str | None = None
    finish_reason: str | None = None
    error_code: str | None = None
    """Set on a settled call too, if its reply was unusable."""
    error_message: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: Decimal | None = None
    final: bool | None = None


@dataclass(frozen=True)
class CallRow:
    run: int
    model: str
    status: CallStatus
    reply: str | None
    finish_reason: str | None
    error_code: str | None
    error_message: str | None


Interruption = Literal[
    "worker_lost", "worker_stopped", "cancelled", "interrupted", "deadline_exceeded"
]

INTERRUPTIONS: dict[Interruption, tuple[CallStatus, str]] = {
    "worker_lost": ("unknown", "The worker was lost during the call, so its outcome is unknown."),
    "worker_stopped": ("aborted", "The call was aborted because its worker stopped."),
    "cancelled": ("aborted", "The call was aborted because the job was cancelled."),
    "interrupted": ("aborted", "The call was aborted because the job was interrupted."),
    "deadline_exceeded": ("aborted", "The call was aborted at the job's deadline."),
}


def of_operation(db: Connection, lease: Lease, operation: int) -> list[CallRow]:
    columns = calls.c[tuple(CallRow.__dataclass_fields__)]
    own = select(*columns).filter_by(job_id=lease.job_id, stage=lease.key, operation=operation)
    own = own.where(calls.c.kind == "llm")
    return [CallRow(*row) for row in db.execute(own.order_by(calls.c.started_at))]


def embedding_of(db: Connection, job_id: UUID, model: str) -> str | None:
    own = select(calls.c.reply).filter_by(job_id=job_id, model=model, prompt_version=EMBEDDING)
    reply: str | None = db.scalar(own.filter_by(status="settled", error_code=None).limit(1))
    return reply


def open_call(
    db: Connection,
    lease: Lease,
    opening: Opening,
    turns: list[Turn],
    phase: Phase,
    visibility: Visibility,
) -> UUID:
    step = add_call(
        db,
        lease,
        {"kind": "llm", "prompt": _store_prompt(db, lease.job_id, turns), **vars(opening)},
        phase=phase,
        visibility=visibility,
        summary=f"Asked {opening.model}.",
        content=f"Asked {opening.model}.",
        data={"kind": "llm", "model": opening.model, "temperature": opening.temperature},
    )
    assert step.correlation_id
    return step.correlation_id


def add_call(db: Connection, lease: Lease, columns: dict[str, Any], **step: Any) -> Step:
    """Add a row, book its reservation, and give its `tool_call` step."""
    call_id = uuid4()
    db.execute(insert(calls).values(id=call_id, job_id=lease.job_id, stage=lease.key, **columns))
    spending.book(db, call_id)
    return feed.add_step(db, lease.job_id, lease.key, type="tool_call", call_id=call_id, **step)


def close_call(
    db: Connection, call_id: UUID, outcome: Outcome, visibility: Visibility | None = None
) -> bool:
    """Record an outcome. Returns whether it came late, and replaced `unknown` or `aborted`."""
    call = db.execute(
        select(*calls.c["job_id", "stage", "kind", "model", "tool", "status"])
        .add_columns(*steps.c["number", "phase", "visibility"])
        .outerjoin(steps, (steps.c.call_id == calls.c.id) & (steps.c.type == "tool_call"))
        .where(calls.c.id == call_id)
    ).one()
    definite = ("settled", "failed")
    if call.status in definite or (call.status != "pending" and outcome.status not in definite):
        return False
    if call.number is None:  # The job was erased meanwhile. Only the cost may be kept.
        outcome = replace(outcome, reply=None, error_message=None)
    _revise(db, call_id, **storable(vars(outcome)), finished_at=NOW)
    if call.status != "pending":
        return True

    data = {"kind": call.kind, "status": outcome.status, "error_code": outcome.error_code}
    content = outcome.error_message or f"{call.model} replied."
    if call.kind == "llm":
        data["model"] = call.model
    else:
        data["tool"] = call.tool
        if outcome.reply is not None:
            content = shown(value := json.loads(outcome.reply))
            data |= {"value": value} if content == as_text(value) else {"shortened": True}
    feed.add_step(
        db,
        call.job_id,
        call.stage,
        type="tool_result",
        phase=call.phase,
        visibility=visibility or call.visibility,
        summary=f"The call to {call.model or call.tool} is {outcome.status}.",
        content=content,
        data=data,
        sources=[call.number] if call.tool is not None else [],
        call_id=call_id,
    )
    return False


def settle_by_hand(db: Connection, call_id: UUID, cost_usd: Decimal) -> None:
    """Give a call that ended with no known cost the one that its provider billed.

    A tool's status stays, because knowing its cost is not knowing its outcome.
    """
    if db.scalar(select(calls.c.id).where(calls.c.id == call_id, UNCOSTED)):
        status = case((calls.c.kind == "llm", "settled"), else_=calls.c.status)
        _revise(db, call_id, status=status, cost_usd=cost_usd)


def aborted_by_others(db: Connection, call_ids: Collection[UUID]) -> list[UUID]:
    """Those of a worker's calls that a cancellation, an interruption or a deadline has ended."""
    ended = (calls.c.status == "aborted") & calls.c.error_code.in_(INTERRUPTIONS)
    return list(db.scalars(select(calls.c.id).where(calls.c.id.in_(call_ids), ended)))


def abandon_pending(db: Connection, job_id: UUID, why: Interruption, stage: str | None) -> None:
    """Close the calls in flight in one stage, or in all. They keep their reservations."""
    pending = select(calls.c.id).where(calls.c.job_id == job_id, calls.c.status == "pending")
    if stage:
        pending = pending.where(calls.c.stage == stage)
    status, message = INTERRUPTIONS[why]
    for call_id in db.scalars(pending.order_by(calls.c.started_at)).all():
        close_call(db, call_id, Outcome(status=status, error_code=why, error_message=message))


def _revise(db: Connection, call_id: UUID, **columns: Any) -> None:
    spending.book(db, call_id, sign=-1)
    db.execute(update(calls).where(calls.c.id == call_id).values(columns))
    spending.book(db, call_id)


def _store_prompt(db: Connection, job_id: UUID, turns: list[Turn]) -> list[dict[str, Any]]:
    """Store each part that the job has not used before, and list the prompt by digests."""
    texts = [part for turn in turns for part in (*turn.parts, *filter(None, [turn.extra]))]
    digests = {part: hashlib.sha256(part.encode()).hexdigest()[:32] for part in texts}
    rows = [{"job_id": job_id, "digest": d, "content": part} for part, d in digests.items()]
    db.execute(insert(prompt_parts).on_conflict_do_nothing(), rows)
    return [
        {"role": turn.role, "parts": [digests[part] for part in turn.parts]}
        | ({"extra": digests[turn.extra]} if turn.extra else {})
        for turn in turns
    ]
