"""Whole jobs against mocks that keep each provider's rules."""

import json

import pytest

from harness import ponder, ponder_json
from ponder import ReasoningEngine, Result, Task, stage, strategy
from strict import claude, gemini, openai
from strict.provider import ANSWER, SIGNATURE, THINKING
from wire import Answer, Wire

BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 8000}}
SONNET = "anthropic/claude-sonnet-4-5"
ON_BEDROCK = "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0"
PRICES = {"input_usd_per_mtok": 1, "output_usd_per_mtok": 2}

ENTRIES = {
    "claude": (claude.Anthropic, SONNET, {"parameters": {"temperature": 1.5}}),
    "claude-budget": (claude.Anthropic, SONNET, {"parameters": BUDGET}),
    "claude-effort": (claude.Anthropic, SONNET, {"parameters": {"reasoning_effort": "high"}}),
    "claude-tight": (claude.Anthropic, SONNET, {"parameters": BUDGET, "max_tokens": 3000}),
    "claude-tight-effort": (
        *(claude.Anthropic, SONNET),
        {"parameters": {"reasoning_effort": "high", "max_completion_tokens": 2000}},
    ),
    "claude-adaptive": (
        *(claude.Anthropic, "anthropic/claude-opus-4-6"),
        {"parameters": {"reasoning_effort": "low"}},
    ),
    "bedrock": (claude.Bedrock, ON_BEDROCK, {"parameters": BUDGET}),
    "gemini": (gemini.Gemini, "gemini/gemini-3-flash-preview", {}),
    "vertex": (gemini.Gemini, "vertex_ai/gemini-3-flash-preview", {}),
    "openai": (openai.ReasoningChat, "openai/gpt-5", {}),
    "responses": (openai.Responses, "openai/responses/gpt-5", {}),
    "azure": (openai.ReasoningChat, "azure/my-name", {"base_model": "azure/gpt-5"}),
    "azure-series": (openai.ReasoningChat, "azure/gpt5_series/my-name", PRICES),
    "deepseek": (openai.DeepSeek, "deepseek/deepseek-reasoner", {}),
    "openrouter": (openai.OpenRouter, "openrouter/google/gemini-3-pro-preview", PRICES),
    "groq": (openai.Chat, "groq/openai/gpt-oss-120b", {}),
    "mistral": (openai.Mistral, "mistral/mistral-large-latest", {}),
    "ollama": (openai.Ollama, "ollama_chat/qwen3", PRICES),
}
SHOW_THINKING = {"bedrock", "gemini", "vertex", "responses", "deepseek"}
SHOW_THINKING |= {name for name in ENTRIES if name.startswith("claude-")}


@pytest.fixture
def provider(request, site, wire, shop, monkeypatch):
    mock, route, fields = ENTRIES[request.param]
    wire.answer = mock(tool_turns=2)
    site.configure(wire.table(route, **fields) + shop.table("look", 'safety = "read"'))
    with Wire(openai.Ollama()) as decoy:
        monkeypatch.setenv("OLLAMA_API_BASE", decoy.url)
        yield request.param
        assert decoy.sent == []
    assert wire.answer.refusals == []


@stage("looking")
def looking(engine: ReasoningEngine) -> str:
    """It knows only OpenAI's messages. Each approval has it run again from its record."""
    client, look = engine.openai(), engine.tool("look")
    messages = [{"role": "system", "content": "Look."}, {"role": "user", "content": "Order 7?"}]
    function = {"name": "look", "parameters": engine.get_available_tools()[0].parameters}
    asked = {"model": engine.model, "tools": [{"type": "function", "function": function}]}
    while (
        said := client.chat.completions.create(messages=messages, **asked).choices[0].message
    ).tool_calls:
        messages.append(said.model_dump(include={"role", "content", "tool_calls"}))
        for call in said.tool_calls:
            seen = json.dumps(look(**json.loads(call.function.arguments)))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": seen})
    return said.content


@strategy("looking")
async def looking_mode(task: Task) -> Result:
    return Result(answer=await looking(), confidence=None)


@pytest.mark.soak
@pytest.mark.parametrize("provider", ENTRIES, indirect=True)
def test_an_agents_client_keeps_the_rules_across_its_runs(site, provider):
    site.config_file.write_text(site.config_file.read_text() + "approval = true\n")
    job = site.run(model="main", mode="looking", tools=["look"], budget_usd=5)
    while job.waits:
        job = site.finish(site.client().approve(job.id, job.waits[0].id).id)
    assert (job.error, job.metrics.llm_calls, job.metrics.tool_calls) == (None, 3, 2)
    assert ANSWER in job.result.answer
    assert all(0 < c.cost_usd <= c.reserved_usd for c in site.calls(job.id) if c.kind == "llm")
    assert SIGNATURE not in site.client().evidence(job.id).model_dump_json()


