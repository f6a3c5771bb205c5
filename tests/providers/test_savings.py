"""A cache's saving is the cost of the same reply with no cached tokens, less the reply's own."""

from decimal import Decimal

import pytest

from asking import attempt_for
from ponder.models.library import model_info
from ponder.models.pricing import usd
from wire import Answer

SONNET = "anthropic/claude-sonnet-4-5"
OWN_PRICES = {"input_usd_per_mtok": 3, "output_usd_per_mtok": 15}


def reply_from(gateway, wire, route, body, **entry):
    wire.answer = lambda _: Answer(body)
    return gateway.send(attempt_for(wire.entry(route, **entry)), {}).result()


def claudes(read=0, written=0, hour=0):
    usage = {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": read}
    usage["cache_creation_input_tokens"] = written + hour
    usage["cache_creation"] = {
        "ephemeral_5m_input_tokens": written,
        "ephemeral_1h_input_tokens": hour,
    }
    said = {"content": [{"type": "text", "text": "Yes."}], "stop_reason": "end_turn"}
    return {"id": "1", "role": "assistant", "model": "claude-sonnet-4-5", "usage": usage, **said}


@pytest.mark.parametrize("prices", [{}, OWN_PRICES], ids=["listed", "own"])
@pytest.mark.parametrize(
    ("counts", "saving"),
    [
        ({}, "0"),
        ({"read": 10_000}, "0.027"),
        ({"written": 10_000}, "-0.0075"),
        ({"hour": 10_000}, "-0.03"),
        ({"read": 10_000, "written": 10_000}, "0.0195"),
    ],
)
def test_a_read_saves_and_a_write_loses(gateway, wire, prices, counts, saving):
    reply = reply_from(gateway, wire, SONNET, claudes(**counts), **prices)
    assert reply.cache_saving_usd == Decimal(saving)


def test_a_long_prompts_saving_is_at_its_own_tier(gateway, wire):
    counts = {"promptTokenCount": 300_000, "cachedContentTokenCount": 250_000}
    said = {"content": {"role": "model", "parts": [{"text": "Yes."}]}, "finishReason": "STOP"}
    body = {"candidates": [said], "usageMetadata": counts | {"totalTokenCount": 300_000}}
    reply = reply_from(gateway, wire, "gemini/gemini-2.5-pro", body)
    assert reply.cache_saving_usd == 250_000 * (Decimal("2.5") - Decimal("0.25")) / 10**6


def test_a_model_with_no_price_has_no_known_saving(gateway, wire):
    for body in (claudes(), claudes(read=10_000)):
        reply = reply_from(gateway, wire, "anthropic/made-up", body | {"model": "made-up"})
        assert reply.cache_saving_usd is None


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("markup", [1, 2])
def test_a_bill_has_a_saving_only_if_the_prices_explain_it(gateway, wire, listed, markup):
    route = "openrouter/deepseek/deepseek-v4-pro"
    names = ("input_cost_per_token", "cache_read_input_token_cost")
    plain, read = (model_info(route)[name] for name in names) if listed else (3e-6, 1e-6)
    bill = (10 * plain + 10_000 * read) * markup
    usage = {"prompt_tokens": 10_010, "completion_tokens": 0, "total_tokens": 10_010, "cost": bill}
    usage["prompt_tokens_details"] = {"cached_tokens": 10_000}
    choice = {"message": {"role": "assistant", "content": "Yes."}, "finish_reason": "stop"}
    body = {"id": "1", "model": route.partition("/")[2], "choices": [choice], "usage": usage}
    prices = {} if listed else OWN_PRICES | {"cached_input_usd_per_mtok": 1}
    reply = reply_from(gateway, wire, route, body, **prices)
    assert reply.cost_usd == usd(bill)
    assert reply.cache_saving_usd == (usd(10_000 * (plain - read)) if markup == 1 else None)
