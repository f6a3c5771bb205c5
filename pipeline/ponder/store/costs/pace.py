"""How fast calls are going, read from the ledger, so that every worker sees the same."""

from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import ColumnElement, Connection, func, select

from ponder.settings import ModelConfig
from ponder.store.postgres.clock import NOW, after
from ponder.store.tables import calls

_MINUTE = timedelta(minutes=1)
_SOON = 1.0
"""Calls in flight count at their upper bounds, so their tokens are soon counted again."""


def lock_model_turn(db: Connection, name: str, limits: ModelConfig, tokens: int) -> float:
    """Seconds until the model's limits allow a call. At 0, the turn is held until the commit."""
    per_minute = (limits.requests_per_minute, limits.tokens_per_minute)
    return _lock_turn(db, f"model {name}", calls.c.model == name, *per_minute, tokens)


def lock_tool_turn(db: Connection, name: str, requests_per_minute: int | None) -> float:
    started = (calls.c.tool == name) & calls.c.safety.is_not(None)
    return _lock_turn(db, f"tool {name}", started, requests_per_minute)


def _lock_turn(
    db: Connection,
    name: str,
    its_calls: ColumnElement[bool],
    most_requests: int | None,
    most_tokens: int | None = None,
    tokens: int = 0,
) -> float:
    if not (most_requests or most_tokens):
        return 0
    db.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(f"ponder {name}", 0))))
    counted = func.coalesce(calls.c.input_tokens + calls.c.output_tokens, calls.c.reserved_tokens)
    requests, used, in_flight, oldest, now = db.execute(
        select(
            func.count(),
            func.sum(counted),
            func.bool_or(calls.c.status == "pending"),
            func.min(calls.c.started_at),
            NOW,
        ).where(its_calls, calls.c.started_at > after(-60))
    ).one()
    if not requests:  # Even a call larger than the limit gets a minute to itself.
        return 0
    until_oldest_leaves = max(float((oldest + _MINUTE - now).total_seconds()), 0.01)
    if most_requests and requests >= most_requests:
        return until_oldest_leaves
    if most_tokens and used + tokens > most_tokens:
        return _SOON if in_flight else until_oldest_leaves
    return 0


def calls_that_fit(db: Connection, job_id: UUID, deadline: datetime) -> float:
    """How many calls as slow as the job's slowest would end by its deadline."""
    durations = select(func.max(calls.c.finished_at - calls.c.started_at), NOW)
    answered = (calls.c.job_id == job_id) & (calls.c.kind == "llm") & calls.c.reply.is_not(None)
    slowest, now = db.execute(durations.where(answered)).one()
    return float((deadline - now) / slowest) if slowest else float("inf")
