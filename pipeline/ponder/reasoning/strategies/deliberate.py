"""Thinks as much as the task deserves, plans, and revises the plan until its critics accept it."""

from pydantic import Field

from ponder.reasoning.complexity import Complexity
from ponder.reasoning.replay import parallel
from ponder.reasoning.request import Task
from ponder.reasoning.stages.answer import write_answer
from ponder.reasoning.stages.complexity import assess
from ponder.reasoning.stages.critic import LENSES, Critique, criticise
from ponder.reasoning.stages.metacognition import review_plan
from ponder.reasoning.stages.planner import make_plan
from ponder.reasoning.stages.thought import Thought, think
from ponder.reasoning.strategies.quick import QuickResult
from ponder.reasoning.strategy import Options, strategy


class DeliberateOptions(Options):
    passes: int | None = Field(None, ge=1, le=5)
    """Overrides the number that the complexity gives."""
    assess_with_model: bool = False
    max_revisions: int = Field(1, ge=0, le=5)
    min_confidence: float = Field(0.5, ge=0, le=1)
    """Under this, the plan is revised even if every critic accepts it."""


class DeliberateResult(QuickResult):
    complexity: Complexity
    critiques: list[Critique]
    """From every round, oldest first."""
    objections: list[str]
    """What critics still held against the last plan."""


@strategy("deliberate", options=DeliberateOptions)
async def deliberate(task: Task, options: DeliberateOptions) -> DeliberateResult:
    complexity = await assess(task, passes=options.passes, ask_model=options.assess_with_model)
    thoughts: list[Thought] = []
    for _ in range(complexity.passes):
        thoughts.append(await think(task, complexity, earlier=thoughts))
    plan = await make_plan(task, thoughts)

    lenses = LENSES if complexity.passes >= 3 else LENSES[:2]
    critiques: list[Critique] = []
    while True:
        latest = await parallel(criticise(task, plan, lens) for lens in lenses)
        critiques += latest
        review = await review_plan(
            thoughts[-1], plan, latest, options.min_confidence, options.max_revisions
        )
        if review.decision == "stop":
            break
        thoughts.append(await think(task, complexity, earlier=thoughts, issues=review.objections))
        plan = await make_plan(task, thoughts, previous=plan, issues=review.objections)

    answer = await write_answer(task, thoughts, plan, review)
    path = [thought.path_entry() for thought in thoughts] + [plan.path_entry(), review.path_entry()]
    return DeliberateResult(
        **answer.step_data(),
        path=path,
        complexity=complexity,
        thoughts=thoughts,
        plan=plan,
        critiques=critiques,
        objections=review.objections,
    )
