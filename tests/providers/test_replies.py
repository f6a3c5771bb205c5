"""Cut replies, errors and bills that no recording shows, in each provider's own words."""

import json
from decimal import Decimal

import pytest

from asking import attempt_for
from ponder.models.failures import CallFailed
from ponder.models.replies.reader import Unusable, read_reply
from ponder.reasoning.stages.plain import PlainReply
from strict.openai import USAGE, completion
from wire import Answer

WHOLE = '{"answer": "Transfer 10"}'
CLAUDE, GEMINI = "anthropic/claude-sonnet-4-5", "gemini/gemini-2.5-flash"
BEDROCK = "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0"


def events(*chunks):
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)


def chunk(finish_reason=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return {"id": "1", "object": "chat.completion.chunk", "created": 0, "choices": [choice]}


def ending_with(route, reason, streams):
    if route == GEMINI:
        content = {"role": "model", "parts": [{"text": WHOLE}]}
        usage = {"promptTokenCount": 9, "candidatesTokenCount": 9, "totalTokenCount": 18}
        body = {
            "candidates": [{"content": content, "finishReason": reason}],
            "usageMetadata": usage,
        }
        return events(body) if streams else body
    if route == BEDROCK:
        usage = {"usage": {"inputTokens": 9, "outputTokens": 9, "totalTokens": 18}}
        if streams:
            delta = {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": WHOLE}}}
            return [delta, {"messageStop": {"stopReason": reason}}, {"metadata": usage}]
        message = {"role": "assistant", "content": [{"text": WHOLE}]}
        return {"output": {"message": message}, "stopReason": reason, **usage}
    if streams:
        return events(chunk(content=WHOLE), chunk(reason)) + "data: [DONE]\n\n"
    return completion({"content": WHOLE}, reason)


@pytest.fixture
def ask(gateway, wire):
    def ask(route, answer, streams=False, **entry):
        wire.answer = lambda _: answer
        attempt = attempt_for(wire.entry(route, structured_output=False, **entry), PlainReply)
        return gateway.send(attempt, {}, (lambda _: None) if streams else None).result()

    return ask


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(
    ("route", "reason"),
    [
        ("deepseek/deepseek-chat", "insufficient_system_resource"),
        ("mistral/mistral-large-latest", "error"),
        ("openrouter/z-ai/glm-4.6", "error"),
        ("openai/own", "abort"),
        ("openai/own", "a_reason_of_next_year"),
        *[(GEMINI, each) for each in ("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "NEW_ONE")],
        *[(GEMINI, each) for each in ("UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "SAFETY")],
        *[(BEDROCK, each) for each in ("malformed_tool_use", "malformed_model_output")],
    ],
)
def test_a_reply_that_was_cut_is_never_whole_even_if_it_parses(ask, route, reason, streams):
    def read():
        reply = ask(route, Answer(ending_with(route, reason, streams)), streams)
        return read_reply(reply.text, reply.finish_reason, PlainReply)

    with pytest.raises((Unusable, CallFailed)) as failed:
        read()
    assert failed.value.code in ("reply_cut", "reply_refused", "provider_error")
    assert getattr(failed.value, "status", "settled") != "failed", "it may have been billed"


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(
    ("route", "reason"),
    [("openai/own", "stop"), ("openai/own", "eos_token"), (GEMINI, "STOP"), (BEDROCK, "end_turn")],
)
def test_a_reply_that_ended_well_is_whole(ask, route, reason, streams):
    reply = ask(route, Answer(ending_with(route, reason, streams)), streams)
    assert (reply.text, reply.finish_reason) == (WHOLE, "stop")


@pytest.mark.parametrize("route", ["openai/own", "deepseek/deepseek-chat", GEMINI, BEDROCK, CLAUDE])
def test_a_stream_that_just_stops_is_not_whole(ask, route):
    start = {"id": "1", "role": "assistant", "usage": {"input_tokens": 9, "output_tokens": 1}}
    body = {
        GEMINI: events({"candidates": [{"content": {"role": "model", "parts": [{"text": "To"}]}}]}),
        BEDROCK: ending_with(BEDROCK, "", True)[:1],
        CLAUDE: events(
            {"type": "message_start", "message": start},
            {
                "type": "content_block_start",
                "index": 0,
                "content_block": {"type": "text", "text": ""},
            },
            {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "text_delta", "text": "To"},
            },
        ),
    }.get(route, events(chunk(content="To")))
    with pytest.raises(CallFailed) as failed:
        ask(route, Answer(body), streams=True)
    assert failed.value.status == "unknown"


GROQ, ROUTER = "groq/llama-3.3-70b-versatile", "openrouter/openai/gpt-5-mini"
TOO_LARGE = "Request too large on tokens per minute (TPM): Limit 6000, Requested 9000."


@pytest.mark.parametrize(
    ("route", "status", "error", "code", "seconds"),
    [
        (GROQ, 400, {"code": "json_validate_failed"}, "reply_malformed", 0),
        (GROQ, 413, {"code": "rate_limit_exceeded", "message": TOO_LARGE}, "prompt_too_long", 0),
        (GROQ, 429, {"message": "Please try again in 1m2.5s."}, "rate_limited", 62.5),
        ("openai/gpt-5", 429, {"message": "Please try again in 250ms."}, "rate_limited", 0.25),
        ("openai/gpt-5", 429, {"code": "insufficient_quota"}, "no_quota", 0),
        (ROUTER, 403, {"message": "Your input was flagged for violence."}, "reply_refused", 0),
        (ROUTER, 403, {"message": "This key is disabled."}, "bad_key", 0),
        (ROUTER, 402, {"message": "Insufficient credits."}, "no_quota", 0),
        ("deepseek/deepseek-chat", 402, {"message": "Insufficient Balance"}, "no_quota", 0),
        (CLAUDE, 400, {"message": "Your credit balance is too low."}, "no_quota", 0),
        (CLAUDE, 529, {"message": "Overloaded"}, "provider_error", 0),
    ],
)
def test_an_error_is_classed_by_what_it_means(ask, route, status, error, code, seconds):
    with pytest.raises(CallFailed) as failed:
        ask(route, Answer({"error": {"message": "No."} | error}, status))
    assert (failed.value.code, failed.value.retry_after) == (code, seconds)
    assert failed.value.status == "failed"


@pytest.mark.parametrize(("hour", "usd"), [(0, "0.00245"), (1000, "0.0032")])
def test_an_entrys_own_price_charges_writes_and_reads_at_the_providers_multiples(ask, hour, usd):
    usage = {"input_tokens": 1000, "output_tokens": 20, "cache_read_input_tokens": 1000}
    usage |= {"cache_creation_input_tokens": 1000}
    spans = {"ephemeral_5m_input_tokens": 1000 - hour, "ephemeral_1h_input_tokens": hour}
    body = {"id": "1", "model": "any", "content": [{"type": "text", "text": "Yes."}]}
    body |= {"stop_reason": "end_turn", "usage": usage | {"cache_creation": spans}}
    reply = ask(CLAUDE, Answer(body), input_usd_per_mtok=1, output_usd_per_mtok=5)
    assert reply.cost_usd == Decimal(usd)


def test_a_providers_bill_is_booked_before_the_entrys_own_price(ask):
    body = completion({"content": "Yes."}, usage=USAGE | {"cost": 0.5})
    reply = ask(ROUTER, Answer(body), input_usd_per_mtok=1, output_usd_per_mtok=5)
    assert reply.cost_usd == Decimal("0.5")
