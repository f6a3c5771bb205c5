"""The examples in docs/examples/agents, on the real libraries and on worker processes."""

import json
import shutil
from decimal import Decimal
from functools import partial

import pytest

from harness import ROOT, eventually
from ponder import Client, Result, Task, stage, strategy
from ponder.testing import Hold, Text, ToolCalls

pytestmark = pytest.mark.soak

STAGES = {
    "pydantic-ai": "pydantic_agent",
    "agents-sdk": "sdk_agents",
    "langchain": "langchain_agent",
}
DEAR = {"prompt_tokens": 100, "completion_tokens": 2000}
"""Such a reply costs $0.0041."""


def clerk(request):
    """Goes by the conversation alone, as a model does."""
    offered = {tool["function"]["name"] for tool in request.body["tools"]}
    results = [each["content"] for each in request.body["messages"] if each["role"] == "tool"]
    if not results:
        return ToolCalls(("find_order", {"order_id": 7}), ("find_order", {"order_id": 8}))
    if "refund_order" not in offered:
        return ToolCalls(("transfer_to_refunds", {}))
    if "Refunded." not in results:
        return ToolCalls(("refund_order", {"order_id": 7, "amount_cents": 3400}))
    if "final_result" in offered:
        return ToolCalls(("final_result", {"reply": "It is paid.", "refunded": True}))
    return Text("It is paid.")


def dear(request):
    return Text(None, "tool_calls", DEAR, clerk(request).tool_calls)


def asked_by(site, job):
    return [
        json.dumps(r.body["messages"]) for r in site.model.requests if r.request_id == str(job.id)
    ]


def at_rest(client, jobs):
    return [client.wait(job.id, timeout=150) for job in jobs]


@pytest.mark.timeout(400)
def test_each_agent_outlives_its_worker_keeps_its_budget_and_pays_once(site, model):
    """A process takes long to import the libraries, so the three agents share each one."""
    shutil.copytree(ROOT / "docs/examples/agents", site.folder, dirs_exist_ok=True)
    site.config_file.write_text(site.config_file.read_text() + model.config())
    holds = {kind: Hold(clerk) for kind in STAGES.values()}
    for kind, hold in holds.items():
        model.script(kind, clerk, hold, *[clerk] * 4)
    [first] = site.spawn_workers(1).values()
    site.spawn_api()
    client = site.enter_context(Client(site.api_url, site.key()))
    jobs = [client.submit("Refund order 7.", mode=mode) for mode in STAGES]

    for hold in holds.values():
        hold.wait(150)
    first.kill()
    site.spawn_workers(1)
    for job in at_rest(client, jobs):
        [wait] = job.waits
        assert (wait.tool, wait.arguments) == (
            "refund_order",
            {"order_id": 7, "amount_cents": 3400},
        )
        assert not (site.folder / "refunds.log").exists()
    for job in jobs:
        client.approve(job.id, client.get(job.id).waits[0].id)
    for job in map(site.audit, (job.id for job in at_rest(client, jobs))):
        assert job.result.answer == "It is paid."
        calls, asked = site.calls(job.id), asked_by(site, job)
        assert [call.status for call in calls].count("unknown") == len(asked) - len(set(asked)) == 1
        assert [call.tool for call in calls if call.tool] == ["find_order"] * 2 + ["refund_order"]
        assert job.metrics.total_cost_usd == len(set(asked)) * Decimal("0.00014")
    assert (site.folder / "refunds.log").read_text() == "7 3400\n" * 3
    handed = [r.body for r in site.asked("sdk_agents") if "You pay refunds." in r.prompt]
    assert [tool["function"]["name"] for tool in handed[0]["tools"]] == ["refund_order"]

    model.reset()
    for kind in STAGES.values():
        model.script(kind, dear, *[clerk] * 4)
    terms = {"budget_usd": 0.0065, "on_budget": "wait"}
    jobs = at_rest(
        client, [client.submit("Refund order 7.", mode=mode, **terms) for mode in STAGES]
    )
    assert {(job.waiting_for, job.metrics.total_cost_usd) for job in jobs} == {
        ("budget", Decimal("0.0041"))
    }
    for job in jobs:
        client.resume(job.id, budget_usd=1)
        assert eventually(lambda job=job: client.get(job.id).waiting_for == "approval")
        assert len(asked := asked_by(site, job)) == len(set(asked))


