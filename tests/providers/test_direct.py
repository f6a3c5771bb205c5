"""The direct transport sends what LiteLLM's would, and makes the same of every answer."""

import gzip
from itertools import repeat

import pytest
from pydantic import ValidationError

from alike import (
    CHAT_FORMAT,
    ENTRIES,
    FAILURES,
    REPLY,
    WITH_TOOLS,
    each_question,
    outcome,
    recorded,
    server_that_is_down,
    title,
)
from asking import attempt_for
from ponder.errors import PonderError
from ponder.settings import ModelConfig
from wire import Answer, Flood, Wire

OWN_PRICE = {"input_usd_per_mtok": 1, "output_usd_per_mtok": 2, "cached_input_usd_per_mtok": 0.5}


def both(gateway, entry, **question):
    """The outcome by each transport. They word a failure differently."""
    entries = [entry | {"transport": transport} for transport in ("direct", "litellm")]
    outcomes = [outcome(gateway, each, **question) for each in entries]
    return [each[:-1] if type(each) is tuple else each for each in outcomes]


@pytest.mark.parametrize("price", [{}, OWN_PRICE], ids=["listed", "own"])
@pytest.mark.parametrize("name", CHAT_FORMAT)
def test_each_recorded_reply_is_read_alike(data_folder, gateway, wire, name, price):
    read = {}
    for id, answer in recorded(data_folder, name).items():
        wire.answer = lambda _, answer=answer: answer
        entry = wire.entry("openai/gpt-4o-mini", native_tools=True, **price)
        read[id] = both(gateway, entry, **WITH_TOOLS)
    assert len(wire.sent) == 2 * len(read) > 0
    assert {id: pair for id, pair in read.items() if pair[0] != pair[1]} == {}


@each_question
@pytest.mark.parametrize(("model", "more"), ENTRIES)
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


@pytest.mark.parametrize("answer", FAILURES, ids=title)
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
    with server_that_is_down(transport="direct") as entry:
        assert outcome(gateway, entry)[:2] == ("model_unreachable", "failed")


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
    assert outcome(gateway, wire.entry("openai/any", transport="direct"))[0] == code


def test_it_goes_through_the_proxy_that_the_environment_names(gateway, wire, monkeypatch):
    with Wire(lambda _: Answer(REPLY)) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "other.invalid")
        entry = wire.entry("openai/any", api_base=f"{wire.url}/proxied", transport="direct")
        assert outcome(gateway, entry).text == "Because."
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
