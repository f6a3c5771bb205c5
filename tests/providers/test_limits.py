"""Reading stops soon after the limit on a reply, by whatever route and in whatever form."""

import json
import zlib
from itertools import chain, count, repeat

import httpx
import pytest

from asking import attempt_for
from ponder.models.failures import CallFailed
from ponder.models.replies.reader import MAX_REPLY_CHARACTERS
from ponder.models.requests.attempts import for_embedding
from ponder.models.transport.read_limit import MAX_BODY_BYTES
from strict.openai import completion
from wire import Answer, Flood, aws_event

CLAUDE, GEMINI = "anthropic/claude-sonnet-4-5", "gemini/gemini-2.5-flash"
BEDROCK = "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0"
ROUTES = [
    *("openai/own", "openai/responses/gpt-5", "text-completion-openai/own", "azure/own"),
    *(CLAUDE, GEMINI, BEDROCK, "vertex_ai/gemini-2.5-flash", "deepseek/deepseek-chat"),
    *("groq/own", "mistral/own", "openrouter/own/own", "hosted_vllm/own", "oobabooga/own"),
]
WORDS = "word " * 10_000


@pytest.fixture
def ask(gateway, wire):
    def ask(route, answer, hear=None):
        wire.answer = lambda _: answer
        attempt = attempt_for(wire.entry(route, structured_output=False))
        return gateway.send(attempt, {}, hear).result()

    return ask


@pytest.fixture
def failure(ask):
    def failure(*arguments):
        with pytest.raises(CallFailed) as failed:
            ask(*arguments)
        return failed.value.code, failed.value.status

    return failure


def endless():
    return chain([b'{"content": "'], repeat(WORDS.encode()))


def gzipped(pieces):
    packer = zlib.compressobj(wbits=31)
    return (packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH) for piece in pieces)


def event(body):
    return f"data: {json.dumps(body)}\n\n".encode()


def delta(finish_reason=None, **fields):
    choice = {"index": 0, "delta": fields, "finish_reason": finish_reason}
    return event({"id": "1", "object": "chat.completion.chunk", "created": 0, "choices": [choice]})


@pytest.mark.parametrize("route", ROUTES)
def test_an_endless_body_is_cut_off_and_may_have_been_billed(failure, route):
    assert failure(route, Flood(endless())) == ("reply_too_long", "unknown")


@pytest.mark.parametrize("hear", [None, len])
@pytest.mark.parametrize("route", ["openai/own", CLAUDE, GEMINI, BEDROCK])
def test_an_endless_error_is_classed_by_its_status(failure, route, hear):
    assert failure(route, Flood(endless(), 429), hear) == ("rate_limited", "failed")


@pytest.mark.parametrize("route", ["openai/own", CLAUDE])
def test_a_compressed_body_counts_as_what_it_holds(failure, route):
    pieces = [b"".join(gzipped(repeat(WORDS.encode(), 2 * MAX_BODY_BYTES // len(WORDS))))]
    answer = Flood(pieces, headers={"content-encoding": "gzip"})
    assert failure(route, answer) == ("reply_too_long", "unknown")


def test_a_body_that_is_compressed_twice_is_not_opened(failure):
    answer = Flood(gzipped(gzipped(endless())), headers={"content-encoding": "gzip, gzip"})
    assert failure("openai/own", answer) == ("provider_error", "unknown")


CALL = {"index": 0, "id": "1", "type": "function"}
STREAMS = {
    "text": ("openai/own", lambda text: delta(content=text)),
    "thinking": ("deepseek/deepseek-chat", lambda text: delta(reasoning_content=text)),
    "arguments": (
        "openai/own",
        lambda text: delta(tool_calls=[CALL | {"function": {"name": "f", "arguments": text}}]),
    ),
    "padding": ("openai/own", lambda text: delta(content=".", padding=text)),
    "comments": ("openai/own", lambda text: f": {text}\n\n".encode()),
    "one line": (CLAUDE, str.encode),
    "claude": (
        CLAUDE,
        lambda text: event(
            {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "text_delta", "text": text},
            }
        ),
    ),
    "gemini": (
        GEMINI,
        lambda text: event({"candidates": [{"content": {"parts": [{"text": text}]}}]}),
    ),
    "bedrock": (
        BEDROCK,
        lambda text: aws_event(
            {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": text}}}
        ),
    ),
}


@pytest.mark.parametrize("name", STREAMS)
def test_an_endless_stream_is_cut_off(failure, name):
    (route, written), heard = STREAMS[name], []
    answer = Flood(written(f"{number} {WORDS}") for number in count())
    assert failure(route, answer, heard.append) == ("reply_too_long", "unknown")
    assert sum(map(len, heard)) <= MAX_REPLY_CHARACTERS


def test_a_reply_at_the_limit_is_whole_though_each_character_is_escaped(ask):
    text = "é" * MAX_REPLY_CHARACTERS
    reply = ask("openai/own", Answer(completion({"content": text})))
    assert (reply.text == text, reply.finish_reason) == (True, "stop")


def test_a_long_stream_is_whole_and_billed_though_its_chunks_outweigh_any_body(ask):
    words = [f"{number} " for number in range(10_100)]
    usage = {"prompt_tokens": 9, "completion_tokens": 7, "total_tokens": 16}
    end = [delta("stop"), event({"id": "1", "choices": [], "usage": usage}), b"data: [DONE]\n\n"]
    chunks = [delta(content=word, padding="." * 1000) for word in words]
    reply = ask("openai/own", Flood([*chunks, *end]), len)
    assert (reply.text, reply.usage.output_tokens) == ("".join(words), 7)


@pytest.mark.parametrize("field", ["content", "reasoning_content"])
def test_a_reply_that_came_whole_keeps_its_bill_and_no_more_than_the_limit(ask, field):
    message = {"content": "Yes.", field: "x" * (MAX_REPLY_CHARACTERS + 1)}
    reply = ask("deepseek/deepseek-chat", Answer(completion(message)))
    assert reply.finish_reason == "reply_too_long"
    assert len(reply.text) + len(reply.thinking) <= MAX_REPLY_CHARACTERS
    assert reply.usage


def test_an_endless_embedding_is_cut_off(gateway, wire):
    wire.answer = lambda _: Flood(endless())
    model = attempt_for(wire.entry("openai/own")).model
    with pytest.raises(CallFailed, match="too long"):
        gateway.embed(for_embedding(model, "Why?"), {}).result()


def test_a_request_that_is_no_call_to_a_model_has_no_limit(ask, wire):
    ask("openai/own", Answer(completion({"content": "Yes."})))
    wire.answer = lambda _: Flood([b"." * (MAX_BODY_BYTES + 1)])
    assert len(httpx.post(wire.url, json={}, trust_env=False).content) > MAX_BODY_BYTES
