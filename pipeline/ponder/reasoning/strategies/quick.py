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
    plan: Plan | None


@strategy("quick", options=QuickOptions)
async def quick(task: Task, options: QuickOptions) -> QuickResult:
    thought = await think(task).optional()
    thoughts = [thought] if thought else []
    plan = await make_plan(task, thoughts).optional()
    answer = await write_answer(task, thoughts, plan)
    path = [finding.path_entry() for finding in (thought, plan) if finding]
    return QuickResult(**answer.step_data(), path=path, thoughts=thoughts, plan=plan)
