"""For `modules` in ponder.toml: a mode that asks two questions, after a sleep and a child."""

import ponder


@ponder.strategy("asking", uses_tools=False)
async def asking(task: ponder.Task) -> ponder.Result:
    await ponder.sleep(0.1)
    child = await ponder.child("Check.", mode="plain")
    name = await ponder.ask("Which <b>name</b>?")
    coats = await ponder.ask("How many coats?", int)
    return ponder.Result(answer=f"{child.status} {name!r} {coats!r}", confidence=None)
