"""Agent libraries, with their defaults, on both of OpenAI's protocols, streamed and not."""

import asyncio
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from importlib import import_module

import openai
import pytest
from pydantic import BaseModel

from harness import Site
from ponder.testing import ToolCalls

pytestmark = pytest.mark.soak

ASK = "Where is order 7?"
ANSWER = "It left on Monday. END It arrives on Friday."
FIND = ToolCalls(("find", {"order": "7"}))
TOKENS_A_CALL = 120
MODES = ["quick", "deliberate", "react", "program", "vote", "tot", "reflexion", "multi-agent"]
QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
}


class Span(BaseModel):
    days: int


class Eta(BaseModel):
    """When an order arrives."""

    after: Span


class Lost(BaseModel):
    since: Span


ETA = Eta(after=Span(days=4))


def find(order: str) -> str:
    """Look an order up."""
    return f"Order {order} has shipped."


@dataclass
class Way:
    """A protocol, and whether its replies are streamed."""

    site: Site
    key: str
    responses: bool
    streamed: bool
    since: datetime

    @property
    def address(self):
        return {"base_url": f"{self.site.api_url}/v1", "api_key": self.key}

    def jobs(self):
        query = "SELECT * FROM ponder.jobs WHERE created_at > %s ORDER BY created_at"
        return self.site.sql(query, self.since)

    def statuses(self):
        return [job.status for job in self.jobs()]

    def tokens(self):
        return TOKENS_A_CALL * len(self.site.model.requests)


@pytest.fixture(scope="module")
def shared(servers, tmp_path_factory):
    with ExitStack() as stack:
        monkeypatch = stack.enter_context(pytest.MonkeyPatch.context())
        for name, value in QUIET.items():
            monkeypatch.setenv(name, value)
        site = stack.enter_context(Site(*servers, tmp_path_factory.mktemp("site"), monkeypatch))
        site.start_worker()
        yield site, site.key()


@pytest.fixture(params=["chat", "chat streamed", "responses", "responses streamed"])
def way(shared, request):
    site, key = shared
    site.model.reset()
    [(now,)] = site.sql("SELECT clock_timestamp()")
    return Way(site, key, "responses" in request.param, "streamed" in request.param, now)


@pytest.fixture
def model(way):
    return way.site.model


# The libraries take seconds to import, so a run that leaves these tests out does not.


def pydantic_ai_run(way, mode, *prompts, **terms):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async def converse():
        async with openai.AsyncOpenAI(**way.address) as client:
            kind = OpenAIResponsesModel if way.responses else OpenAIChatModel
            agent = Agent(
                kind(f"ponder/{mode}", provider=OpenAIProvider(openai_client=client)), **terms
            )
            history, tokens = [], 0
            for prompt in prompts:
                if way.streamed:
                    async with agent.run_stream(prompt, message_history=history) as run:
                        output = await run.get_output()
                else:
                    output = (run := await agent.run(prompt, message_history=history)).output
                history, tokens = run.all_messages(), tokens + run.usage.total_tokens
            return output, tokens

    return asyncio.run(converse())


def test_pydantic_ai_uses_a_tool_and_then_goes_on_with_the_conversation(way, model):
    model.script("react", FIND, ANSWER, "You are welcome.")
    terms = {"tools": [find], "instructions": "Be brief."}
    assert pydantic_ai_run(way, "plain", ASK, "Thanks.", **terms) == ("You are welcome.", 360)
    assert all(said in model.requests[-1].prompt for said in ("has shipped", ANSWER, "Be brief."))
    assert way.statuses() == ["completed"] * 2


def test_pydantic_ai_gets_its_output_type_after_a_tool_and_again(way, model):
    model.script("react", FIND, ANSWER, ANSWER)
    model.script("output", {"after": {"days": 9}}, ETA.model_dump())
    done = pydantic_ai_run(way, "react", ASK, "Sure?", tools=[find], output_type=Eta)
    assert (done, way.statuses()) == ((ETA, way.tokens()), ["completed"] * 2)


