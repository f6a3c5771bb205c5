"""Cheap models answer side by side, and a strong one is paid only when they disagree."""

import json
from typing import Any, Self

from pydantic import Field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from ponder.reasoning.grading.matching.agreement import is_comparison, unknown_comparison
from ponder.reasoning.replay import GiveUp, parallel
from ponder.reasoning.stage import Means
from ponder.reasoning.stages.cascade import (
    Audit,
    Ballot,
    BallotCount,
    audit_answer,
    cast_vote,
    count_ballots,
    fall_back,
)
from ponder.reasoning.strategy import Options, reserved_strategy
from ponder.records.base import Record, Usd
from ponder.records.request import Task
from ponder.records.result import Result
from ponder.records.routes import ROUTE_REFERENCE, Answerer, Lineup, Measurements


class Fitted(Lineup):
    """A route as it stood when the job was accepted."""

    name: str
    version: int
    audit: float
    stale: bool
    broken: bool
    measured: Measurements


class CascadeOptions(Lineup, Options):
    route: str | None = Field(None, pattern=ROUTE_REFERENCE)
    """A fitted route, in place of the models. `support@2` names one version of it."""
    escalate: bool = True
    """If not, a job with no agreement fails, and no fallback is asked."""
    fitted: SkipJsonSchema[Fitted | None] = None
    """Is filled in at submission, whatever was sent."""

    @property
    def lineup(self) -> Lineup:
        return self.fitted or Lineup(**{name: getattr(self, name) for name in Lineup.model_fields})

    def models_named(self) -> list[str]:
        return self.lineup.named

    @field_validator("panel", "fields", mode="before")
    @classmethod
    def _listed(cls, given: Any) -> Any:
        """As a command line gives it."""
        return [each.strip() for each in given.split(",")] if isinstance(given, str) else given

    @field_validator("compare")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if not is_comparison(name):
            raise ValueError(unknown_comparison(name).message)
        return name

    @model_validator(mode="after")
    def _names_its_models_once(self) -> Self:
        own = self.named or self.staggered or self.fields or self.compare != "auto"
        if self.route and (own or not self.escalate):
            raise ValueError("a route has its own models and comparison, so give it alone")
        if not (self.route or self.panel or (self.fallback and self.escalate)):
            raise ValueError("give a route, or a panel of models and a fallback")
        return self


class RouteUsed(Record):
    name: str
    version: int
    stale: bool
    broken: bool
    sampled: bool
    """Whether the job was drawn for an audit. One that the fallback answered needs none."""


class CascadeResult(Result):
    answered_by: Answerer
    model: str
    """Whose words the answer is."""
    votes: list[Ballot]
    route: RouteUsed | None
    audit: Audit | None
    fallback_alone_usd: Usd | None = None
    """What the job would have cost with no panel. An estimate, unless the fallback was asked."""
    saving_usd: Usd | None = None


_SHOWN = ["answered_by", "model", "route", "fallback_alone_usd", "saving_usd"]
_SHOWN += ["votes.model", "votes.error", "audit.model", "audit.error", "audit.agrees"]


@reserved_strategy("cascade", options=CascadeOptions, shows=_SHOWN, shapes_output=True)
async def cascade(task: Task, options: CascadeOptions) -> CascadeResult:
    lineup, fitted = options.lineup, options.fitted
    voting = cast_vote(task, may_fail=options.escalate or lineup.tiebreaker is not None)
    votes: list[Ballot] = []
    count = BallotCount(majority=[], to_ask=lineup.opening, sampled=False)
    while count.to_ask:
        votes += await parallel(voting.using(Means(model, replies=1)) for model in count.to_ask)
        count = await count_ballots(task, lineup, votes, fitted.audit if fitted else 0)

    audit = None
    answered_by = lineup.settler(len(votes)) if count.majority else "fallback"
    if count.majority:
        winner = votes[count.majority[0]]
        if count.sampled:
            auditing = audit_answer(task, lineup, winner.answer or "").optional(calls_after=0)
            audit = await auditing.using(Means(lineup.fallback, replies=1, spare=True))
    elif options.escalate:
        winner = await fall_back(task).using(Means(lineup.fallback, replies=2))
    else:
        raise GiveUp("no_agreement", "The panel did not agree, and the job may not escalate.")

    answer = winner.answer or ""
    return CascadeResult(
        answer=answer,
        confidence=_measured_accuracy(fitted, answered_by, votes),
        path=[],
        answered_by=answered_by,
        model=winner.model,
        votes=votes,
        route=fitted and RouteUsed(**dict(fitted), sampled=count.sampled),
        audit=audit,
        **({} if task.output_schema is None else {"output": json.loads(answer)}),
    )


def _measured_accuracy(fitted: Fitted | None, path: Answerer, votes: list[Ballot]) -> float | None:
    if fitted is None or fitted.stale or fitted.broken:
        return None
    if all(vote.error is None or vote.error.startswith("reply_") for vote in votes):
        return fitted.measured.accuracy.get(path)
    # An outage sends easy questions the way that the fit saw only hard ones go.
    return fitted.measured.fallback_accuracy if path == "fallback" else None
