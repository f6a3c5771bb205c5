"""A Pydantic AI agent with a typed output, as the mode `pydantic-ai`."""

from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import ponder


class Resolution(BaseModel):
    reply: str
    refunded: bool


@ponder.stage("pydantic_agent")
async def run_agent(engine: ponder.AsyncReasoningEngine, query: str) -> Resolution:
    model = OpenAIChatModel(engine.model, provider=OpenAIProvider(openai_client=engine.openai()))
    tools = [engine.tool("find_order"), engine.tool("refund_order")]
    agent = Agent(model, instructions="You handle refunds.", tools=tools, output_type=Resolution)
    return (await agent.run(query)).output


@ponder.strategy("pydantic-ai", tools=["find_order", "refund_order"])
async def support(task: ponder.Task) -> ponder.Result:
    resolution = await run_agent(task.query)
    return ponder.Result(answer=resolution.reply, confidence=None, refunded=resolution.refunded)
