"""Thinks as much as the task deserves, plans, and revises the plan until its critics accept it."""

from collections.abc import Sequence

from pydantic import Field

from ponder.reasoning.grading.complexity import Complexity
from ponder.reasoning.plans.execution import ExecutionOptions, execute
from ponder.reasoning.plans.plan import Plan
from ponder.reasoning.replay import parallel
from ponder.reasoning.stages.deliberation.answer import write_answer
from ponder.reasoning.stages.deliberation.complexity import assess
from ponder.reasoning.stages.deliberation.critic import LENSES, Critique, criticise
from ponder.reasoning.stages.deliberation.metacognition import Review, review_plan
from ponder.reasoning.stages.deliberation.planner import make_plan
from ponder.reasoning.stages.deliberation.thought import Thought, think
from ponder.reasoning.strategies.quick import SHOWN, QuickResult
from ponder.reasoning.strategy import strategy
from ponder.records.request import Task


class DeliberateOptions(ExecutionOptions):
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


@strategy(
    "deliberate",
    options=DeliberateOptions,
    asks=["complexity", "thought", "planner", "critic", "answer"],
    shows=SHOWN,
)
async def deliberate(task: Task, options: DeliberateOptions) -> DeliberateResult:
    complexity = await assess(task, passes=options.passes, ask_model=options.assess_with_model)
    if options.passes:  # A fork may reuse an assessment that was made under other options.
        complexity = complexity.model_copy(update={"passes": options.passes})
    thoughts: list[Thought] = []

    async def think_again(issues: Sequence[str] = ()) -> None:
        # A plan matters more than any pass but the first, and the answer more than either.
        thinking = think(task, complexity, earlier=thoughts, issues=issues)
        if thought := await thinking.optional(calls_after=2 if thoughts else 1):
            thoughts.append(thought)

    for _ in range(complexity.passes):
        await think_again()
    plan = draft = await make_plan(task, thoughts).optional()

    lenses = LENSES if complexity.passes >= 3 else LENSES[:2]
    critiques: list[Critique] = []
    review = None
    while draft:
        plan = draft
        heard = await parallel(criticise(task, plan, lens).optional() for lens in lenses)
        if not (latest := [critique for critique in heard if critique]):
            break
        critiques += latest
        review = await review_plan(
            thoughts, plan, latest, options.min_confidence, options.max_revisions
        )
        if review.decision == "stop":
            break
        await think_again(review.objections)
        draft = await make_plan(task, thoughts, previous=plan, issues=review.objections).optional()

    done = await execute(task, thoughts, plan, options)
    answer = await write_answer(task, thoughts, done.plan, review, results=done.outcomes)
    behind: list[Thought | Plan | Review | None] = [*thoughts, plan, review]
    return DeliberateResult(
        **answer.step_data(),
        path=[finding.path_entry() for finding in behind if finding] + done.path,
        complexity=complexity,
        thoughts=thoughts,
        plan=done.plan,
        outputs=done.outputs,
        critiques=critiques,
        objections=review.objections if review else [],
    )
