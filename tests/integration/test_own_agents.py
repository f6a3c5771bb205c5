"""Async stages, a stage's own messages, and the client and tools that it hands to an agent."""

import asyncio
import gc
import inspect
import json
import sys
from base64 import b64encode
from contextlib import suppress
from functools import partial

import openai
import pytest
from pydantic import BaseModel

import media
import ponder
from harness import ROOT
from ponder import PonderError, Result, Task, stage, strategy
from ponder.runtime.stage import coroutines
from ponder.runtime.stage.tools import uses
from ponder.testing import Failure, Hold, Text, ToolCalls

HELLO = [{"role": "user", "content": "Hello."}]
REFUND = {"type": "function", "function": {"name": "repay", "parameters": {}, "strict": True}}
BODY = []
"""The function that the stage is to be."""


class City(BaseModel):
    name: str


@stage("own")
def own(engine, task: Task) -> str:
    return str(BODY[0](engine))


@stage("own_async")
async def own_async(engine, task: Task) -> str:
    return str(await BODY[0](engine))


@strategy("own")
async def own_mode(task: Task) -> Result:
    chosen = own_async if inspect.iscoroutinefunction(BODY[0]) else own
    return Result(answer=await chosen(task), confidence=None)


@strategy("owning", tools=["payments"])
async def owning(task: Task) -> Result:
    return Result(answer=await own(task), confidence=None)


@pytest.fixture
def run(site):
    def running(body, *replies, mode="own", **fields):
        BODY[:] = [body]
        site.model.script("own_async" if inspect.iscoroutinefunction(body) else "own", *replies)
        return site.run(mode=mode, **fields)

    return running


def entry(site, name):
    return f'\n[models.{name}]\nmodel = "openai/{name}"\napi_base = "{site.model.url}"\n'


def test_call_llm_sends_exactly_the_messages_to_the_model_that_it_names(site, model, run):
    site.configure(entry(site, "small"))
    said = [*HELLO, {"role": "assistant", "content": "Hi."}, {"role": "user", "content": "Bye."}]

    async def body(engine):
        return [
            await engine.call_llm(messages=said, system="Be brief.", model="small"),
            await engine.call_llm(messages=HELLO, reply=City),
            await engine.call_llm("Go on.", system="Be kind."),
        ]

    options = {"top_p": 0.5, "reasoning_effort": "low"}
    job = run(body, "Bye.", {"name": "Ghent"}, "On.", options=options)
    assert job.result.answer == "['Bye.', City(name='Ghent'), 'On.']"
    exact, typed, usual = (request.body for request in model.requests)
    assert exact["messages"] == [{"role": "system", "content": "Be brief."}, *said]
    assert (exact["model"], exact["top_p"], exact["reasoning_effort"]) == ("small", 0.5, "low")
    assert typed["messages"][0]["content"].startswith("Hello.\n\nReply with one JSON object")
    assert usual["messages"][0] == {"role": "system", "content": "Be kind."}

    site.tenant(models=["scripted"])
    assert run(body).error.code == "model_forbidden"
    assert run(lambda e: e.call_llm("Hi.", model="openai/other")).error.code == "unknown_model"


def test_concurrent_calls_are_in_flight_together_and_a_rerun_pays_for_none(site, model, shop):
    site.configure(shop.table("repay", "approval = true"))
    model.script("own_async", *(holds := [Hold(str(number)) for number in range(3)]))

    async def body(engine):
        client = engine.openai()
        asks = [client.chat.completions.create(model=engine.model, messages=HELLO) for _ in holds]
        replies = await asyncio.gather(*asks)
        paid = await asyncio.gather(*(engine.tool("repay")(order=order) for order in "12"))
        return sorted(reply.choices[0].message.content for reply in replies), paid

    BODY[:] = [body]
    site.start_worker()
    job_id, client = site.submit(mode="own", tools=["repay"]), site.client()
    for hold in holds:
        hold.wait()
    for hold in holds:
        hold.release()
    while (job := site.finish(job_id)).waits:
        wait = job.waits[0]
        (client.approve if wait.arguments == {"order": "1"} else client.reject)(job_id, wait.id)
    refused = "Error: A person rejected this."
    assert job.result.answer == str((["0", "1", "2"], [{"done": "repay"}, refused]))
    assert (len(model.requests), shop.ran("repay")) == (3, [{"order": "1"}])


