"""Ends a job's waits: by a person's word, the caller's result, a child's end or the time."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from ponder.errors import PonderError
from ponder.records.decisions import Answer, Approval, ToolOutcome
from ponder.records.job import UNATTENDED, Decision, Role, WaitKind
from ponder.records.schemas.json_schema import violation
from ponder.records.schemas.parameters import require_valid
from ponder.records.text import MAX_DEPTH, nested_deeper_than
from ponder.records.tools import shown
from ponder.runtime.context import Change, Runtime
from ponder.runtime.jobs import admission, flow
from ponder.store.costs import ledger, tool_calls
from ponder.store.work import feed, jobs, stages, waits
from ponder.store.work.jobs import JobRow
from ponder.store.work.waits import WaitRow

MAX_ANSWER_CHARACTERS = 200_000

_SOUGHT = {"approval": "approval", "tool_result": "tool result", "answer": "question"}
_TOLD: dict[Decision, str] = {
    "approved": "{by} approved {tool}.",
    "rejected": "{by} rejected {tool}.",
    "expired": "Nobody approved {tool} in time.",
    "supplied": "{by} supplied the outcome of {tool}.",
    "retried": "{by} ordered {tool} to run again.",
}


@dataclass(frozen=True)
class Decider:
    identity: str
    """What Ponder itself knows of who this is: an API key's ID, or a login on this machine."""
    role: Role


def approve(
    runtime: Runtime, job_id: UUID, wait_id: UUID, approval: Approval, decider: Decider
) -> None:
    with runtime.database.transaction() as db:
        schema = _find(db, job_id, wait_id, decider, "approval").parameters or {}
    if approval.arguments is not None:  # This may take seconds, so it holds no lock.
        try:
            require_valid(schema, approval.arguments)
        except ValueError as error:
            raise PonderError("invalid_request", f"arguments: {error}.") from None
    with _deciding(runtime, job_id) as db:
        _decide(
            runtime,
            db,
            job_id,
            _find(db, job_id, wait_id, decider, "approval"),
            "approved" if approval.decision == "approve" else "rejected",
            decided_by=decider.identity,
            person=approval.by,
            edited_arguments=approval.arguments,
            reason=approval.reason,
        )


def answer(runtime: Runtime, job_id: UUID, wait_id: UUID, given: Answer, decider: Decider) -> None:
    with runtime.database.transaction() as db:
        schema = _find(db, job_id, wait_id, decider, "answer").answer_schema
    if fault := _flaw_in(given.value, schema):
        raise PonderError("invalid_request", f"value: {fault}.")
    with _deciding(runtime, job_id) as db:
        wait = _find(db, job_id, wait_id, decider, "answer")
        who = {"decided_by": decider.identity, "person": given.by}
        waits.decide(db, wait.id, "answered", answer=given.value, **who)
        feed.add_notice(
            db,
            job_id,
            wait.stage,
            "answered",
            f"{_who(who)} answered: {shown(given.value)}",
            "execution",
            runtime.config.visibility.of("notice"),
            summary="The question was answered.",
            data={"id": str(wait.id), **who},
            sources=[wait.step_number],
        )


def supply(
    runtime: Runtime, job_id: UUID, wait_id: UUID, given: ToolOutcome, decider: Decider
) -> None:
    with _deciding(runtime, job_id) as db:
        _supply(runtime, db, job_id, wait_id, given, decider)


def supply_all(
    runtime: Runtime, job_id: UUID, results: Mapping[UUID, ToolOutcome], decider: Decider
) -> int:
    """Post those that are still wanted, as one. Gives the last event from before they were in."""
    with runtime.change() as change:
        db, job = change.db, jobs.lock(change.db, job_id)
        wanted = [w.id for w in waits.find(db, job_id, decision=None) if w.id in results]
        if wanted:
            _require_unfinished(job)
            for wait_id in wanted:
                _supply(runtime, db, job_id, wait_id, results[wait_id], decider)
            _carry_on(runtime, change, job)
        last = waits.last_event_before(db, job_id, results.keys())
    admission.admit(runtime)
    return last


def expire(runtime: Runtime, change: Change, job: JobRow) -> None:
    """End those of a locked job's waits whose time has come."""
    undecided = waits.find(change.db, job.id, decision=None) if job.unfinished else []
    if expired := [wait for wait in undecided if wait.expired]:
        for wait in expired:
            ending: Decision = "ended" if wait.waiting_for in UNATTENDED else "expired"
            _decide(runtime, change.db, job.id, wait, ending)
        _carry_on_unasked(runtime, change, job)


