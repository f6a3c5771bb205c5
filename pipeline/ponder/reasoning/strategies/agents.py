"""One stage alone as a job, on what the jobs before it found."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field

from ponder.reasoning.grading.complexity import Complexity
from ponder.reasoning.grading.confidence import ConfidenceParts
from ponder.reasoning.plans.plan import Plan
from ponder.reasoning.stages.deliberation.complexity import assess
from ponder.reasoning.stages.deliberation.critic import Lens, criticise
from ponder.reasoning.stages.deliberation.planner import make_plan
from ponder.reasoning.stages.deliberation.thought import Thought, think
from ponder.reasoning.strategy import Options, strategy
from ponder.records.base import Record
from ponder.records.request import Task
from ponder.records.result import PathEntry, Result


class Inheritance(Record):
    """What a stage run alone is given of the jobs before it."""

    complexity: Complexity | None = None
    thoughts: list[Thought] = Field(default_factory=list)
    plan: Plan | None = None

    def with_outputs(self, outputs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        """This, and then a job's stage outputs by kind: what that job's own child inherits."""
        passed = self.model_dump(mode="json")
        for kind, output in outputs:
            if kind == "complexity":
                passed["complexity"] = output
            elif kind == "thought":
                passed["thoughts"].append(output | {"step_number": 0})
            elif kind == "planner":
                passed["plan"] = output | {"step_number": 0}
        return passed


class ComplexityOptions(Options):
    assess_with_model: bool = False


class PlannerOptions(Options):
    issues: list[str] = Field(default_factory=list)
    new_requirements: list[str] = Field(default_factory=list)


class CriticOptions(Options):
    lens: Lens = "feasibility"


@strategy("complexity", options=ComplexityOptions)
async def complexity_agent(task: Task, options: ComplexityOptions) -> Result:
    complexity = await assess(task, ask_model=options.assess_with_model)
    answer = f"Complexity {complexity.score:.2f}. Thought passes: {complexity.passes}."
    return _result(answer, None, [], complexity=complexity)


@strategy("thought")
async def thought_agent(task: Task) -> Result:
    given = Inheritance.model_validate(task.inherited)
    thought = await think(task, given.complexity, earlier=given.thoughts)
    path = [thought.path_entry()]
    return _result(thought.reasoning, thought.confidence, path, thoughts=[thought])


@strategy("planner", options=PlannerOptions)
async def planner_agent(task: Task, options: PlannerOptions) -> Result:
    given = Inheritance.model_validate(task.inherited)
    wishes = options.model_dump(include={"issues", "new_requirements"})
    plan = await make_plan(task, given.thoughts, previous=given.plan, **wishes)
    return _result(plan.outline, plan.confidence, [plan.path_entry()], plan=plan)


@strategy("critic", options=CriticOptions)
async def critic_agent(task: Task, options: CriticOptions) -> Result:
    plan = Inheritance.model_validate(task.inherited).plan
    critique = await criticise(task, plan, options.lens)
    objecting = float(critique.verdict == "revise")
    parts = plan and ConfidenceParts(thought=None, plan=plan.confidence, objecting=objecting)
    path = [PathEntry(step_number=critique.step_number, type="thought", content=critique.text)]
    return _result(critique.text, parts.overall if parts else None, path, critiques=[critique])


def _result(answer: str, confidence: float | None, path: list[PathEntry], **more: Any) -> Result:
    return Result(answer=answer, confidence=confidence, path=path, **more)
