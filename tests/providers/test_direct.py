"""The direct transport sends what LiteLLM's would, and makes the same of every answer."""

import gzip
import json
import socket
from itertools import repeat

import pytest
from pydantic import BaseModel, ValidationError

from asking import attempt_for
from ponder.errors import PonderError
from ponder.models.failures import CallFailed
from ponder.reasoning.move import MoveReply
from ponder.reasoning.prompts import compose
from ponder.records.request import Task
from ponder.records.tools import ToolInfo
from ponder.settings import ModelConfig
from wire import Answer, Flood, Wire

CHAT_FORMAT = ("openai_chat", "azure", "deepseek", "groq", "mistral", "openrouter")
HEADERS = {"X-Ponder-Stage": "test"}
OWN_PRICE = {"input_usd_per_mtok": 1, "output_usd_per_mtok": 2, "cached_input_usd_per_mtok": 0.5}
REPLY = {
    "model": "any",
    "choices": [{"message": {"role": "assistant", "content": "Because."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12},
}
LOOK = ToolInfo(
    name="look",
    description="",
    parameters={"type": "object"},
    kind="caller",
    safety="read",
    approval=False,
)
WITH_TOOLS = {
    "reply": MoveReply,
    "prompt": compose("react", Task(query="Wh¥?"), tools=[LOOK], done=()),
}


class Verdict(BaseModel):
    passed: bool
    because: str


def outcome(gateway, entry, transport, **question):
    attempt = attempt_for(entry | {"transport": transport}, **question)
    try:
        return gateway.send(attempt, HEADERS).result()
    except CallFailed as error:
        return error.code, error.status, round(error.retry_after), error.lasting


def both(gateway, entry, **question):
    return [outcome(gateway, entry, transport, **question) for transport in ("direct", "litellm")]


@pytest.mark.parametrize("price", [{}, OWN_PRICE], ids=["listed", "own"])
@pytest.mark.parametrize("name", CHAT_FORMAT)
def test_each_recorded_reply_is_read_alike(data_folder, gateway, wire, name, price):
    lines = (data_folder / "providers" / f"{name}.jsonl").read_text("utf-8").strip().split("\n")
    rows = [row for row in map(json.loads, lines) if isinstance(row["response"], dict)]
    read = {}
    for row in rows:
        wire.answer = lambda _, r=row: Answer(r["response"], r["status"], r["headers"] or {})
        entry = wire.entry("openai/gpt-4o-mini", native_tools=True, **price)
        read[row["id"]] = both(gateway, entry, **WITH_TOOLS)
    assert len(wire.sent) == 2 * len(rows) > 0
    assert {id: pair for id, pair in read.items() if pair[0] != pair[1]} == {}


@pytest.mark.parametrize(
    "question", [{}, {"reply": Verdict}, WITH_TOOLS], ids=["text", "schema", "tools"]
)
@pytest.mark.parametrize(
    ("model", "more"),
    [
        ("openai/unlisted", {}),
        ("openai/org/model", {"parameters": {"top_p": 0.5, "top_k": 3, "seed": 7, "stop": ["x"]}}),
        ("openai/gpt-4o-mini", {"parameters": {"extra_body": {"guided": {"a": [1]}}}}),
        ("openai/gpt-4o-mini", {"parameters": {"extra_headers": {"X-Team": "a"}}}),
        ("openai/gpt-4o", {"parameters": {"service_tier": "priority"}}),
        ("openai/o1", {"parameters": {"reasoning_effort": "low"}}),
        ("openai/gpt-5-mini", {}),
        ("openai/ours", {"base_model": "gpt-4o"}),
    ],
)
def test_the_request_and_its_price_are_the_same(gateway, wire, model, more, question):
    wire.answer = lambda sent: Answer(REPLY | {"model": sent.body["model"]})
    direct, usual = both(gateway, wire.entry(model, **more), **question)
    assert direct == usual
    assert "Because." in direct.text
    sent = [
        (s.path, s.body, s.stage, s.headers["authorization"], s.headers.get("x-team"))
        for s in wire.sent
    ]
    assert sent[0] == sent[1]


def test_a_system_message_stays_one_where_litellm_would_make_it_a_users(gateway, wire):
    wire.answer = lambda _: Answer(REPLY)
    both(gateway, wire.entry("openai/o4-mini"))
    direct, usual = (sent.body for sent in wire.sent)
    assert direct["messages"][0]["role"] == "system"
    direct["messages"][0]["role"] = "user"
    assert direct == usual


@pytest.mark.parametrize(
    "answer",
    [
        Answer({"error": {"message": "Slow down."}}, 429, {"Retry-After": "7"}),
        Answer({"error": {"message": "No.", "code": "content_policy_violation"}}, 400),
        Answer({"error": {"message": "This model's maximum context length is 8 tokens."}}, 400),
        Answer({"error": {"message": "Upstream failed.", "code": 502}}),
        *(Answer({"error": {"message": "No."}}, status) for status in (400, 401, 403, 404, 422)),
        *(Answer("<html>Away</html>", status) for status in (200, 500, 502, 503, 504)),
        Answer({}),
        Answer({"choices": []}),
        Answer(REPLY, headers={"content-length": "9999", "connection": "close"}),
    ],
    ids=lambda answer: f"{answer.status} {str(answer.body)[:40]}",
)
def test_a_failure_has_the_same_cause_and_the_same_claim_on_the_budget(gateway, wire, answer):
    wire.answer = lambda _: answer
    direct, usual = both(gateway, wire.entry("openai/any"))
    assert direct == usual
    assert len(wire.sent) == 2


def test_text_that_has_no_utf_8_fares_alike(gateway, wire):
    wire.answer = lambda _: Answer(REPLY)
    direct, usual = both(gateway, wire.entry("openai/any", parameters={"stop": ["\ud800"]}))
    assert direct == usual


def test_a_server_that_is_down_costs_nothing(gateway):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        entry = {"model": "openai/any", "api_base": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        assert outcome(gateway, entry, "direct")[:2] == ("model_unreachable", "failed")


@pytest.mark.parametrize(
    ("status", "headers", "piece", "code"),
    [
        (200, {}, b" " * 65_536, "reply_too_long"),
        (200, {"content-encoding": "gzip"}, gzip.compress(b" " * 50_000_000), "reply_too_long"),
        (500, {}, b"x" * 65_536, "provider_error"),
    ],
    ids=["plain", "compressed", "error"],
)
def test_an_endless_body_is_given_up(gateway, wire, status, headers, piece, code):
    wire.answer = lambda _: Flood(repeat(piece), status, headers)
    assert outcome(gateway, wire.entry("openai/any"), "direct")[0] == code


def test_it_goes_through_the_proxy_that_the_environment_names(gateway, wire, monkeypatch):
    with Wire(lambda _: Answer(REPLY)) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "other.invalid")
        entry = wire.entry("openai/any", api_base=f"{wire.url}/proxied")
        assert outcome(gateway, entry, "direct").text == "Because."
    assert ([sent.path for sent in proxy.sent], wire.sent) == (
        [f"{wire.url}/proxied/chat/completions"],
        [],
    )


@pytest.mark.parametrize(
    "entry",
    [
        {"model": "openai/any"},
        {"model": "anthropic/claude", "api_base": "http://127.0.0.1:9"},
        {"model": "openai/responses/gpt-5", "api_base": "http://127.0.0.1:9"},
        {"model": "openai/any", "endpoints": [{"api_base": "http://127.0.0.1:9"}, {}]},
    ],
)
def test_an_entry_that_cannot_go_direct_is_refused(entry):
    with pytest.raises(ValidationError, match="needs a model named openai/NAME, and an api_base"):
        ModelConfig(**entry, transport="direct")


def test_a_parameter_that_it_would_ignore_is_refused(wire):
    entry = wire.entry("openai/any", transport="direct", parameters={"ssl_verify": False})
    with pytest.raises(PonderError, match="ssl_verify, which only LiteLLM's transport reads"):
        attempt_for(entry)
