"""Asks one model of a cascade for its answer, and finds out whether the answers agree."""

import json
import random
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field

from ponder.errors import PonderError
from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.fields import Reply, Working
from ponder.reasoning.finding import Finding
from ponder.reasoning.grading.matching.agreement import Likeness, asks_for_exact_text
from ponder.reasoning.grading.standing import standing
from ponder.reasoning.prompts import compose
from ponder.reasoning.stage import reserved_stage
from ponder.reasoning.stages.output import reply_under
from ponder.records.base import Record
from ponder.records.request import Task
from ponder.records.routes import Lineup

_MAX_TOKENS = 4096


def _as_text(answer: Any) -> Any:
    """A list or a number may be the very answer, so it keeps its form."""
    return answer if isinstance(answer, str | None) else json.dumps(answer, ensure_ascii=False)


class CascadeReply(Reply):
    prose_field = "answer"

    reasoning: Working = ""
    answer: Annotated[str, BeforeValidator(_as_text)] = Field(
        description="just what was asked for, with none of your working",
        validation_alias=AliasChoices("answer", "final_answer"),
    )

    def check(self, question: str) -> None:
        if not (self.answer.strip() or asks_for_exact_text(question)):
            raise ValueError("its answer is empty.")


class Ballot(Finding):
    model: str
    answer: str | None
    """Under an output schema, it is JSON."""
    error: str | None = None
    """The code of the failure that left it with no answer."""


class BallotCount(Record):
    majority: list[int]
    """The places of the ballots that settle the answer. Empty if they do not."""
    to_ask: list[str]
    sampled: bool
    """Whether the job was drawn for an audit."""


class Audit(Ballot):
    agrees: bool | None


@reserved_stage("cascade-vote")
def cast_vote(engine: ReasoningEngine, task: Task, *, may_fail: bool) -> Ballot:
    return _vote(engine, task, may_fail=may_fail)


@reserved_stage("cascade-tally", phase="result_evaluation")
def count_ballots(
    engine: ReasoningEngine, task: Task, lineup: Lineup, ballots: Sequence[Ballot], audit: float
) -> BallotCount:
    answers = [ballot.answer for ballot in ballots]
    majority, to_ask = standing(lineup, answers, likeness(lineup, task))
    if majority:
        data = {"agreeing": [ballots[place].model for place in majority]}
        sources = [ballots[place].step_number for place in majority]
        said = f"{len(majority)} of {len(ballots)} agree."
        engine.add_synthesis(answers[majority[0]] or "", data=data, sources=sources, summary=said)
    elif not set(to_ask) & set(lineup.panel):
        said = "The answers do not agree."
        engine.add_step("notice", said, data={"code": "no_agreement"}, summary=said)
    return BallotCount(majority=majority, to_ask=to_ask, sampled=random.random() < audit)


@reserved_stage("cascade-fallback")
def fall_back(engine: ReasoningEngine, task: Task) -> Ballot:
    answer = _answer(engine, task, final=True)[0]
    ballot = Ballot(model=engine.model, answer=answer)
    said = "The fallback answered."
    return ballot.recorded_as(engine.add_synthesis(answer, data=ballot.step_data(), summary=said))


@reserved_stage("cascade-audit", phase="result_evaluation", calls_back=True)
def audit_answer(engine: ReasoningEngine, task: Task, lineup: Lineup, answer: str) -> Audit:
    ballot = _vote(engine, task, may_fail=True)
    agrees = None if ballot.answer is None else likeness(lineup, task)(answer, ballot.answer)
    return Audit(**dict(ballot), agrees=agrees)


def likeness(lineup: Lineup, task: Task) -> Likeness:
    return Likeness(task.query, lineup.compare, lineup.fields, task.output_schema is not None)


def _vote(engine: ReasoningEngine, task: Task, *, may_fail: bool) -> Ballot:
    try:
        answer, working = _answer(engine, task)
    except PonderError as error:
        if not may_fail:
            raise
        said = f"{engine.model} gave no answer ({error.code})."
        ballot = Ballot(model=engine.model, answer=None, error=error.code)
        data = ballot.step_data() | {"code": "no_vote"}
        step = engine.add_step("notice", f"{said} {error.message}", data=data, summary=said)
    else:
        ballot = Ballot(model=engine.model, answer=answer)
        said = f"{engine.model} answered."
        step = engine.add_thinking(working or answer, data=ballot.step_data(), summary=said)
    return ballot.recorded_as(step)


def _answer(engine: ReasoningEngine, task: Task, *, final: bool = False) -> tuple[str, str]:
    """With its working. Every model gets one prompt, so that a fit measures what will be run."""
    prompt = compose("cascade", task)
    if task.output_schema is not None:
        shape = reply_under(json.dumps(task.output_schema))
        value = engine.call_llm(prompt, shape, temperature=0, max_tokens=_MAX_TOKENS).root
        return json.dumps(value, ensure_ascii=False), ""
    reply = engine.call_llm(
        prompt,
        CascadeReply,
        check=lambda reply: reply.check(task.query),
        temperature=0,
        max_tokens=_MAX_TOKENS,
        final=final,
    )
    return reply.answer, reply.reasoning
