"""How a turn begins: with a new job, with the results that a job waits for, or with a handoff."""

import json
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from ponder.errors import PonderError
from ponder.records.decisions import ToolOutcome
from ponder.records.job import Job, charged
from ponder.records.request import Request
from ponder.runtime.jobs import control
from ponder.runtime.jobs.waits import Decider, supply_all
from ponder_service.api.bodies import has_too_many_values
from ponder_service.api.context import Service
from ponder_service.api.desk import Desk
from ponder_service.api.openai.history import History, job_behind
from ponder_service.api.openai.turns import ClientTurn
from ponder_service.openai.items import Said, results_at_end, source_of
from ponder_service.openai.orders import Order
from ponder_service.openai.parameters import KeptTerms, unsupported


def open_turn(desk: Desk, order: Order) -> ClientTurn:
    """A repeat of a request that ends with tools' results finds the same turn."""
    service, viewer = desk.service, desk.viewer
    results = {source_of(each): each.output for each in results_at_end(order.items)}
    job = service.query(job_behind, viewer, set(results)) if results else None
    if job is None:
        job_id = _begin(desk, order)
    elif job.id in results or order.changes(job, service.query(viewer.task, job.id)):
        job_id = _hand_off(desk, order, job)
    else:
        if order.budget not in (None, _budget_of(job)):
            raise unsupported("ponder.budget_usd", "These results continue a job that has its own.")
        outcomes = {id: ToolOutcome(value=_value_of(text)) for id, text in results.items() if id}
        decider = Decider(f"key {desk.caller.key_id}", desk.caller.role)
        after = supply_all(service.runtime, job.id, outcomes, decider)
        return ClientTurn(service, viewer, job.id, after)
    desk.http.state.accepted = True
    service.runtime.may_admit.set()
    return ClientTurn(service, viewer, job_id)


def cancel_unless_ended(service: Service, job_id: UUID) -> None:
    try:
        control.cancel(service.database, job_id)
    except PonderError as error:
        if error.code != "wrong_status":
            raise


def _begin(desk: Desk, order: Order) -> UUID:
    history = History(desk.service, desk.viewer)
    request = order.request(history.before(order.previous, order.items) if order.previous else [])
    return desk.submitter.submit(request, order.previous or order.quoted).id


def _hand_off(desk: Desk, order: Order, old: Job) -> UUID:
    """A job keeps its first terms, so a successor takes the conversation on, under the new ones."""
    service, history = desk.service, History(desk.service, desk.viewer)
    is_whole = any(isinstance(each, Said) and each.role == "user" for each in order.items)
    previous = order.previous or (None if is_whole else old.id)
    earlier = history.before(previous, order.items) if previous else []
    budget = _budget_of(old) if order.budget is None else order.budget
    order = replace(order, kept=order.kept.model_copy(update={"budget_usd": budget}))
    # To repeat a relative's effect takes a person's approval, which an OpenAI client cannot give.
    # The caller has seen these calls and runs them itself, as when agents hand a user back.
    request = order.request(earlier, repeatable=service.query(desk.viewer.tools_requested, old))
    limits = _left_by(old, request)
    try:
        receipt = desk.submitter.succeed(old.id, request, limits)
    except PonderError as error:
        if error.code != "idempotency_conflict":
            raise
        message = f"Job {old.id} has handed the rest of its budget to another request."
        raise PonderError("wrong_status", message) from None
    cancel_unless_ended(service, old.id)
    return receipt.id


def _budget_of(job: Job) -> Decimal | None:
    """As the caller knows it."""
    kept = KeptTerms.of(job).budget_usd
    return job.budget_usd if kept is None else kept


def _left_by(old: Job, request: Request) -> dict[str, Any]:
    """The old job's money and time, or the request's own where that is less."""
    left: dict[str, Any] = {}
    if old.budget_usd is not None:
        left["budget_usd"] = max(old.budget_usd - charged(old.metrics), Decimal(0))
    if old.deadline:
        left["deadline_seconds"] = (old.deadline - datetime.now(UTC)).total_seconds()
    own = request.model_dump(include=set(left), exclude_none=True)
    return {name: min(rest, own.get(name, rest)) for name, rest in left.items()}


def _value_of(output: str) -> Any:
    """A plan can refer to the parts of a result only if it is JSON."""
    if has_too_many_values(output):
        return output
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(output), dict | list):
            return value
    return output
