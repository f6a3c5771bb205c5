"""What reaches the provider, for any settings of an entry."""

import json
import sys

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from asking import attempt_for
from ponder.errors import PonderError
from ponder.models.failures import CallFailed
from ponder.models.transport.gateway import Gateway
from ponder.reasoning.stages.plain import PlainReply
from strict.provider import objects_in
from wire import Answer

CLAUDE = "anthropic/claude-sonnet-4-5"
ROUTES = [
    *(CLAUDE, "anthropic/claude-opus-4-6", "bedrock/us.anthropic.claude-sonnet-4-6"),
    *("openai/gpt-4o", "openai/gpt-5", "openai/responses/gpt-5", "openai/own", "azure/mine"),
    *("gemini/gemini-2.5-flash", "gemini/gemini-3-flash-preview", "deepseek/deepseek-chat"),
    *("openrouter/anthropic/claude-sonnet-4.6", "groq/openai/gpt-oss-120b", "ollama_chat/qwen3"),
    "mistral/mistral-large-latest",
]
LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
LIMITS += ("maxOutputTokens", "maxTokens")
tokens = st.integers(1, 100_000)
spending = st.fixed_dictionaries(
    {}, optional=dict.fromkeys(LIMITS, tokens) | dict.fromkeys(("n", "best_of"), st.integers(2, 9))
)
nests = ("options", "generationConfig", "inferenceConfig")
nested = st.dictionaries(st.sampled_from(nests), spending.map(lambda own: own | {"seed": 1}))
others = st.fixed_dictionaries(
    {},
    optional={
        "temperature": st.floats(0, 2),
        "reasoning_effort": st.sampled_from(["low", "medium", "high"]),
        "thinking": tokens.map(lambda budget: {"type": "enabled", "budget_tokens": budget}),
        "system": st.just("Be brief. " * 500),
        "extra_body": st.builds(dict.__or__, spending, nested),
    },
)


@pytest.fixture
def body_of(gateway, wire):
    def body_of(attempt):
        wire.answer = lambda _: Answer({"error": {"message": "Enough."}}, 418)
        wire.sent.clear()
        with pytest.raises(CallFailed):
            gateway.send(attempt, {}).result()
        [sent] = wire.sent
        return sent.body

    return body_of


def values_of(names, body):
    found = [value for key, value in body.items() if key in names]
    inner = [value for key, value in body.items() if isinstance(value, dict) and key != "reasoning"]
    return found + [value for each in inner for value in values_of(names, each)]


@pytest.mark.parametrize("route", ROUTES)
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.builds(dict.__or__, spending, others), st.none() | tokens)
def test_no_setting_lets_a_call_cost_more_than_is_reserved(wire, body_of, route, given, limit):
    assume("gemini" not in route or not {"thinking", "reasoning_effort"} <= given.keys())
    prices = {"input_usd_per_mtok": 3, "output_usd_per_mtok": 15}
    try:
        attempt = attempt_for(
            wire.entry(route, parameters=given, max_tokens=limit, **prices), PlainReply
        )
    except PonderError as error:
        attempt, refusal = None, error.message
    if attempt is None:
        assert "no room for an answer" in refusal
        return
    body = body_of(attempt)
    limits = values_of(LIMITS, body)
    assert limits
    assert max(limits) <= max(attempt.most_output_tokens, 16)
    assert values_of(("n", "best_of", "candidateCount", "candidate_count"), body) == []
    assert len(json.dumps(body)) <= attempt.most_input_tokens + 300
    if "claude" in route and not route.startswith("openrouter"):
        assert all(1024 <= budget < limits[0] for budget in values_of(["budget_tokens"], body))


@pytest.mark.parametrize("name", ["max_tokens", "max_completion_tokens"])
@pytest.mark.parametrize("within", [True, False], ids=["parameters", "entry"])
def test_an_entrys_limit_and_temperature_are_sent_and_reserved(wire, body_of, name, within):
    own = {name: 9000, "temperature": 0.1}
    attempt = attempt_for(wire.entry("openai/own", **({"parameters": own} if within else own)))
    body = body_of(attempt)
    assert (values_of(LIMITS, body), body["temperature"]) == ([9000], 0.1)
    assert attempt.most_output_tokens == 9000


def test_a_stages_table_is_more_particular_than_the_entry_but_cannot_pass_its_limit(wire):
    entry = wire.entry("gemini/gemini-3-flash-preview", max_tokens=30_000, temperature=0.9)
    chosen = {"chosen": ["temperature", "max_tokens"], "temperature": 0}
    low, high = (attempt_for(entry, max_tokens=limit, **chosen) for limit in (100, 50_000))
    assert (low.temperature, low.max_tokens, high.max_tokens) == (0, 16_484, 30_000)


@pytest.mark.parametrize(
    "parameters",
    [
        {"web_search_options": {}},
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"fallbacks": ["openai/gpt-5"]},
        {"extra_body": {"model": "a-dearer-one"}},
        {"additional_drop_params": ["max_tokens"]},
    ],
)
def test_a_setting_with_no_bound_is_refused_under_a_budget_by_name(site, wire, parameters):
    site.configure(wire.table(CLAUDE, parameters=parameters))
    name = "model" if "extra_body" in parameters else next(iter(parameters))
    with pytest.raises(PonderError, match=f"With {name} set"):
        site.submit(model="main", budget_usd=1)
    assert site.submit(model="main")


class Stock(BaseModel):
    counts: dict[str, int]


@pytest.mark.parametrize("parameters", [{}, {"reasoning_effort": "low"}])
@pytest.mark.parametrize("route", ROUTES)
def test_a_free_form_map_is_never_closed(wire, body_of, route, parameters):
    body = body_of(attempt_for(wire.entry(route, parameters=parameters), Stock))
    maps = [each for each in objects_in(body) if not each.get("properties")]
    assert [each.get("additionalProperties") for each in maps] == [{"type": "integer"}] * len(maps)
    assert True not in values_of(["strict"], body)
    assert "object from any keys to integers" in json.dumps(body)


def test_a_missing_package_is_named_with_its_extra(wire, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.auth", None)
    with pytest.raises(PonderError, match=r'needs google\.auth .* "\.\[vertex\]"'):
        attempt_for(wire.entry("vertex_ai/gemini-2.5-flash"))


def test_a_gateway_still_sends_after_another_has_closed(wire, body_of):
    attempt = attempt_for(wire.entry("openai/own"))
    before = body_of(attempt)
    Gateway().close()
    assert body_of(attempt) == before
