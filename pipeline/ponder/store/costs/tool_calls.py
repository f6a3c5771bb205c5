"""The ledger's rows for attempts at tools. The caller holds the job's lock."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from uuid import UUID, uuid4

from sqlalchemy import Connection, func, select

from ponder.records.job import CallStatus
from ponder.records.step import Phase, Step, Visibility
from ponder.records.text import MAX_DEPTH, nested_deeper_than, storable
from ponder.records.tools import MAX_RESULT_CHARACTERS, Action, Safety, as_text, shown
from ponder.store.costs import ledger
from ponder.store.costs.ledger import CallOutcome, NewCall
from ponder.store.postgres.statements import Statement
from ponder.store.tables import calls, jobs
from ponder.store.work.feed import NewStep
from ponder.store.work.leases import Lease


@dataclass(frozen=True, kw_only=True)
class ToolOpening:
    operation: int
    run: int
    asked: str
    safety: Safety | None = None
    reserved_usd: Decimal | None = None
    """Set only where a worker runs the tool."""


@dataclass(frozen=True)
class ToolCallRow:
    id: UUID
    asked: str
    tool: str
    arguments: dict[str, Any] | str
    safety: Safety | None
    status: CallStatus
    final: bool | None
    reply: str | None
    error_code: str | None
    error_message: str | None
    reserved_usd: Decimal | None

    @property
    def action(self) -> Action:
        return Action(tool=self.tool, arguments=self.arguments)

    @property
    def value(self) -> Any:
        return json.loads(self.reply or "null")


@dataclass(frozen=True)
class RecordedUse:
    stage: str
    operation: int
    asked: str
    tool: str
    weighty: bool
    """Whether it has side effects, or has been put to a person or the caller."""


_USES = Statement("""
    SELECT stage, operation, asked, min(tool), bool_or(weighty) FROM (
        SELECT stage, operation, asked, tool, coalesce(safety <> 'read', false) AS weighty
        FROM ponder.calls WHERE job_id = %(job)s AND kind = 'tool' AND stage = %(stage)s
        UNION ALL
        SELECT stage, operation, asked, tool, true
        FROM ponder.waits WHERE job_id = %(job)s AND stage = %(stage)s
        UNION ALL
        SELECT stage, operation, asked, tool, true
        FROM ponder.calls WHERE job_id = %(job)s AND kind = 'tool' AND stage = ANY (%(tries)s)
            AND status = 'settled' AND safety IS DISTINCT FROM 'read'
    ) each
    GROUP BY stage, operation, asked
    ORDER BY array_position(%(tries)s, stage), operation
""")


def uses(db: Connection, lease: Lease, failed_tries: Sequence[str]) -> list[RecordedUse]:
    """The effects that earlier tries at the stage had, and then every use of the stage's own."""
    found = _USES.run(db, job=lease.job_id, stage=lease.key, tries=list(failed_tries))
    return [RecordedUse(*row) for row in found]


def find(db: Connection, job_id: UUID, **equal: Any) -> list[ToolCallRow]:
    columns = calls.c[tuple(ToolCallRow.__dataclass_fields__)]
    own = select(*columns).filter_by(job_id=job_id, kind="tool", **equal)
    return [ToolCallRow(*row) for row in db.execute(own.order_by(calls.c.started_at))]


def open_call(
    db: Connection,
    lease: Lease,
    action: Action,
    opening: ToolOpening,
    *,
    phase: Phase,
    visibility: Visibility | None,
    sources: list[int],
) -> Step:
    """Gives the `tool_call` step, whose correlation ID is the call's."""
    fields = storable(action.model_dump())
    step = NewStep(
        job_id=lease.job_id,
        stage=lease.key,
        type="tool_call",
        phase=phase,
        visibility=visibility,
        summary=f"Called {action.tool}.",
        content=str(action),
        data={"kind": "tool", **fields},
        sources=sources,
        call_id=(call_id := uuid4()),
    )
    return ledger.open_call(db, NewCall(call_id, {"kind": "tool", **fields, **vars(opening)}, step))


def succeeded(value: Any, cost_usd: Decimal) -> CallOutcome:
    """A value too large or too deep to store whole is kept as the start of its text."""
    if nested_deeper_than(MAX_DEPTH, value):
        value = f"[… a value nested more than {MAX_DEPTH} deep, which was not kept …]"
    if len(text := as_text(value := storable(value))) > MAX_RESULT_CHARACTERS:
        value = f"{text[:MAX_RESULT_CHARACTERS]}\n[… cut at {MAX_RESULT_CHARACTERS:,} characters …]"
    reply = json.dumps(value, ensure_ascii=False)
    return _outcome("settled", cost_usd, reply=reply, final=True)


def failed(code: str, message: str, cost_usd: Decimal | None, *, final: bool) -> CallOutcome:
    """With no `cost_usd`, the tool may or may not have run, and it keeps its reservation."""
    timed_out = code == "tool_timeout"
    status: CallStatus = "failed" if cost_usd is not None else "aborted" if timed_out else "unknown"
    return _outcome(status, cost_usd, error_code=code, error_message=shown(message), final=final)


def is_in_doubt(db: Connection, job_id: UUID, stages: Sequence[str], tool: str) -> bool:
    """Whether one of these stages started the effect, and never learnt how it went."""
    own = select(calls.c.stage).filter_by(job_id=job_id, tool=tool, safety="effect")
    uses = own.where(calls.c.stage.in_(stages)).group_by(calls.c.stage, calls.c.operation)
    hidden = func.bool_or(calls.c.status != "failed") & func.bool_or(calls.c.final).is_not(True)
    return db.scalar(uses.having(hidden).limit(1)) is not None


def run_by_a_relative(db: Connection, job_id: UUID, action: Action) -> UUID | None:
    """Another job of the same family, such as a fork's parent, that may have done this.

    A job and its children are one run of the work, so they are not each other's relatives.
    """
    top = func.coalesce(jobs.c.lineage[1], jobs.c.id)
    root, own = db.execute(select(jobs.c.root_id, top).where(jobs.c.id == job_id)).one()
    same = (calls.c.tool == action.tool) & (calls.c.arguments == storable(action.arguments))
    relatives = select(jobs.c.id).where(jobs.c.root_id == root, top != own)
    ran = relatives.join(calls, calls.c.job_id == jobs.c.id).where(same, calls.c.status != "failed")
    relative: UUID | None = db.scalar(ran.limit(1))
    return relative


def _outcome(status: CallStatus, cost_usd: Decimal | None, **fields: Any) -> CallOutcome:
    return CallOutcome(status=status, cost_usd=cost_usd, input_tokens=0, output_tokens=0, **fields)
