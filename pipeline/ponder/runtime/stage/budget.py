"""Decides, just before a call is recorded, whether there is money, time and a turn for it."""

import json
import random
from dataclasses import replace
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection

from ponder.errors import PonderError
from ponder.models.catalog import Catalog, Target
from ponder.models.requests.attempts import Attempt
from ponder.reasoning.stage import Invocation
from ponder.reasoning.stages.output import shape_output
from ponder.records.text import counted
from ponder.runtime.stage.signals import Postponed, Short
from ponder.store.costs import pace, spending
from ponder.store.costs.spending import Allowance
from ponder.store.deployment import pauses
from ponder.store.work.jobs import JobRow
from ponder.tools.tool import Tool

_LATER_PROMPT_GROWTH = 1500
_LATER_OUTPUT = 512
"""In tokens: what is kept for a later call is this call's prompt, grown, and a modest reply."""
_NOTES = 4000
"""In tokens: what a later prompt is taken to hold besides the query, where none is at hand."""
_TIME_MARGIN = 1.5
_PAUSE_SECONDS = 5
"""How often a stage looks whether its pause has been lifted."""


def is_paced(catalog: Catalog, job: JobRow, attempt: Attempt, invocation: Invocation[Any]) -> bool:
    """Whether a deadline or a rate limit bears on the call."""
    limits = catalog.entry(attempt.model.name)
    hurried = job.deadline and invocation.calls_after is not None
    return bool(hurried or limits.requests_per_minute or limits.tokens_per_minute)


def full_price(
    catalog: Catalog, job: JobRow, attempt: Attempt, invocation: Invocation[Any]
) -> Decimal | None:
    """With this much under every cap, `afford` would leave the attempt as it is."""
    if attempt.most_usd is None:
        return None
    try:
        return attempt.most_usd + _kept(catalog, job, invocation, attempt.most_input_tokens)
    except PonderError:  # A later call's price is unknown, which matters only under a cap.
        return None


def afford(
    db: Connection, catalog: Catalog, job: JobRow, attempt: Attempt, invocation: Invocation[Any]
) -> Attempt:
    """The attempt, with a lower output limit if that is all that fits. The job is locked."""
    _require_unpaused(db, job, attempt.model.name)
    calls_after = invocation.calls_after
    if calls_after is not None and job.deadline:
        calls = 1 + calls_after + _output_follows(job, invocation)
        if pace.calls_that_fit(db, job.id, job.deadline) < calls * _TIME_MARGIN:
            raise Short("deadline_near", "Too little time was left before the deadline.", drop=True)

    name = attempt.model.name
    tokens = attempt.most_input_tokens + attempt.most_output_tokens
    if seconds := pace.lock_model_turn(db, name, catalog.entry(name), tokens):
        raise Postponed(seconds)

    if (allowance := spending.lock_allowance(db, job.id)) is None:
        return attempt
    if (most := attempt.most_usd) is None or (price := attempt.model.price) is None:
        raise unknown_price(name, attempt.model.profile.unbounded)

    kept = _kept(catalog, job, invocation, attempt.most_input_tokens)
    fixed = most - attempt.max_tokens * price.output + kept
    # A call that costs nothing is never short, even under a cap that was lowered past its spend.
    if least := fixed + attempt.least_tokens * price.output:
        _require(least, kept, allowance, job, invocation, attempt)
        if price.output:
            fitting = int((allowance.at_best - fixed) / price.output)
            attempt = replace(attempt, max_tokens=min(attempt.max_tokens, fitting))
        _await_room(fixed + attempt.max_tokens * price.output, allowance)
    return attempt


def afford_tool(
    db: Connection, catalog: Catalog, job: JobRow, tool: Tool, invocation: Invocation[Any]
) -> None:
    _require_unpaused(db, job, None)
    if seconds := pace.lock_tool_turn(db, tool.name, tool.config.requests_per_minute):
        raise Postponed(seconds)
    if tool.config.cost_usd and (allowance := spending.lock_allowance(db, job.id)):
        kept = _kept(catalog, job, invocation, len(job.task.query.encode()) + _NOTES)
        _require(tool.config.cost_usd + kept, kept, allowance, job, invocation)
        _await_room(tool.config.cost_usd + kept, allowance)


def _require_unpaused(db: Connection, job: JobRow, model: str | None) -> None:
    if pauses.holds(db, job.user.tenant, model):
        raise Postponed(_PAUSE_SECONDS * random.uniform(0.5, 1))


def _require(
    least: Decimal,
    kept: Decimal,
    allowance: Allowance,
    job: JobRow,
    invocation: Invocation[Any],
    attempt: Attempt | None = None,
) -> None:
    if least > allowance.at_best:
        left = max(allowance.at_best, 0)
        message = f"The next call needs ${least:.6f}, and {allowance.cap} has ${left:.6f} left."
        message += f" Of that need, ${kept:.6f} is kept for later calls." if kept else ""
        message += _reckoning(attempt) if attempt else ""
        adapts = job.on_budget == "adapt" or invocation.means.spare
        drop = adapts and invocation.calls_after is not None
        raise Short("budget_exceeded", message, drop=drop, needed_usd=least)


def _reckoning(attempt: Attempt) -> str:
    """What makes a call dearer than its text suggests."""
    said, files = "", attempt.attachments
    if tokens := sum(map(attempt.model.rules.sight.tokens, files)):
        said += f" It allows {tokens:,} tokens for {counted(len(files), 'attachment')}."
    if tokens := attempt.model.profile.least_thinking:
        said += f" It allows {tokens:,} tokens for the model's thinking."
    return said


def _await_room(amount: Decimal, allowance: Allowance) -> None:
    if amount > allowance.now:  # Only reservations stand in the way, and they will settle for less.
        is_users = allowance.users_now is not None and amount > allowance.users_now
        raise Postponed(random.uniform(0.1, 1), by_own_user=is_users)


def unknown_price(model: str, unbounded: str | None = None) -> PonderError:
    if unbounded:
        return PonderError(
            "unknown_price",
            f"With {unbounded} set, the cost of a call to {model!r} has no upper bound, so it "
            "cannot run under a budget. Use an entry without it.",
        )
    return PonderError(
        "unknown_price",
        f"Model {model!r} has no known price, so it cannot run under a budget. "
        "Give it input_usd_per_mtok and output_usd_per_mtok in ponder.toml.",
    )


def _output_follows(job: JobRow, invocation: Invocation[Any]) -> bool:
    return job.strategy.output_follows(job.task) and invocation.stage is not shape_output


def _kept(catalog: Catalog, job: JobRow, invocation: Invocation[Any], prompt: int) -> Decimal:
    """What an adapting job keeps for its later calls, given the tokens of its present prompt."""
    if job.on_budget != "adapt":
        return Decimal(0)

    def one(kind: str, more_input: int) -> Decimal:
        model = catalog.config.model_of(kind, job.model)
        profile = catalog.profile(Target(model))
        if profile.price is None:
            raise unknown_price(model)
        return profile.price.at_most(prompt + more_input, _LATER_OUTPUT + profile.least_thinking)

    calls = invocation.calls_after
    kept = calls * one("answer", _LATER_PROMPT_GROWTH) if calls else Decimal(0)
    if _output_follows(job, invocation):  # The prompt and the response format each hold its schema.
        schema = len(json.dumps(job.task.output_schema))
        kept += one("output", _LATER_PROMPT_GROWTH + 2 * schema)
    return kept