async def streamed_pydantic_ai(engine, model_class):
    from pydantic_ai import Agent
    from pydantic_ai.models import openai
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(openai_client=engine.openai())
    model = getattr(openai, model_class)(engine.model, provider=provider)
    async with Agent(model, tools=tools_of(engine)).run_stream("Refund order 7.") as run:
        return await run.get_output()


async def streamed_agents_sdk(engine, use_responses):
    from agents import Agent, OpenAIProvider, RunConfig, Runner, function_tool

    provider = OpenAIProvider(openai_client=engine.openai(), use_responses=use_responses)
    config = RunConfig(model=engine.model, model_provider=provider, tracing_disabled=True)
    agent = Agent(name="clerk", tools=list(map(function_tool, tools_of(engine))))
    run = Runner.run_streamed(agent, "Refund order 7.", run_config=config)
    assert [event async for event in run.stream_events()]
    return run.final_output


async def streamed_langchain(engine, use_responses):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    client = engine.openai()
    clients = {"root_async_client": client, "async_client": client.chat.completions}
    model = ChatOpenAI(
        model=engine.model,
        api_key="unused",
        base_url=str(client.base_url),
        streaming=True,
        use_responses_api=use_responses,
        **clients,
    )
    state = await create_agent(model, tools_of(engine)).ainvoke({"messages": "Refund order 7."})
    return state["messages"][-1].text


def tools_of(engine):
    return [engine.tool("find_order"), engine.tool("refund_order")]


STREAMED = {
    "pydantic-ai chat": partial(streamed_pydantic_ai, model_class="OpenAIChatModel"),
    "pydantic-ai responses": partial(streamed_pydantic_ai, model_class="OpenAIResponsesModel"),
    "agents-sdk chat": partial(streamed_agents_sdk, use_responses=False),
    "agents-sdk responses": partial(streamed_agents_sdk, use_responses=True),
    "langchain chat": partial(streamed_langchain, use_responses=False),
    "langchain responses": partial(streamed_langchain, use_responses=True),
}


@stage("streaming")
async def streaming(engine, name: str) -> str:
    return await STREAMED[name](engine)


@strategy("streaming")
async def streaming_mode(task: Task) -> Result:
    return Result(answer=await streaming(task.query), confidence=None)


@pytest.mark.parametrize("name", STREAMED)
def test_each_library_streams_on_both_protocols_with_tools_that_have_only_a_schema(
    site, model, shop, name
):
    schema = """{ required = ["order_id"], properties = { order_id = { type = "integer" }, amount_cents = { type = "integer" }, "why-so" = { enum = ["broken"] } } }"""  # noqa: E501
    site.configure(
        shop.table("find_order", 'safety = "read"', schema)
        + shop.table("refund_order", "approval = true", schema)
    )
    shop.script("refund_order", "Refunded.")
    model.script("streaming", *[clerk] * 3)
    job = site.run(name, mode="streaming", tools=["find_order", "refund_order"])
    assert job.waiting_for == "approval", job.error
    job = site.finish(site.client().approve(job.id, job.waits[0].id).id)
    assert (job.result.answer, len(model.requests)) == ("It is paid.", 3)
    assert shop.ran("refund_order") == [{"order_id": 7, "amount_cents": 3400}]
    offered = model.requests[0].body["tools"][0]["function"]
    assert offered["description"] == "The find_order tool."
    assert offered["parameters"]["properties"]["order_id"]["type"] == "integer"
