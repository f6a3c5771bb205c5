"""A call that fails says why, on every way of sending it."""

import pytest

from asking import attempt_for
from ponder.errors import PonderError
from ponder.models.failures import CallFailed
from wire import Answer

each_way = pytest.mark.parametrize(
    ("route", "transport"),
    [
        ("openai/any", "direct"),
        *((route, "litellm") for route in ("openai/any", "azure/any", "anthropic/any")),
    ],
)


def failure(gateway, entry):
    with pytest.raises(CallFailed) as caught:
        gateway.send(attempt_for(entry), {}).result()
    return str(caught.value)


@each_way
@pytest.mark.parametrize(
    "answer",
    [
        Answer({"detail": "Not today."}, 422),
        Answer("Not today.", 429),
        Answer("<html>Not today.</html>", 500),
    ],
    ids=["detail", "text", "html"],
)
def test_the_servers_words_are_shown_in_any_form(gateway, wire, route, transport, answer):
    wire.answer = lambda _: answer
    assert "Not today." in failure(gateway, wire.entry(route, transport=transport))


def test_those_words_lose_the_key(gateway, wire, monkeypatch):
    monkeypatch.setenv("OUR_KEY", "open-sesame")
    wire.answer = lambda _: Answer("Who is open-sesame?", 401)
    message = failure(gateway, wire.entry("openai/any", api_key_env="OUR_KEY"))
    assert message.endswith("Error code: 401 - Who is [key]?")


def test_an_empty_body_adds_nothing(gateway, wire):
    wire.answer = lambda _: Answer("", 400)
    assert failure(gateway, wire.entry("openai/any")).endswith("Error code: 400")


@each_way
def test_a_failure_of_tls_is_named(gateway, wire, route, transport):
    entry = wire.entry(route, transport=transport, api_base=wire.url.replace("http", "https"))
    assert "[SSL" in failure(gateway, entry)


@pytest.mark.parametrize(
    ("more", "what"),
    [
        ({"parameters": {"extra_headers": {"X-Team": 7}}}, "header 'X-Team'"),
        ({"parameters": {"extra_headers": {"X-Team": "équipe"}}}, "header 'X-Team'"),
        ({"parameters": {"extra_headers": {"X-Team": "a\nb"}}, "transport": "direct"}, "header"),
        ({"parameters": {"organization": "équipe"}}, "organization"),
        ({"api_key_env": "PASTED_KEY"}, "key"),
        ({"api_key_env": "WRAPPED_KEY"}, "key"),
    ],
)
def test_a_header_that_cannot_be_sent_is_a_wrong_setting(wire, monkeypatch, more, what):
    monkeypatch.setenv("PASTED_KEY", "“open-sesame”")
    monkeypatch.setenv("WRAPPED_KEY", "open-\nsesame")
    with pytest.raises(PonderError, match=f"cannot send its {what}") as caught:
        attempt_for(wire.entry("openai/any", **more))
    assert caught.value.code == "invalid_setting"
    assert "sesame" not in str(caught.value)


def test_a_key_that_is_a_json_document_may_have_many_lines(wire, monkeypatch):
    monkeypatch.setenv("ACCOUNT", document := '{\n  "name": "équipe"\n}')
    assert attempt_for(wire.entry("openai/any", api_key_env="ACCOUNT")).model.api_key == document


def test_the_direct_transport_sends_a_header_beyond_ascii(gateway, wire):
    wire.answer = lambda _: Answer("", 400)
    parameters = {"extra_headers": {"X-Team": "équipe"}}
    failure(gateway, wire.entry("openai/any", transport="direct", parameters=parameters))
    assert wire.sent[0].headers["x-team"].encode("latin-1").decode() == "équipe"
