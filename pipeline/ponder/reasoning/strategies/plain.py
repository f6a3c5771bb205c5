"""One model call and no other stage: the baseline that the other modes have to beat."""

from ponder.reasoning.stages.plain import answer_plainly
from ponder.reasoning.strategies.react import ReactOptions, react
from ponder.reasoning.strategy import strategy
from ponder.records.request import Task
from ponder.records.result import Result


# A worker that has only version 1 would ignore a job's tools. No job of that version has any.
@strategy("plain", version=2)
@strategy("plain", version=1, uses_tools=False)
async def plain(task: Task) -> Result:
    if task.tools:
        acted = await react(task, ReactOptions())
        stated = None if acted.confidence_derived else acted.confidence
        return Result(answer=acted.answer, confidence=stated, path=acted.path)
    answer = await answer_plainly(task)
    return Result(answer=answer.answer, confidence=answer.confidence, path=[])
