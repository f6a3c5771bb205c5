"""Going past OpenAI's SDK changes neither a request nor what is made of its answer."""

import asyncio
import gzip
import json
from itertools import repeat
from unittest.mock import AsyncMock, Mock, patch

import pytest
from openai import AsyncOpenAI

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
from ponder.models.library import idle_logger, litellm
from ponder.models.transport import shortcut
from wire import Answer, Flood, Wire

ONLY_THE_SDKS = ("x-stainless-raw-response", "x-stainless-read-timeout", "x-stainless-retry-count")
OUT_OF_TOKENS = "Could not finish the message because max_tokens or model output limit was reached."
JSON = {"content-type": "application/json"}


def agreed(gateway, entry, **question):
    """The outcome of two calls, of which the first goes by the SDK alone."""
    with patch.object(shortcut, "_is_ordinary", return_value=False):
        expected = outcome(gateway, entry, **question)
    assert outcome(gateway, entry, **question) == expected
    return expected


def agreed_request(wire):
    theirs, ours = wire.sent
    for sent in wire.sent:
        for name in ONLY_THE_SDKS:
            sent.headers.pop(name, None)
    assert ours == theirs
    return ours


@pytest.fixture
def wire(wire):
    wire.answer = lambda _: Answer(REPLY)
    return wire


def test_an_ordinary_call_leaves_the_sdk_out(gateway, wire, monkeypatch):
    monkeypatch.setattr(AsyncOpenAI, "post", AsyncMock(side_effect=AssertionError))
    assert outcome(gateway, wire.entry("openai/any")).text == "Because."


def test_a_call_that_is_not_ponders_goes_by_the_sdk(gateway, wire):
    messages = [{"role": "user", "content": "Why?"}]
    asyncio.run(litellm().acompletion("openai/any", messages, api_base=wire.url, api_key="none"))
    assert set(ONLY_THE_SDKS) <= set(wire.sent[0].headers)


def test_a_workload_identity_is_left_to_the_sdk(gateway, wire):
    get_token = Mock(side_effect=LookupError("No token, so that none is exchanged."))
    identity = {"identity_provider_id": "made-up", "service_account_id": "made-up"}
    identity["provider"] = {"token_type": "jwt", "get_token": get_token}
    call = litellm().acompletion(
        "openai/any",
        [{"role": "user", "content": "Why?"}],
        api_base=wire.url,
        client=AsyncOpenAI(workload_identity=identity, base_url=wire.url),
        max_retries=0,
        litellm_logging_obj=idle_logger("openai/any", prices=False),
    )
    with pytest.raises(Exception, match="No token"):
        asyncio.run(call)
    assert not wire.sent


@pytest.mark.parametrize("name", CHAT_FORMAT)
def test_each_recorded_reply_is_read_alike(data_folder, gateway, wire, name):
    answers = recorded(data_folder, name).values()
    for answer in answers:
        wire.answer = lambda _, answer=answer: answer
        agreed(gateway, wire.entry("openai/gpt-4o-mini", native_tools=True), **WITH_TOOLS)
    assert len(wire.sent) == 2 * len(answers) > 0


@each_question
@pytest.mark.parametrize(
    ("model", "more"),
    [
        *ENTRIES,
        ("custom_openai/any", {}),
        ("deepinfra/org/model", {}),
        ("openai/any", {"parameters": {"extra_headers": {"authorization": "Basic YTpi"}}}),
        ("openai/any", {"parameters": {"extra_headers": {"USER-AGENT": "ours"}}}),
        ("openai/any", {"parameters": {"extra_query": {"version": "1"}}}),
        ("openai/any", {"parameters": {"seed": 1, "extra_body": {"seed": 2}}}),
    ],
)
def test_the_request_and_its_price_are_the_same(gateway, wire, model, more, question):
    wire.answer = lambda sent: Answer(REPLY | {"model": sent.body["model"]})
    assert "Because." in agreed(gateway, wire.entry(model, **more), **question).text
    assert agreed_request(wire).stage == "test"


@pytest.mark.parametrize("base", ["{}/", "{}/a%20b/é", "{}/v1?version=1", "{}/v1#a"])
def test_the_address_is_the_same(gateway, wire, base):
    agreed(gateway, wire.entry("openai/any", api_base=base.format(wire.url)))
    assert "chat/completions" in agreed_request(wire).path


def test_the_organization_and_the_project_are_named(gateway, wire, monkeypatch):
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj")
    agreed(gateway, wire.entry("openai/any", parameters={"organization": "org"}))
    headers = agreed_request(wire).headers
    assert (headers["openai-organization"], headers["openai-project"]) == ("org", "proj")


def test_a_load_balancers_cookie_is_sent_back(gateway, wire):
    wire.answer = lambda _: Answer(REPLY, headers={"set-cookie": "backend=7"})
    for _ in range(2):
        outcome(gateway, wire.entry("openai/any"))
    assert [sent.headers.get("cookie") for sent in wire.sent] == [None, "backend=7"]


def test_a_redirect_is_followed(gateway, wire):
    moved = Answer({}, 307, {"location": "/moved"})
    wire.answer = lambda sent: Answer(REPLY) if sent.path == "/moved" else moved
    assert agreed(gateway, wire.entry("openai/any")).text == "Because."


def test_it_goes_through_the_proxy_that_the_environment_names(gateway, wire, monkeypatch):
    with Wire(lambda _: Answer(REPLY)) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "other.invalid")
        agreed(gateway, wire.entry("openai/any"))
    assert (agreed_request(proxy).path, wire.sent) == (f"{wire.url}/chat/completions", [])


@pytest.mark.parametrize(
    "answer",
    [
        *FAILURES,
        Answer({"error": {"message": OUT_OF_TOKENS}}, 400),
        Answer(REPLY, 201),
        Answer(REPLY, 302),
        Answer(REPLY, headers={"content-type": "text/plain"}),
        Answer(REPLY, headers={"content-encoding": "gzip"}),
        Answer(REPLY | {"created": "today", "usage": {"prompt_tokens": "10"}}),
        Answer(REPLY | {"choices": "none"}),
        Answer({"error": {"message": "Cut."}}, 429, {"content-length": "9999"}),
        Flood(
            [gzip.compress(json.dumps(REPLY).encode(), mtime=0)], 200, {"content-encoding": "gzip"}
        ),
        Flood([json.dumps(REPLY).encode("utf-8-sig")], 200, JSON),
        *(Flood([body], 200, JSON) for body in (b"", b"[]", b"null", b'"text"', b"{", b"\xff")),
    ],
    ids=title,
)
def test_an_odd_answer_is_read_alike_from_one_request(gateway, wire, answer):
    wire.answer = lambda _: answer
    agreed(gateway, wire.entry("openai/any"))
    assert len(wire.sent) == 2


def test_text_that_has_no_utf_8_fails_alike(gateway, wire):
    agreed(gateway, wire.entry("openai/any", parameters={"stop": ["\ud800"]}))
    assert not wire.sent


@pytest.mark.parametrize(("status", "code"), [(200, "reply_too_long"), (500, "provider_error")])
def test_an_endless_body_is_given_up(gateway, wire, status, code):
    wire.answer = lambda _: Flood(repeat(b"x" * 65_536), status)
    assert agreed(gateway, wire.entry("openai/any"))[0] == code


def test_a_server_that_is_down_costs_nothing(gateway):
    with server_that_is_down() as entry:
        assert agreed(gateway, entry)[:2] == ("model_unreachable", "failed")
