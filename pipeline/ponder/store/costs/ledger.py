"""The ledger: a row for every attempt at a model or a tool, written before the request is sent.

A call gets its `tool_call` step as it opens and its `tool_result` step as it stops being
pending, so the two always pair. A caller that gives a connection holds the job's lock, and one that
gives `Commits` must not.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

from sqlalchemy import Connection, select

from ponder.ids import quick_uuid
from ponder.records.job import CallStatus
from ponder.records.messages.message import PromptMessage
from ponder.records.messages.parts import Attachment
from ponder.records.step import Phase, Step, Visibility
from ponder.records.tools import as_text, shown
from ponder.store.costs import prompts
from ponder.store.costs.parts import Stored
from ponder.store.postgres.commits import Commits, Write
from ponder.store.postgres.statements import Statement, as_json
from ponder.store.tables import calls
from ponder.store.work.feed import NewStep
from ponder.store.work.leases import Lease

EMBEDDING = "embedding"
"""Stands as the prompt's version on a call for an embedding."""

UNCOSTED = (
    (calls.c.status != "pending")
    & calls.c.cost_usd.is_(None)
    & ((calls.c.kind == "llm") | (calls.c.reserved_usd > 0))
)
"""Calls that are over, and hold their reservations until someone settles them."""


@dataclass(frozen=True, kw_only=True)
class Asking:
    """Which of a stage's questions a call is an attempt at."""

    operation: int
    asked: str | None
    """The question's digest, and how often the stage has put that question."""


@dataclass(frozen=True, kw_only=True)
class ModelOpening(Asking):
    """What is known of a call before it is sent."""

    run: int
    model: str
    provider_model: str
    endpoint: int | None
    prompt_version: str
    cached_prefix: str | None
    temperature: float | None
    max_tokens: int
    reserved_tokens: int
    reserved_usd: Decimal | None


@dataclass(frozen=True, kw_only=True)
class CallOutcome:
    status: CallStatus
    reply: str | None = None
    state: str | None = None
    """The model's reasoning state, as JSON."""
    finish_reason: str | None = None
    error_code: str | None = None
    """Set on a settled call too, if its reply was unusable."""
    error_message: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: Decimal | None = None
    cache_saving_usd: Decimal | None = None
    final: bool | None = None
    """For a tool: whether no other attempt follows."""


@dataclass(frozen=True)
class CallRow:
    run: int
    model: str
    endpoint: int | None
    status: CallStatus
    reply: str | None
    state: str | None
    finish_reason: str | None
    error_code: str | None
    error_message: str | None
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    reasoning_tokens: int | None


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


@dataclass(frozen=True)
class NewCall:
    id: UUID
    columns: Mapping[str, Any]
    step: NewStep
    parts: Mapping[str, str] = field(default_factory=dict)
    """The texts of its prompt, by digest. A job stores each once."""

    @property
    def values(self) -> dict[str, Any]:
        own = {"id": self.id, "job_id": self.step.job_id, "stage": self.step.stage}
        return {"call": own | dict(self.columns), "step": self.step.columns, "parts": self.parts}


_OPEN = Statement("SELECT ponder.open_call(%(call)s, %(step)s, %(parts)s)")
_CLOSE = Statement("SELECT ponder.close_call(%(call)s, %(outcome)s, %(told)s)")
_SETTLE = Statement("SELECT ponder.settle_call(%(call)s, %(usd)s)")
_ABORTED = Statement("""
    SELECT id, error_code FROM ponder.calls WHERE id = ANY (%(calls)s) AND status = 'aborted'
""")


def attempts_at(db: Connection, lease: Lease, asking: Asking) -> list[CallRow]:
    """Calls from before revision 0003 have no digest, and are known by their order alone."""
    by_order = calls.c.asked.is_(None) & (calls.c.operation == asking.operation)
    columns = calls.c[tuple(CallRow.__dataclass_fields__)]
    own = select(*columns).filter_by(job_id=lease.job_id, stage=lease.key, kind="llm")
    own = own.where((calls.c.asked == asking.asked) | by_order)
    return [CallRow(*row) for row in db.execute(own.order_by(calls.c.started_at))]


def embedding_of(db: Connection, job_id: UUID, model: str) -> str | None:
    own = select(calls.c.reply).filter_by(job_id=job_id, model=model, prompt_version=EMBEDDING)
    reply: str | None = db.scalar(own.filter_by(status="settled", error_code=None).limit(1))
    return reply


