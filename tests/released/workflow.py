"""A user's strategy, whose job is dumped past a caught failure and in each of its waits."""

from contextlib import suppress

import ponder


@ponder.stage("released_failure")
def fail(engine) -> None:
    raise ponder.GiveUp("expected", "It always fails.")


@ponder.strategy("released-workflow")
async def workflow(task: ponder.Task) -> ponder.Result:
    if task.query == "Ask.":
        return ponder.Result(answer=await ponder.ask("Why?", str), confidence=None)
    with suppress(ponder.StageFailed):
        await fail().retry(times=1, backoff_seconds=0)
    child = ponder.child("Ask.", mode="released-workflow", task_id="question")
    _, asked = await ponder.parallel([ponder.sleep(3600), child])
    return asked.result
