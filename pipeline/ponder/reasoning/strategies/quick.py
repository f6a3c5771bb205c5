"""One thought, one plan and the answer."""

from typing import Literal

from ponder.reasoning.chain import Result
from ponder.reasoning.confidence import ConfidenceParts
from ponder.reasoning.request import Task
from ponder.reasoning.stages.answer import write_answer
from ponder.reasoning.stages.planner import Plan, make_plan
from ponder.reasoning.stages.thought import Thought, think
from ponder.reasoning.strategy import Options, strategy


class QuickOptions(Options):
    passes: Literal[1] = 1


class QuickResult(Result):
    citations: list[int]
    citations_derived: bool
    confidence_parts: ConfidenceParts
    thoughts: list[Thought]
    plan: Plan


@strategy("quick", options=QuickOptions)
async def quick(task: Task, options: QuickOptions) -> QuickResult:
    thought = await think(task)
    plan = await make_plan(task, [thought])
    answer = await write_answer(task, [thought], plan)
    return QuickResult(
        **answer.step_data(),
        path=[thought.path_entry(), plan.path_entry()],
        thoughts=[thought],
        plan=plan,
    )
