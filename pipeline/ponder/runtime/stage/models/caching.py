"""Decides what a call marks for its provider's cache. A write costs extra, so it must be read."""

import random

from sqlalchemy import Connection

from ponder.models.requests import wire
from ponder.models.requests.attempts import Attempt
from ponder.reasoning.prompts import Prompt
from ponder.runtime.stage.journal import Journal
from ponder.runtime.stage.signals import Postponed
from ponder.store.costs import prefixes

_BYTES_A_TOKEN = 3
"""Fewer than most text has. A mark on a prefix that is too short after all costs nothing."""


def may_pay(attempt: Attempt, prompt: Prompt) -> bool:
    least, (turn, parts) = attempt.model.cache_min_tokens, attempt.shared
    if least is None or attempt.shortening:
        return False
    # Of a stage's own messages, only an agent's are known to come again, and it needs its format.
    if prompt.is_exact and (attempt.response_format or not attempt.tools):
        return False
    turns = attempt.turns
    if not attempt.tools:  # With tools, the turns that follow the query are shared too.
        turns = [*turns[:turn], turns[turn].model_copy(update={"parts": turns[turn].parts[:parts]})]
    size = wire.most_tokens(turns, attempt.model.rules.sight)
    size += sum(len(tool.model_dump_json()) for tool in attempt.tools)
    return bool(attempt.attachments) or size >= least * _BYTES_A_TOKEN


def with_marks(db: Connection, journal: Journal, attempt: Attempt, turns_left: int) -> Attempt:
    """The job is locked, so of the branches of a fan-out only one writes, and the others wait."""
    job, invocation = journal.job, journal.invocation
    known = prefixes.read(db, journal.lease, invocation.stage.kind, attempt.prefix)
    if known.warming and not known.warm:
        # An entry can be read only once its first reply has begun.
        if job.deadline is None:
            raise Postponed(random.uniform(0.2, 0.5))
        return attempt

    fans_out = known.others and job.deadline is None and invocation.means.model is None
    followed = turns_left > 0 if attempt.tools else _is_asked_again(journal, attempt.model.name)
    if not (known.warm or fans_out or followed):
        return attempt
    return attempt.marked(attempt.shared, *_trail_marks(attempt, turns_left))


def _is_asked_again(journal: Journal, model: str) -> bool:
    job, config = journal.job, journal.runtime.config
    later = job.strategy.kinds_after(journal.invocation.stage.kind, job.task)
    return any(config.model_of(kind, job.model) == model for kind in later)


def _trail_marks(attempt: Attempt, turns_left: int) -> list[wire.Place]:
    """The end of the last prompt, to read, and the end of this one, for the next turn to read.

    A last turn has another instruction, so it can read neither.
    """
    turns = attempt.turns
    asked = [number - 1 for number, turn in enumerate(turns) if turn.role == "assistant"]
    ends = asked[-1:] * (turns_left > 0) + [len(turns) - 1] * (turns_left > 1)
    later = [end for end in ends if attempt.tools and end > attempt.shared[0]]
    return [(end, len(turns[end].parts)) for end in later]
