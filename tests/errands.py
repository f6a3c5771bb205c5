"""For `modules` in ponder.toml: a workflow that uses every kind of wait, and an agent."""

import asyncio

import ponder


@ponder.stage("hopeless")
def hopeless(engine) -> str:
    raise ponder.GiveUp("hopeless", "It always fails.")


@ponder.stage("courier")
async def courier(engine, order: str) -> str:
    client, ship = engine.openai(), engine.tool("ship")

    async def leg(name):
        said = await client.responses.create(model=engine.model, input=f"Plan {order} {name}.")
        await ship(f"{order} {name}")
        return said.output_text

    return "".join(await asyncio.gather(*map(leg, "abc")))


async def forgiven():
    try:
        await ponder.parallel([hopeless().retry(times=1, backoff_seconds=0.1), ponder.sleep(0.5)])
    except ponder.StageFailed as failure:
        return failure.code


@ponder.strategy("errands", tools=["ship"])
async def errands(task: ponder.Task) -> ponder.Result:
    if task.query.startswith("child"):
        return ponder.Result(answer=await courier(task.query), confidence=None)
    child = ponder.child(f"child of {task.query}", mode="errands")
    code, own, ended = await ponder.parallel([forgiven(), courier(task.query), child])
    said = [code, own, ended.result.answer, await ponder.ask("All well?")]
    return ponder.Result(answer=" ".join(said), confidence=None)
