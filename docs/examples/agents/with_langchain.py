"""LangChain's agent, as the mode `langchain`."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

import ponder


@ponder.stage("langchain_agent")
def run_agent(engine: ponder.ReasoningEngine, query: str) -> str:
    client = engine.openai()
    # In an async stage, the keywords are `root_async_client` and `async_client`.
    clients = {"root_client": client, "client": client.chat.completions}
    model = ChatOpenAI(
        model=engine.model, api_key="unused", base_url=str(client.base_url), **clients
    )
    tools = [engine.tool("find_order"), engine.tool("refund_order")]
    agent = create_agent(model, tools, system_prompt="You handle refunds.")
    return agent.invoke({"messages": [("user", query)]})["messages"][-1].text


@ponder.strategy("langchain", tools=["find_order", "refund_order"])
async def support(task: ponder.Task) -> ponder.Result:
    return ponder.Result(answer=await run_agent(task.query), confidence=None)