@pytest.mark.parametrize("safety", ["effect", "idempotent"])
def test_a_rerun_may_reach_its_effects_in_another_order_and_may_not_change_one(
    site, shop, run, monkeypatch, safety
):
    monkeypatch.setattr(uses, "_CATCH_UP_SECONDS", 0.1)
    site.configure(shop.table("repay", f'safety = "{safety}"') + shop.table("mail"))
    runs = iter([["repay 1"], ["mail 1", "repay 1"], ["repay 2"]])

    async def body(engine):
        for use in next(runs):
            await engine.call_tool(*use.split())
        raise ValueError("It broke.")

    job = run(body, tools=["repay", "mail"])
    codes = [site.finish(site.client().resume(job.id).id).error.code for _ in range(2)]
    assert codes == ["stage_error", "stage_changed"]
    assert [each.tool for each in shop.runs] == ["repay", "mail"]


def swallowing(engine):
    for _ in range(5):
        with suppress(BaseException):
            engine.openai().chat.completions.create(model="scripted", messages=HELLO)
            return engine.tool("repay")("7")
    return "Gave up."


async def swallowing_for_ever(engine):
    while True:
        BODY.append("a try")
        with suppress(BaseException):
            await engine.openai().responses.create(model="scripted", input="Hello.")
            return await engine.tool("repay")("7")


@pytest.mark.parametrize("body", [swallowing, swallowing_for_ever])
def test_a_wait_holds_though_the_stage_catches_everything(site, model, shop, run, body):
    site.configure(shop.table("repay", "approval = true"))
    job = run(body, "Hi.", tools=["repay"], budget_usd=0, on_budget="wait")
    assert (job.waiting_for, model.requests) == ("budget", [])
    job = site.finish(site.client().resume(job.id, budget_usd=1).id)
    job = site.finish(site.client().approve(job.id, job.waits[0].id).id)
    assert (job.result.answer, len(model.requests), len(shop.runs)) == ("{'done': 'repay'}", 1, 1)
    gc.collect()
    assert BODY.count("a try") < 10, "an abandoned run is still going round"


def test_no_retry_of_the_clients_pays_twice(site, model, run):
    held = Hold("Late.")

    async def body(engine):
        client = engine.openai().with_options(max_retries=5)
        first = asyncio.ensure_future(client.responses.create(model="scripted", input="Slow."))
        await asyncio.to_thread(held.wait)
        first.cancel()
        await asyncio.wait([first])
        held.release()
        assert (
            await client.responses.create(model="scripted", input="Slow.")
        ).output_text == "Late."
        await client.chat.completions.create(model="scripted", messages=HELLO)

    job = run(body, held, Failure(400, "No such thing."))
    assert (job.error.code, len(model.requests)) == ("request_rejected", 2)