def settle_late(runtime: Runtime, change: Change, job: JobRow, call_id: UUID) -> None:
    """A worker that was taken for dead has told how its tool went, so nobody else need."""
    if waits.decide(change.db, call_id, "settled"):
        _carry_on_unasked(runtime, change, job)


@contextmanager
def _deciding(runtime: Runtime, job_id: UUID) -> Iterator[Connection]:
    """Decisions take turns on the job's lock, so of two at once, the second finds it made."""
    with runtime.change() as change:
        job = jobs.lock(change.db, job_id)
        yield change.db
        _require_unfinished(job)
        _carry_on(runtime, change, job)
    admission.admit(runtime)


def _flaw_in(value: Any, schema: dict[str, Any] | None) -> str | None:
    if nested_deeper_than(MAX_DEPTH, value):
        return f"it is nested more than {MAX_DEPTH} deep"
    if len(json.dumps(value, ensure_ascii=False)) > MAX_ANSWER_CHARACTERS:
        return f"it is over {MAX_ANSWER_CHARACTERS:,} characters of JSON"
    return None if schema is None else violation(schema, value)


def _require_unfinished(job: JobRow) -> None:
    if not job.unfinished:
        mend = " Resume it first." if job.status == "failed" else ""
        raise PonderError("wrong_status", f"Job {job.id} is {job.status}.{mend}")


def _supply(
    runtime: Runtime, db: Connection, job_id: UUID, wait_id: UUID, given: ToolOutcome, by: Decider
) -> None:
    wait = _find(db, job_id, wait_id, by, "tool_result", "operator")
    if given.retry and wait.waiting_for != "operator":
        raise PonderError("invalid_request", "retry: this tool is the caller's to run.")
    decision: Decision = "retried" if given.retry else "supplied"
    _decide(runtime, db, job_id, wait, decision, decided_by=by.identity, person=given.by)
    if given.retry:
        return
    [call] = tool_calls.find(db, job_id, id=wait.id)
    if given.error is None:
        outcome = tool_calls.succeeded(given.value, call.reserved_usd or Decimal(0))
    else:
        outcome = tool_calls.failed("tool_failed", given.error, Decimal(0), final=True)
    ledger.close_call(db, call.id, outcome, runtime.config.visibility.of("tool_result", wait.tool))


def _find(
    db: Connection, job_id: UUID, wait_id: UUID, decider: Decider, *kinds: WaitKind
) -> WaitRow:
    match waits.find(db, job_id, id=wait_id):
        case [wait] if wait.waiting_for in kinds:
            if wait.admin_only and decider.role != "admin":
                raise PonderError("forbidden", "Only an admin's key can decide this.")
            if wait.decision or wait.expired:
                raise PonderError("already_decided", f"It is already {wait.decision or 'expired'}.")
            return wait
    raise PonderError(
        "wait_not_found", f"The job has no {_SOUGHT[kinds[0]]} {wait_id} to wait for."
    )


def _decide(
    runtime: Runtime,
    db: Connection,
    job_id: UUID,
    wait: WaitRow,
    decision: Decision,
    **details: Any,
) -> None:
    waits.decide(db, wait.id, decision, **details)
    if wait.waiting_for not in ("approval", "operator"):  # Other steps tell how these ended.
        return
    feed.add_notice(
        db,
        job_id,
        wait.stage,
        decision,
        _TOLD[decision].format(by=_who(details), tool=wait.tool),
        "execution",
        runtime.config.visibility.of("tool_call", wait.tool),
        summary=f"A use of {wait.tool} was {decision}.",
        data={"id": str(wait.id), "tool": wait.tool, **details},
        sources=[wait.step_number],
    )


def _who(details: Mapping[str, Any]) -> str | None:
    by: str | None = details.get("decided_by")
    return f"{details['person']} ({by})" if details.get("person") else by


def _carry_on(runtime: Runtime, change: Change, job: JobRow) -> None:
    if job.status == "running":
        flow.carry_on(runtime, change, job)
    elif job.status == "waiting":
        jobs.reopen(change.db, job.id)
        if job.private_worker:
            admission.start(change, job.id)


def _carry_on_unasked(runtime: Runtime, change: Change, job: JobRow) -> None:
    """With no person behind it, a decision does not start a job that stopped for another cause."""
    survey = stages.survey(change.db, job.id)
    if survey.waiting and not survey.shortage:
        _carry_on(runtime, change, job)