@pytest.mark.parametrize("way", ["chat streamed", "responses"], indirect=True)
def test_pydantic_ai_gets_one_of_several_output_types(way, model):
    call = {"name": "final_result_Lost", "arguments": {"since": {"days": 2}}}
    model.script("output", {"call": call})
    output, _ = pydantic_ai_run(way, "plain", ASK, output_type=[Eta, Lost])
    assert (output, way.statuses()) == (Lost(since=Span(days=2)), ["completed"])


@pytest.mark.parametrize("way", ["chat streamed", "responses"], indirect=True)
def test_pydantic_ai_gets_native_output_with_its_settings(way, model):
    from pydantic_ai import NativeOutput

    model.script("output", ETA.model_dump())
    settings = {"top_p": 0.5, "openai_reasoning_effort": "low", "max_tokens": 500}
    output, _ = pydantic_ai_run(
        way, "plain", ASK, output_type=NativeOutput(Eta), model_settings=settings
    )
    assert (output, way.jobs()[0].options["reasoning_effort"]) == (ETA, "low")


def langchain_model(way, mode, **terms):
    from langchain_openai import ChatOpenAI

    protocol = {"use_responses_api": way.responses, "streaming": way.streamed}
    return ChatOpenAI(model=f"ponder/{mode}", **way.address, **protocol, **terms)


@pytest.mark.parametrize("method", ["function_calling", "json_schema"])
def test_langchain_gets_structured_output(way, model, method):
    model.script("output", ETA.model_dump())
    assert (
        langchain_model(way, "plain").with_structured_output(Eta, method=method).invoke(ASK) == ETA
    )
    assert way.statuses() == ["completed"]


@pytest.mark.parametrize("way", ["chat"], indirect=True)
@pytest.mark.parametrize("mode", MODES)
def test_a_forced_call_is_made_in_every_other_mode(way, model, mode):
    model.script("output", ETA.model_dump())
    shaped = langchain_model(way, mode).with_structured_output(Eta, method="function_calling")
    assert (shaped.invoke(ASK), way.statuses()) == (ETA, ["completed"])
    assert "When an order arrives." in model.requests[0].prompt


def test_a_langchain_agent_uses_a_tool_and_then_goes_on_with_the_conversation(way, model):
    from langchain.agents import create_agent

    model.script("react", FIND, ANSWER, "You are welcome.")
    agent = create_agent(langchain_model(way, "plain"), [find], system_prompt="Be brief.")
    said = agent.invoke({"messages": [ASK]})["messages"]
    said = agent.invoke({"messages": [*said, "Thanks."]})["messages"]
    assert (said[-1].text, way.statuses()) == ("You are welcome.", ["completed"] * 2)
    assert all(each in model.requests[-1].prompt for each in ("has shipped", ANSWER))


def test_a_langchain_agent_gets_its_response_format_after_a_tool(way, model):
    from langchain.agents import create_agent

    model.script("react", FIND, ANSWER)
    model.script("output", {"call": {"name": "Eta", "arguments": ETA.model_dump()}})
    agent = create_agent(langchain_model(way, "react"), [find], response_format=Eta)
    assert agent.invoke({"messages": [ASK]})["structured_response"] == ETA
    assert way.statuses() == ["completed"]


def test_langchain_sends_its_settings(way, model):
    model.script("plain", ANSWER)
    stop = None if way.responses else [" END"]  # That protocol has none.
    chat = langchain_model(way, "plain", top_p=0.5, reasoning_effort="high")
    assert chat.invoke(ASK, stop=stop).text == (ANSWER if way.responses else "It left on Monday.")
    [job] = way.jobs()
    assert (job.options["top_p"], job.options["reasoning_effort"]) == (0.5, "high")


@pytest.fixture
def agents(shared):
    agents = import_module("agents")
    agents.set_trace_processors([])
    agents.set_tracing_disabled(True)
    return agents


