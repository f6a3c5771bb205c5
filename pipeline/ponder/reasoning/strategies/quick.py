"""One thought, one plan and the answer."""

from typing import Any, Literal

from ponder.reasoning.grading.confidence import ConfidenceParts
from ponder.reasoning.plans.execution import ExecutionOptions, execute
from ponder.reasoning.plans.plan import Plan
from ponder.reasoning.stages.deliberation.answer import write_answer
from ponder.reasoning.stages.deliberation.planner import make_plan
from ponder.reasoning.stages.deliberation.thought import Thought, think
from ponder.reasoning.strategy import strategy
from ponder.records.request import Task
from ponder.records.result import Result

SHOWN = ["citations", "citations_derived", "confidence_parts"]


class QuickOptions(ExecutionOptions):
    passes: Literal[1] = 1


class QuickResult(Result):
    citations: list[int]
    citations_derived: bool
    confidence_parts: ConfidenceParts
    thoughts: list[Thought]
    plan: Plan | None
    outputs: dict[str, Any]
    """The plan's `result`, with its references resolved."""


@strategy("quick", options=QuickOptions, asks=["thought", "planner", "answer"], shows=SHOWN)
async def quick(task: Task, options: QuickOptions) -> QuickResult:
    thought = await think(task).optional()
    thoughts = [thought] if thought else []
    plan = await make_plan(task, thoughts).optional()
    done = await execute(task, thoughts, plan, options)
    answer = await write_answer(task, thoughts, done.plan, results=done.outcomes)
    return QuickResult(
        **answer.step_data(),
        path=[finding.path_entry() for finding in (thought, plan) if finding] + done.path,
        thoughts=thoughts,
        plan=done.plan,
        outputs=done.outputs,
    )