def test_both_protocols_carry_tools_schemas_and_images_streamed_or_not(site, model, run):
    image = f"data:image/png;base64,{b64encode(media.image()).decode()}"

    def body(engine):
        client, seen = engine.openai(), {"type": "input_image", "image_url": image}
        asked = [{"role": "user", "content": [{"type": "input_text", "text": "Look."}, seen]}]
        tools = [{"type": "function", **REFUND["function"], "cache_control": {"type": "ephemeral"}}]
        with client.responses.stream(model="scripted", input=asked, tools=tools) as stream:
            first = stream.get_final_response()
        told = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "OK"}
        second = client.responses.parse(
            model="scripted", input=[told], previous_response_id=first.id, text_format=City
        )
        chat = {"model": "scripted", "messages": HELLO, "max_tokens": 5, "stop": ["."]}
        with client.chat.completions.stream(
            **chat, tools=[REFUND], tool_choice="required"
        ) as stream:
            [call] = stream.get_final_completion().choices[0].message.tool_calls
        cut = client.chat.completions.create(**chat)
        return (
            second.output_parsed,
            call.function.arguments,
            cut.choices[0].finish_reason,
            cut.usage.total_tokens,
        )

    calls = ToolCalls(("repay", {"order": "7"}))
    job = run(body, calls, {"name": "Ghent"}, calls, Text("Once upon", "length"))
    assert job.result.answer == str((City(name="Ghent"), '{"order": "7"}', "length", 120))
    first, second, third, _ = (request.body for request in model.requests)
    assert (first["tools"], "temperature" in first) == ([REFUND], False)
    assert second["messages"][0]["content"][1]["image_url"]["url"] == image
    assert second["messages"][2] == {"role": "tool", "content": "OK", "tool_call_id": "scripted0"}
    assert second["response_format"]["json_schema"]["name"] == "City"
    assert (third["tool_choice"], third["stop"], third["max_tokens"]) == ("required", ["."], 5)
    turns = [(s.type, s.content) for s in site.steps(job.id) if not s.correlation_id][:2]
    assert turns == [("thinking", "Chose repay."), ("synthesis", json.dumps({"name": "Ghent"}))]
    assert {call.cost_usd > 0 for call in site.calls(job.id)} == {True}


def test_an_agent_is_shown_the_jobs_images_and_those_that_its_tools_return(site, model, shop, run):
    site.configure(shop.table("repay"))
    shop.script("repay", media.image_part(returned := media.image("blue")))

    def body(engine):
        said = [each.model_dump(mode="json") for each in engine._task.messages]
        create = partial(engine.openai().chat.completions.create, model="scripted", tools=[REFUND])
        turn = create(messages=said).choices[0].message
        told = {"role": "tool", "tool_call_id": turn.tool_calls[0].id}
        create(messages=[*said, turn, told | {"content": engine.tool("repay")("7")}])

    asked = [{"role": "user", "content": [media.image_part(attached := media.image())]}]
    run(body, ToolCalls(("repay", {})), "Seen.", query=None, messages=asked, tools=["repay"])
    assert media.files_in(model.requests[1]) == [attached, returned]

    def mentioning(engine):
        said = f"What is {engine._task.attachments[0].mention}?"
        engine.openai().responses.create(model="scripted", input=said)

    run(mentioning, "Red.", query=None, messages=asked)
    assert media.files_in(model.requests[2]) == [attached]


async def forgetful(engine):
    engine.call_llm("Hello.")


async def sleepy(engine):
    await ponder.sleep(1)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (forgetful, "did not await that"),
        (sleepy, "which only a strategy can await"),
        (lambda engine: bool(ponder.ask("Sure?", bool)), "no answer until a strategy awaits it"),
        (lambda engine: engine.tool(print), "takes the name of a tool"),
    ],
)
def test_a_slip_is_named(run, body, said):
    assert said in run(body).error.message


def test_the_client_refuses_what_it_cannot_bound(model, run):
    def body(engine):
        client, codes = engine.openai(), []
        chat = {"model": "scripted", "messages": HELLO}
        for send in [
            lambda: client.chat.completions.create(**chat, n=3),
            lambda: client.chat.completions.create(**chat, extra_body={"api_base": "elsewhere"}),
            lambda: client.chat.completions.create(**chat | {"model": "gpt-4o"}),
            lambda: client.responses.create(
                model="scripted", input="Hi", tools=[{"type": "web_search"}]
            ),
            lambda: client.responses.create(
                model="scripted", input="Hi", previous_response_id="resp_1"
            ),
            lambda: client.embeddings.create(model="scripted", input="Hi"),
        ]:
            with pytest.raises(openai.APIStatusError) as raised:
                send()
            codes.append(raised.value.code)
        return " ".join(codes)

    refused = ["unsupported_parameter"] * 2 + ["unknown_model", *["invalid_request"] * 2]
    assert run(body).result.answer.split() == [*refused, "unknown_route"]
    assert model.requests == []