def agents_run(agents, way, agent, *prompts, **terms):
    async def converse():
        async with openai.AsyncOpenAI(**way.address) as client:
            provider = agents.OpenAIProvider(openai_client=client, use_responses=way.responses)
            config = agents.RunConfig(model_provider=provider, tracing_disabled=True)
            history, tokens, speaker = [], 0, agent
            for prompt in prompts:
                given = [*history, {"role": "user", "content": prompt}]
                if way.streamed:
                    run = agents.Runner.run_streamed(speaker, given, run_config=config, **terms)
                    assert [event async for event in run.stream_events()]
                else:
                    run = await agents.Runner.run(speaker, given, run_config=config, **terms)
                history, speaker = run.to_input_list(), run.last_agent
                tokens += run.context_wrapper.usage.total_tokens
            return run.final_output, tokens

    return asyncio.run(converse())


def test_an_agent_uses_a_tool_gives_its_output_type_and_goes_on(way, model, agents):
    model.script("react", FIND, ANSWER, ANSWER)
    model.script("output", {"after": {"days": 9}}, ETA.model_dump())
    tools = [agents.function_tool(find)]
    agent = agents.Agent("Clerk", model="ponder/plain", tools=tools, output_type=Eta)
    assert agents_run(agents, way, agent, ASK, "Sure?") == (ETA, way.tokens())
    assert way.statuses() == ["completed"] * 2


def test_an_agent_that_must_use_its_tool_answers_from_the_result(way, model, agents):
    model.script("output", {"order": "7"})
    model.script("react", ANSWER)
    agent = agents.Agent("Clerk", model="ponder/plain", tools=[agents.function_tool(find)])
    agent.model_settings = agents.ModelSettings(tool_choice="required")
    assert agents_run(agents, way, agent, ASK) == (ANSWER, 360)
    assert "Order 7 has shipped." in model.requests[-1].prompt
    assert way.statuses() == ["completed"] * 2


@pytest.mark.parametrize(
    ("way", "by_id"),
    [("chat", False), ("responses streamed", False), ("responses", True)],
    indirect=["way"],
)
def test_agents_hand_a_user_on_and_back_and_on_again(way, model, agents, by_id):
    on, back = (ToolCalls((f"transfer_to_{name}", {})) for name in ("clerk", "triage"))
    model.script("react", on, FIND, back, on, ANSWER)
    triage = agents.Agent("triage", instructions="Pass it on.", model="ponder/react")
    clerk = agents.Agent("clerk", instructions="Track orders.", model="ponder/plain")
    triage.handoffs, clerk.handoffs, clerk.tools = [clerk], [triage], [agents.function_tool(find)]
    assert agents_run(agents, way, triage, ASK, auto_previous_response_id=by_id) == (ANSWER, 600)

    told = [("Pass it on." in r.prompt, "Track orders." in r.prompt) for r in model.requests]
    assert told == [(triages, not triages) for triages in (True, False, False, True, False)]
    assert all(said in model.requests[-1].prompt for said in (ASK, "Order 7 has shipped."))
    assert way.statuses() == [*["cancelled"] * 3, "completed"]


def test_an_agent_with_no_tools_takes_over_from_one_that_had_some(way, model, agents):
    model.script("react", ToolCalls(("transfer_to_poet", {})))
    model.script("plain", ANSWER)
    poet = agents.Agent("poet", instructions="Rhyme.", model="ponder/plain")
    triage = agents.Agent("triage", model="ponder/plain", handoffs=[poet])
    assert agents_run(agents, way, triage, ASK) == (ANSWER, 240)
    assert "Rhyme." in model.requests[-1].prompt


def test_the_sdk_parses_a_forced_call(way, model):
    model.script("output", ETA.model_dump())
    terms = {"model": "ponder/plain", "tools": [openai.pydantic_function_tool(Eta)]}
    with openai.OpenAI(**way.address) as sdk:
        if way.responses:
            routes, finish = sdk.responses, "get_final_response"
            terms |= {"input": ASK, "tool_choice": {"type": "function", "name": "Eta"}}
        else:
            routes, finish = sdk.chat.completions, "get_final_completion"
            terms["messages"] = [{"role": "user", "content": ASK}]
            terms["tool_choice"] = {"type": "function", "function": {"name": "Eta"}}
        if way.streamed:
            with routes.stream(**terms) as stream:
                reply = getattr(stream, finish)()
        else:
            reply = routes.parse(**terms)
    [call] = reply.output if way.responses else reply.choices[0].message.tool_calls
    assert getattr(call, "function", call).parsed_arguments == ETA
