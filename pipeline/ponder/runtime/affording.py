"""Decides, just before a call is recorded, whether there is money, time and a turn for it."""

import json
import random
from dataclasses import replace
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection

from ponder.errors import PonderError
from ponder.models.attempts import Attempt
from ponder.models.catalog import Catalog
from ponder.reasoning.stage import Invocation
from ponder.reasoning.stages.output import shape_output
from ponder.runtime.signals import Postponed, Short
from ponder.store import jobs, pace, spending
from ponder.store.jobs import JobRow

_LATER_PROMPT_GROWTH = 1500
_LATER_OUTPUT = 512
"""In tokens: what is kept for a later call is this call's prompt, grown, and a modest reply."""
_TIME_MARGIN = 1.5


def afford(
    db: Connection, catalog: Catalog, job: JobRow, attempt: Attempt, invocation: Invocation[Any]
) -> Attempt:
    """The attempt, with a lower output limit if that is all that fits. The job is locked."""
    calls_after = invocation.calls_after
    output_follows = job.task.output_schema is not None and invocation.stage is not shape_output
    if calls_after is not None and job.deadline:
        calls = 1 + calls_after + output_follows
        if pace.calls_that_fit(db, job.id, job.deadline) < calls * _TIME_MARGIN:
            raise Short("deadline_near", "Too little time was left before the deadline.", drop=True)

    name = attempt.model.name
    tokens = attempt.most_input_tokens + attempt.most_output_tokens
    if seconds := pace.lock_model_turn(db, name, catalog.entry(name), tokens):
        raise Postponed(seconds)

    cap = jobs.budget_of(db, job.id)
    if (allowance := spending.lock_allowance(db, job.id, cap, job.tenant_id)) is None:
        return attempt
    if (price := attempt.model.price) is None:
        raise unknown_price(name)

    adapting = job.on_budget == "adapt"
    kept = _later_calls(catalog, job, attempt, calls_after or 0, output_follows) if adapting else 0
    fixed = price.at_most(attempt.most_input_tokens, attempt.model.thinking_tokens) + kept
    least = fixed + attempt.least_tokens * price.output
    # A call that costs nothing is never short, even under a cap that was lowered past its spend.
    if least and least > allowance.at_best:
        left = max(allowance.at_best, 0)
        message = f"The next call needs ${least:.6f}, and {allowance.cap} has ${left:.6f} left."
        raise Short(
            "budget_exceeded", message, drop=adapting and calls_after is not None, needed_usd=least
        )
    if price.output:
        most = int((allowance.at_best - fixed) / price.output)
        attempt = replace(attempt, max_tokens=min(attempt.max_tokens, most))
    if least and fixed + attempt.max_tokens * price.output > allowance.now:
        # Only reservations stand in the way, and those will settle for less.
        raise Postponed(random.uniform(0.1, 1))
    return attempt


def unknown_price(model: str) -> PonderError:
    return PonderError(
        "unknown_price",
        f"Model {model!r} has no known price, so it cannot run under a budget. "
        "Give it input_usd_per_mtok and output_usd_per_mtok in ponder.toml.",
    )


def _later_calls(
    catalog: Catalog, job: JobRow, attempt: Attempt, calls: int, output_follows: bool
) -> Decimal:
    """What to keep for that many calls like the answer's, and for shaping the output."""

    def one(kind: str, more_input: int) -> Decimal:
        model = catalog.config.stage(kind).model or job.model
        if (price := catalog.price(model)) is None:
            raise unknown_price(model)
        return price.at_most(attempt.most_input_tokens + more_input, _LATER_OUTPUT)

    kept = calls * one("answer", _LATER_PROMPT_GROWTH) if calls else Decimal(0)
    if output_follows:  # Its schema is sent twice: in the prompt, and as the response format.
        schema = len(json.dumps(job.task.output_schema))
        kept += one("output", _LATER_PROMPT_GROWTH + 2 * schema)
    return kept
