"""Modes that are hard on their worker. The query is how many seconds the stage takes."""

import os
import signal
import time

from ponder import ReasoningEngine, Result, Task, stage, strategy


@stage("spin")
def spin(engine: ReasoningEngine, seconds: float) -> int:
    deadline, turns = time.monotonic() + seconds, 0
    while time.monotonic() < deadline:
        turns += 1
    return turns


@stage("doze")
def doze(engine: ReasoningEngine, seconds: float, *, then_die: bool) -> str:
    time.sleep(seconds)
    if then_die:
        os.kill(os.getpid(), signal.SIGKILL)
    return "Awake."


@strategy("busy")
async def busy(task: Task) -> Result:
    return Result(answer=str(await spin(float(task.query))), confidence=None)


@strategy("innocent")
async def innocent(task: Task) -> Result:
    return Result(answer=await doze(float(task.query), then_die=False), confidence=None)


class Unserialisable(Result):
    thing: object


@strategy("unserialisable")
async def unserialisable(task: Task) -> Result:
    return Unserialisable(answer="", confidence=None, thing=object())


@strategy("fatal")
async def fatal(task: Task) -> Result:
    return Result(answer=await doze(float(task.query), then_die=True), confidence=None)
