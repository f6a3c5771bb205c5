"""`Trial` and its fixture, as a user's own tests would use them."""

import pytest

import ponder
from ponder import PonderError, Result, StageFailed, Task, stage, strategy, tool

RUNS = []
CALLERS = {"name": "confirm", "parameters": {}}


@tool(approval=True)
def wire_money(amount: int) -> str:
    """Send money."""
    RUNS.append(amount)
    return "sent"


@stage("wiring")
async def wiring(engine) -> str:
    RUNS.append("began")
    amount = int(await engine.call_llm("How much?"))
    return f"{await engine.tool('wire_money')(amount)} {await engine.tool('confirm')()}"


@strategy("errand", tools=["wire_money"])
async def errand(task: Task) -> Result:
    said = [await wiring().retry(backoff_seconds=600)]
    await ponder.sleep(3600)
    await ponder.sleep(3600)
    said.append((await ponder.child("Check.", mode="plain")).status)
    said.append(await ponder.ask("Colour?", str))
    try:
        await ponder.ask("Anything else?", expires_in=86400)
    except StageFailed as failure:
        said.append(failure.code)
    return Result(answer=" ".join(said), confidence=None)


def test_a_trial_takes_a_job_through_every_wait_and_a_crash(trial):
    trial.model.script("wiring", "Lots.", "5")
    trial.crash("wiring.2", after_calls=1)
    job = trial.run("Go.", mode="errand", tools=[CALLERS])
    assert (job.waiting_for, RUNS) == ("approval", ["began"] * 3)
    with pytest.raises(PonderError, match="waits for approval, and has no answer"):
        trial.answer(job, "red")
    job = trial.tool_result(trial.approve(job, arguments={"amount": 4}), "confirmed")
    trial.advance(7100)
    assert trial.get(job).waiting_for == "time"
    trial.advance(200)
    trial.answer(job, "red")
    trial.advance(86400)
    assert trial.get(job).result.answer == "sent confirmed completed red question_expired"
    assert ([run for run in RUNS if run != "began"], len(trial.model.requests)) == ([4], 3)

    trial.model.script("wiring", "6")
    late = trial.run("Go.", mode="errand", tools=[CALLERS], deadline_seconds=60)
    trial.advance(61)
    assert trial.get(late).error.code == "deadline_exceeded"