@pytest.mark.parametrize("provider", ENTRIES, indirect=True)
def test_jobs_keep_the_rules_and_nobody_is_shown_a_signature(site, provider):
    thought = site.run(model="main", mode="deliberate", budget_usd=5)
    acted = site.run(model="main", mode="react", tools=["look"], budget_usd=5)

    cheap = site.run(mode="cascade", options={"panel": ["main"]}, budget_usd=5)

    for job in (thought, acted, cheap):
        assert (job.status, job.error) == ("completed", None)
        assert job.result.answer == ANSWER
        calls = [call for call in site.calls(job.id) if call.kind == "llm"]
        assert [call.error_code for call in calls] == [None] * len(calls)
        assert all(0 < call.cost_usd <= call.reserved_usd for call in calls)
        own = [step for step in site.steps(job.id) if step.is_model_thinking]
        assert len(own) == len(calls) * (provider in SHOW_THINKING)
        assert all(step.content.startswith(THINKING) for step in own)
        shown = [site.client().evidence(job.id), *site.events(job.id)]
        assert SIGNATURE not in "".join(each.model_dump_json() for each in shown)
    assert acted.metrics.tool_calls == 2
    assert site.sql("SELECT count(*) FROM analytics.thoughts") == [(1,)]
    for (view,) in site.sql("SELECT viewname FROM pg_views WHERE schemaname = 'analytics'"):
        assert not site.sql(f"SELECT FROM analytics.{view} v WHERE v::text LIKE '%{SIGNATURE}%'")


@pytest.mark.parametrize("provider", ["claude-budget", "gemini", "deepseek"], indirect=True)
def test_another_worker_sends_the_state_back_from_the_ledger(site, wire, provider):
    job = site.run(model="main", mode="react", tools=["look"])
    # As if each worker had died after the reply was recorded, and before its stage had ended.
    site.sql("DELETE FROM ponder.events WHERE type <> 'reasoning.step'")
    site.sql("DELETE FROM ponder.stages WHERE key <> 'react.1'")
    site.sql("UPDATE ponder.stages SET status = 'pending', output = NULL, finished_at = NULL")
    site.sql(
        "UPDATE ponder.jobs SET status = 'running', result = NULL, finished_at = NULL, run = 2"
    )
    wire.sent.clear()
    assert site.client().wait(job.id).status == "completed"
    assert [sent.stage for sent in wire.sent] == ["react.2", "react.3"]
    assert "thinking" in wire.sent[0].body or provider != "claude-budget"


@pytest.mark.parametrize("provider", ["claude-budget"], indirect=True)
def test_a_models_thinking_is_as_visible_as_any_thinking(site, provider):
    site.config_file.write_text(
        site.config_file.read_text() + '[visibility.steps]\nthinking = "hidden"'
    )
    job = site.run(model="main", mode="react", tools=["look"])
    assert THINKING in site.client().evidence(job.id).model_dump_json()
    assert THINKING not in site.client(role="viewer").evidence(job.id).model_dump_json()


def test_a_deployment_of_unknown_kind_is_learnt_once_for_all_workers(site, wire):
    wire.answer = openai.ReasoningChat()
    site.configure(wire.table("azure/my-name"))
    jobs = [site.run(model="main", mode="quick") for _ in range(2)]
    assert [job.status for job in jobs] == ["completed"] * 2
    codes = [call.error_code for job in jobs for call in site.calls(job.id)]
    assert codes == ["limit_refused", "temperature_refused", *[None] * 6]
    assert wire.sent[-1].body["max_completion_tokens"] > 16_000


def test_a_refused_format_is_met_once(site, wire):
    wire.answer = openai.DeepSeek()
    site.configure(wire.table("openai/deepseek-behind-a-proxy"))
    assert {site.run(model="main").status for _ in range(2)} == {"completed"}
    assert len(wire.answer.refusals) == 1


@pytest.mark.parametrize("provider", ["claude-budget", "responses", "ollama"], indirect=True)
def test_the_doctor_says_what_works(wire, provider):
    wire.answer.tool_turns = 1
    checks = {check["name"]: check for check in ponder_json("doctor", "--model", "main")}
    assert list(checks) == ["schema", "tools", "thinking", "images", "usage", "price"]
    troubled = [name for name, check in checks.items() if check["status"] != "ok"]
    assert troubled == (["images"] if provider == "ollama" else [])
    assert ("state went back" in checks["tools"]["detail"]) == (provider != "ollama")
    assert len([sent for sent in wire.sent if sent.path != "/api/show"]) <= 4


@pytest.mark.parametrize("provider", ["bedrock"], indirect=True)
def test_a_private_address_of_bedrock_gets_a_signature(site, wire, provider):
    site.run(model="main", mode="plain")
    assert wire.sent[0].headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=made-up/")


def test_the_doctor_finds_an_entry_that_no_request_could_meet(site, wire):
    site.configure(wire.table(SONNET, parameters=BUDGET, max_tokens=800))
    done = ponder("doctor")
    assert (done.returncode, wire.sent) == (1, [])
    assert "leaves no room for an answer" in done.stdout


def test_the_doctor_stops_at_a_bad_key(site, wire):
    wire.answer = lambda _: Answer({"error": {"message": "Wrong key."}}, 401)
    site.configure(wire.table("openai/gpt-5"))
    done = ponder("doctor", "--model", "main", "--json")
    [check] = json.loads(done.stdout)
    assert (done.returncode, check["status"], len(wire.sent)) == (1, "error", 1)
    assert "refused its key" in check["detail"]
