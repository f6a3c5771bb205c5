"""Carries out one step of a plan: with its tool, or else by asking the model."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.fields import Prose, Reply, Working
from ponder.reasoning.finding import Finding
from ponder.reasoning.plans.plan import Plan, PlanStep, StepStatus
from ponder.reasoning.plans.references import Resolver
from ponder.reasoning.prompts import compose
from ponder.reasoning.stage import stage
from ponder.reasoning.stages.tool import Observation, exactly, repeats, reuse, succeeded, use_tool
from ponder.records.base import Record
from ponder.records.request import Task
from ponder.records.result import PathEntry
from ponder.records.step import Step
from ponder.records.tools import Action


class JudgementReply(Reply):
    reasoning: Working = ""
    result: Prose = Field(description="what this step finds, and nothing else")
    proceed: bool = Field(description="false if the steps after it should not run")


class Judgement(Finding):
    """What came of a step that ran no tool."""

    success: bool
    value: str

    def note(self) -> str:
        return f"[{self.step_number}] {'Found' if self.success else 'Stopped'}: {self.value}"

    def path_entries(self) -> list[PathEntry]:
        return [PathEntry(step_number=self.step_number, type="thought", content=self.value)]


Outcome = Observation | Judgement


class PlanTally(Record):
    statuses: dict[str, StepStatus]


@stage("plan_step")
def carry_out(
    engine: ReasoningEngine,
    task: Task,
    plan: Plan,
    step: PlanStep,
    given: Mapping[str, Outcome],
    earlier: Sequence[Observation],
) -> Outcome:
    """`given` are the outcomes of the steps that it depends on, and `earlier` of earlier plans."""
    sources = sorted({plan.step_number, *(outcome.step_number for outcome in given.values())})
    _mark(engine, plan, step.id, "in_progress")
    outcome: Outcome
    if step.tool:
        outcome = _use(engine, step.tool, step.parameters, given, earlier, sources)
    else:
        notes = [plan.note(), *(each.note() for each in given.values())]
        prompt = compose("plan_step", task, notes=notes, step=step)
        reply = engine.call_llm(prompt, JudgementReply, temperature=0.2)
        outcome = _judged(engine, reply.proceed, reply.result, sources)
    _mark(engine, plan, step.id, "completed" if outcome.success else "failed")
    return outcome


@stage("plan_tally", phase="result_evaluation")
def tally(engine: ReasoningEngine, plan: Plan, rest: Mapping[str, StepStatus]) -> PlanTally:
    """Record what became of the steps that had no stage of their own."""
    for id, status in rest.items():
        _mark(engine, plan, id, status)
    return PlanTally(statuses=dict(rest))


def _use(
    engine: ReasoningEngine,
    tool: str,
    parameters: dict[str, Any],
    given: Mapping[str, Outcome],
    earlier: Sequence[Observation],
    sources: Sequence[int],
) -> Outcome:
    results = {id: each.value for id, each in given.items()}
    try:
        action = Action(tool=tool, arguments=Resolver(results).resolve(parameters))
    except LookupError as error:
        return _judged(engine, False, f"{tool} was not run: {error}", sources)
    info, exact = exactly(engine, action)
    if done := succeeded(reversed(repeats(earlier, action, exact))):
        # What is read may have changed if something that this step waits for has run since.
        is_stale = any(each.step_number > done.step_number for each in given.values())
        if not (is_stale and info and info.safety != "effect"):
            return reuse(engine, done, "", sources)
    observation: Observation = use_tool.function(engine, action, sources=sources)
    return observation


def _judged(engine: ReasoningEngine, success: bool, text: str, sources: Sequence[int]) -> Judgement:
    step = engine.add_thinking(text, sources=sources, summary="Worked on a step of the plan.")
    return Judgement(success=success, value=text).recorded_as(step)


def _mark(engine: ReasoningEngine, plan: Plan, id: str, status: StepStatus) -> Step:
    said = status.replace("_", " ")
    data = {"plan_step_number": plan.step_number, "id": id, "status": status}
    return engine.add_step(
        "plan_status", f"Step {id}: {said}.", data=data, summary=f"A step of the plan is {said}."
    )
