"""One model call and no other stage: the baseline that the other modes have to beat."""

from ponder.reasoning.stages.plain import answer_plainly
from ponder.reasoning.strategies.react import ReactOptions, react
from ponder.reasoning.strategy import strategy
from ponder.records.request import Task
from ponder.records.result import Result


@strategy("plain")
async def plain(task: Task) -> Result:
    if task.tools:
        acted = await react(task, ReactOptions())
        stated = None if acted.confidence_derived else acted.confidence
        return Result(answer=acted.answer, confidence=stated, path=acted.path)
    answer = await answer_plainly(task)
    return Result(answer=answer.answer, confidence=answer.confidence, path=[])
