"""How fast calls are going, read from the ledger, so that every worker sees the same."""

from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import Connection, func, select

from ponder.settings import ModelConfig
from ponder.store.clock import NOW, after
from ponder.store.tables import calls

_MINUTE = timedelta(minutes=1)
_SOON = 1.0
"""Calls in flight count at their upper bounds, so their tokens are soon counted again."""


def lock_model_turn(db: Connection, name: str, limits: ModelConfig, tokens: int) -> float:
    """Seconds until the model's limits allow a call. At 0, the turn is held until the commit."""
    if not (limits.requests_per_minute or limits.tokens_per_minute):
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
        ).where(calls.c.model == name, calls.c.started_at > after(-60))
    ).one()
    if not requests:  # Even a call larger than the limit gets a minute to itself.
        return 0
    until_oldest_leaves = max(float((oldest + _MINUTE - now).total_seconds()), 0.01)
    if limits.requests_per_minute and requests >= limits.requests_per_minute:
        return until_oldest_leaves
    if limits.tokens_per_minute and used + tokens > limits.tokens_per_minute:
        return _SOON if in_flight else until_oldest_leaves
    return 0


def calls_that_fit(db: Connection, job_id: UUID, deadline: datetime) -> float:
    """How many calls as slow as the job's slowest would end by its deadline."""
    durations = select(func.max(calls.c.finished_at - calls.c.started_at), NOW)
    answered = (calls.c.job_id == job_id) & calls.c.reply.is_not(None)
    slowest, now = db.execute(durations.where(answered)).one()
    return float((deadline - now) / slowest) if slowest else float("inf")
