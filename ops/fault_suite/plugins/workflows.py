"""A team's own strategies: children, a timer, and an agent. Each deploy adds a version of one."""

import json
import os
from functools import partial
from typing import Any

import ponder
from ponder import AsyncReasoningEngine, Result, Task


@ponder.strategy("family")
async def family(task: Task) -> Result:
    children = [ponder.child(f"{task.query} As {mode}.", mode=mode) for mode in ("plain", "quick")]
    ended = await ponder.parallel(children)
    return Result(answer=" ".join(child.status for child in ended), confidence=None)


@ponder.stage("remark")
async def remark(engine: AsyncReasoningEngine, number: int) -> str:
    return await engine.call_llm(f"Make remark {number}.")


async def _timer(version: int, task: Task) -> Result:
    """Each version awaits other stages, so a job that met another's code would stop."""
    said = await ponder.parallel(remark(number) for number in range(version))
    await ponder.sleep(1)
    return Result(answer=await remark(len(said)), confidence=None)


def _declare_timer(version: int) -> None:
    @ponder.strategy("timer", version=version)
    async def timer(task: Task) -> Result:
        return await _timer(version, task)


for _version in range(1, int(os.environ.get("DEPLOY", "1")) + 1):
    _declare_timer(_version)


@ponder.stage("agent")
async def agent(engine: AsyncReasoningEngine, query: str) -> str:
    """The loop that any agent framework has, on the OpenAI client."""
    tools = [
        {"type": "function", "function": {"name": tool.name, "parameters": tool.parameters}}
        for tool in await engine.get_available_tools()
    ]
    messages: list[Any] = [{"role": "user", "content": query}]
    create: Any = partial(engine.openai().chat.completions.create, model=engine.model)
    while True:
        said = (await create(messages=messages, tools=tools)).choices[0].message
        if not said.tool_calls:
            return str(said.content)
        messages.append(said.model_dump(exclude_none=True))
        for call in said.tool_calls:
            try:
                result = await engine.tool(call.function.name)(
                    **json.loads(call.function.arguments)
                )
            except ponder.PonderError as error:
                result = error.message
            messages.append({"role": "tool", "tool_call_id": call.id, "content": str(result)})


@ponder.strategy("agent")
async def brought(task: Task) -> Result:
    return Result(answer=await agent(task.query), confidence=None)