def model_call(
    lease: Lease,
    opening: ModelOpening,
    turns: list[PromptMessage],
    phase: Phase,
    visibility: Visibility,
) -> NewCall:
    prompt, parts = prompts.packed(turns)
    step = NewStep(
        job_id=lease.job_id,
        stage=lease.key,
        type="tool_call",
        phase=phase,
        visibility=visibility,
        summary=f"Asked {opening.model}.",
        content=f"Asked {opening.model}.",
        data={"kind": "llm", "model": opening.model, "temperature": opening.temperature},
        call_id=(call_id := quick_uuid()),
    )
    columns = {"kind": "llm", "prompt": prompt, **vars(opening)}
    return NewCall(call_id, columns, step, parts)


def open_call(db: Connection, call: NewCall) -> Step:
    """Add a row, book its reservation, and give its `tool_call` step."""
    values = {name: as_json(value) for name, value in call.values.items()}
    return call.step.added(_OPEN.value(db, **values))


def open_if_clear(
    commits: Commits,
    lease: Lease,
    call: NewCall,
    *,
    tenant: str,
    needs_usd: Decimal | None,
    last: Stored | None = None,
) -> int | None:
    """Open a model's call in a shared commit, which takes its own locks. Gives its step's number.

    It does nothing unless the lease is current, nothing is paused, and every cap has `needs_usd`.
    The parts that the job's `last` call stored are not sent.
    """
    given = {**call.values, **lease.values, "tenant": tenant, "needs": needs_usd}
    if last:
        new = {digest: call.parts[digest] for digest in call.parts.keys() - last.digests}
        given |= {"follows": last.call_id, "parts": new}
    usd = call.columns["reserved_usd"]
    step = commits.write(lease.job_id, Write("next_call" if last else "call", given), usd=usd)
    return step["number"] if step else None


def close_call(
    db: Connection,
    call_id: UUID,
    outcome: CallOutcome,
    visibility: Visibility | None = None,
    attached: Sequence[Attachment] = (),
) -> bool:
    """Record an outcome, whose step lists what is `attached`. It takes the job's lock itself.

    Returns whether it came late, after the call had been closed without one.
    """
    told = _told(outcome, visibility, attached)
    late: bool = _CLOSE.value(db, call=call_id, outcome=as_json(vars(outcome)), told=as_json(told))
    return late


def model_outcome(
    call_id: UUID, outcome: CallOutcome, visibility: Visibility | None, thinking: NewStep | None
) -> Write:
    """For a shared commit. The step of what the model thought comes before the result's."""
    told = _told(outcome, visibility) | ({"thinking": thinking.columns} if thinking else {})
    return Write("outcome", {"call": call_id, "outcome": vars(outcome), "told": told})


def settle_by_hand(db: Connection, call_id: UUID, cost_usd: Decimal) -> None:
    """Give a call that ended with no known cost the one that its provider billed."""
    if db.scalar(select(calls.c.id).where(calls.c.id == call_id, UNCOSTED)):
        _SETTLE.run(db, call=call_id, usd=cost_usd)


def aborted_by_others(db: Connection, call_ids: Collection[UUID]) -> list[UUID]:
    """Those of a worker's calls that a cancellation, an interruption or a deadline has ended."""
    aborted = _ABORTED.run(db, calls=list(call_ids))
    return [call_id for call_id, why in aborted if why in INTERRUPTIONS]


def abandon_pending(db: Connection, job_id: UUID, why: Interruption, stage: str | None) -> None:
    """Close the calls in flight in one stage, or in all. They keep their reservations."""
    pending = select(calls.c.id).where(calls.c.job_id == job_id, calls.c.status == "pending")
    if stage:
        pending = pending.where(calls.c.stage == stage)
    status, message = INTERRUPTIONS[why]
    for call_id in db.scalars(pending.order_by(calls.c.started_at)).all():
        close_call(db, call_id, CallOutcome(status=status, error_code=why, error_message=message))


def _told(
    outcome: CallOutcome, visibility: Visibility | None, attached: Sequence[Attachment] = ()
) -> dict[str, Any]:
    """What a call's `tool_result` step says."""
    content = outcome.error_message
    data: dict[str, Any] = {"status": outcome.status, "error_code": outcome.error_code}
    if outcome.final and outcome.reply is not None:
        content = shown(value := json.loads(outcome.reply))
        data |= {"value": value} if content == as_text(value) else {"shortened": True}
    if attached:
        data["attachments"] = [each.model_dump() for each in attached]
    return {"content": content, "data": data, "visibility": visibility}