def test_an_async_stage_that_exits_or_spins_harms_no_other(run, monkeypatch):
    monkeypatch.setattr(coroutines, "MAX_BLOCKED_SECONDS", 0)

    async def spinning(engine):
        while True:
            pass

    async def leave():
        sys.exit(1)

    async def exiting(engine):
        await asyncio.create_task(leave())

    async def sound(engine):
        return len(await engine.get_steps())

    assert "held up the worker's event loop" in run(spinning).error.message
    monkeypatch.setattr(coroutines, "MAX_BLOCKED_SECONDS", 60)
    assert "SystemExit" in run(exiting).error.message
    assert run(sound).result.answer == "0"


def test_a_cancellation_aborts_every_call_of_an_async_stage(site, model):
    async def body(engine):
        await asyncio.gather(engine.call_llm("One."), engine.call_llm("Two."))

    BODY[:] = [body]
    model.script("own_async", *(holds := [Hold(), Hold()]))
    worker, job_id = site.start_worker(concurrency=1), site.submit(mode="own")
    [hold.wait() for hold in holds]
    site.client().cancel(job_id)
    assert site.run(mode="plain").status == "completed"  # on the only slot
    assert ([call.status for call in site.calls(job_id)], worker.alive) == (["aborted"] * 2, True)


def test_a_tool_keeps_its_schema_as_a_function(site, shop, run):
    parameters = """{ type = "object", required = ["from"], "$defs" = { Tag = { enum = ["a"] } }, properties = { tag = { "$ref" = "#/$defs/Tag" }, from = { type = "string" } } }"""  # noqa: E501
    site.configure(shop.table("find", parameters=parameters))

    def body(engine):
        find = engine.tool("find")
        find(from_="Ghent", tag=None)
        return find.__name__, find.__doc__, list(inspect.signature(find).parameters)

    assert run(body, tools=["find"]).result.answer == "('find', 'The find tool.', ['from_', 'tag'])"
    assert shop.ran("find") == [{"from": "Ghent"}]
    assert "Name it in the strategy's or the job's tools" in run(body).error.message


def test_a_strategys_own_tool_cannot_be_reached_or_shadowed(site, shop, run):
    site.configure(shop.table("payments") + shop.table("lookup") + shop.table("wipe"))
    site.tenant(modes=["owning", "react"], tools=["lookup"])
    job = run(lambda engine: engine.tool("payments")("7"), mode="owning")
    assert (job.status, len(shop.runs)) == ("completed", 1)

    client = site.client()
    assert ([tool.name for tool in client.tools().data], client.modes()) == (
        ["lookup"],
        ["owning", "react"],
    )
    for fields, code in [
        ({"mode": "react", "tools": ["payments"]}, "tool_forbidden"),
        ({"mode": "owning", "tools": [{"name": "payments"}]}, "tool_forbidden"),
        ({"mode": "owning", "tools": [{"name": "Payments"}]}, "tool_forbidden"),
        ({"mode": "react", "tools": ["wipe"]}, "tool_forbidden"),
        ({"mode": "plain"}, "mode_forbidden"),
    ]:
        with pytest.raises(PonderError) as raised:
            client.submit("Pay.", **fields)
        assert raised.value.code == code
    with pytest.raises(PonderError, match="this tenant may use only"):
        client.fork(job.id, mode="vote")


def test_no_callers_tool_takes_the_short_name_of_an_owned_servers_tool(site, run):
    command = json.dumps([sys.executable, str(ROOT / "tests/mcp_server.py")])
    site.configure(f"[tools.payments]\nmcp_command = {command}\n")
    callers = [{"name": "add"}, {"name": "payments_add"}]
    job = run(lambda engine: engine.tool("add")(1, 2), mode="owning", tools=callers)
    assert job.result.answer == "3"
    assert "The mode has payments.add" in site.notices(job.id)["tool_forbidden"]
