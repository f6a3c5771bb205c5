"""Carries a plan out, and plans again around what fails."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic import Field

from ponder.reasoning.plans.plan import Plan, PlanStep, StepStatus
from ponder.reasoning.plans.references import Resolver, steps_named_in
from ponder.reasoning.replay import Branch, dataflow
from ponder.reasoning.stages.deliberation.plan_step import Outcome, carry_out, tally
from ponder.reasoning.stages.deliberation.planner import make_plan
from ponder.reasoning.stages.deliberation.thought import Thought
from ponder.reasoning.stages.tool import Observation
from ponder.reasoning.strategy import Options
from ponder.records.request import Task
from ponder.records.result import PathEntry

Given = Mapping[str, Outcome]


class ExecutionOptions(Options):
    execute: bool = True
    """Whether a job with tools carries out its plan."""
    max_replans: int = Field(1, ge=0, le=5)


@dataclass
class Execution:
    plan: Plan | None
    """The last plan, with each step's status."""
    outcomes: list[Outcome] = field(default_factory=list)
    """Of every plan, each once."""
    completed: dict[str, Outcome] = field(default_factory=dict)
    """By the ID of a step in the last plan."""

    @property
    def path(self) -> list[PathEntry]:
        return [entry for outcome in self.outcomes for entry in outcome.path_entries()]

    @property
    def outputs(self) -> dict[str, Any]:
        """The plan's `result`, as far as its references can be resolved."""
        if self.plan is None or not self.outcomes:
            return {}
        results = {id: outcome.value for id, outcome in self.completed.items()}
        ids = [step.id for step in self.plan.steps]
        outputs, resolver = {}, Resolver(results)
        for name, wanted in self.plan.result.items():
            with suppress(LookupError):
                if results.keys() >= set(steps_named_in(wanted, ids)):
                    outputs[name] = resolver.resolve(wanted)
        return outputs


async def execute(
    task: Task, thoughts: Sequence[Thought], plan: Plan | None, options: ExecutionOptions
) -> Execution:
    execution = Execution(plan)
    if not (task.tools and options.execute):
        return execution
    replans = 0
    while plan:
        done = await _run(task, plan, execution)
        failed = [step for step in done.steps if step.status == "failed"]
        if not failed or replans == options.max_replans:
            break
        replans += 1
        plan = await make_plan(
            task,
            thoughts,
            previous=done,
            results=execution.outcomes,
            issues=[f"Step {step.id} failed." for step in failed],
        ).optional()
    return execution


async def _run(task: Task, plan: Plan, execution: Execution) -> Plan:
    """Each step starts as soon as those that it depends on have completed."""
    earlier = [outcome for outcome in execution.outcomes if isinstance(outcome, Observation)]
    needed = _needed(plan)

    async def one(step: PlanStep, before: Mapping[str, Given | None]) -> Given | None:
        """What its dependants are given, or None if it was skipped."""
        if step.status == "completed" and step.id in execution.completed:
            return {step.id: execution.completed[step.id]}
        given = {id: each for outcomes in before.values() for id, each in (outcomes or {}).items()}
        if None in before.values() or not all(each.success for each in given.values()):
            return None
        if step.id not in needed:
            return {}
        outcome = await carry_out(task, plan, step, given, earlier).optional()
        return {step.id: outcome} if outcome else None

    ends = await dataflow({s.id: Branch(s.dependencies, partial(one, s)) for s in plan.steps})
    outcomes = {id: end[id] for id, end in ends.items() if end}
    rest: dict[str, StepStatus] = {
        id: "skipped" if end is None else "completed" for id, end in ends.items() if not end
    }
    if rest:
        await tally(plan, rest)
    known = {outcome.step_number for outcome in execution.outcomes}
    execution.outcomes += [each for each in outcomes.values() if each.step_number not in known]
    execution.completed = {id: each for id, each in outcomes.items() if each.success}
    execution.plan = plan.with_statuses(
        rest | {id: "completed" if each.success else "failed" for id, each in outcomes.items()}
    )
    return execution.plan


def _needed(plan: Plan) -> set[str]:
    """The steps that use a tool, and those that they wait for. The answer does the others' work."""
    needed: set[str] = set()
    for step in reversed(plan.steps):
        if step.tool or step.id in needed:
            needed |= {step.id, *step.dependencies}
    return needed
