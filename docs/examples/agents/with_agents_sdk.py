"""Two agents of the OpenAI Agents SDK with a handoff between them, as the mode `agents-sdk`."""

from agents import Agent, OpenAIProvider, RunConfig, Runner, function_tool

import ponder


@ponder.stage("sdk_agents")
async def run_agents(engine: ponder.AsyncReasoningEngine, query: str) -> str:
    find, refund = (function_tool(engine.tool(name)) for name in ("find_order", "refund_order"))
    refunds = Agent(name="refunds", instructions="You pay refunds.", tools=[refund])
    triage = Agent(name="triage", instructions="Find the order.", tools=[find], handoffs=[refunds])
    # The SDK would otherwise upload a trace of each run to OpenAI.
    provider = OpenAIProvider(openai_client=engine.openai())
    config = RunConfig(model=engine.model, model_provider=provider, tracing_disabled=True)
    return (await Runner.run(triage, query, run_config=config)).final_output


@ponder.strategy("agents-sdk", tools=["find_order", "refund_order"])
async def support(task: ponder.Task) -> ponder.Result:
    return ponder.Result(answer=await run_agents(task.query), confidence=None)
