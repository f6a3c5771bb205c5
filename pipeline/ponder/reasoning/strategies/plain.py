"""One model call and no other stage: the baseline that the other modes have to beat."""

from ponder.reasoning.stages.plain import answer_plainly
from ponder.reasoning.strategy import strategy
from ponder.records.request import Task
from ponder.records.result import Result


@strategy("plain", uses_tools=False)
async def plain(task: Task) -> Result:
    answer = await answer_plainly(task)
    return Result(answer=answer.answer, confidence=answer.confidence, path=[])
