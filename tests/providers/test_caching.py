"""What jobs over a long document cost on a mock with Anthropic's cache and prices."""

from decimal import Decimal
from itertools import pairwise

import pytest

from harness import HARD
from strict.claude import USD_PER_MTOK, Anthropic

DOCUMENT = "The tenant shall keep the premises in good repair at all times. " * 1250
"""20,000 tokens, as the mock counts them."""
SONNET = "anthropic/claude-sonnet-4-5"
TOOLS = {"tools": ["look"]}


@pytest.fixture
def run(site, wire, shop):
    """Gives the mock that has served one job."""

    def run(model, more="", query=f"{DOCUMENT}\n\n{HARD}", **fields):
        tables = wire.table(SONNET) + wire.table(SONNET, "uncached", prompt_caching=False)
        tables += wire.table(SONNET, "priced", input_usd_per_mtok=3, output_usd_per_mtok=15)
        site.configure(tables + shop.table("look", 'safety = "read"') + more)
        mock = wire.answer = Anthropic(tool_turns=4, seconds=0.2)
        job = site.run(query, model=model, **fields)
        assert (job.status, mock.refusals) == ("completed", [])
        assert job.metrics.total_cost_usd == mock.bill
        assert all(c.cost_usd <= c.reserved_usd for c in site.calls(job.id) if c.kind == "llm")
        saved = "SELECT cache_saving_usd FROM analytics.chains WHERE request_id = %s"
        assert site.sql(saved, job.id) == [(uncached_bill(mock) - mock.bill,)]
        return mock

    return run


def uncached_bill(mock):
    output = sum(usage["output_tokens"] for usage in mock.usages)
    sent = sum(sum(usage.values()) for usage in mock.usages) - output
    rates = USD_PER_MTOK
    return Decimal(sent * rates["input_tokens"] + output * rates["output_tokens"]) / 10**6


def written(mock):
    return [usage["cache_creation_input_tokens"] for usage in mock.usages]


@pytest.mark.parametrize(
    ("mode", "fields", "share"),
    [
        ("deliberate", {}, 0.5),
        ("vote", {}, 0.5),
        ("react", TOOLS, 0.5),
        ("quick", {}, 0.6),
        ("tot", {}, 0.5),
        ("multi-agent", {}, 0.5),
        ("plain", {"output_schema": {"type": "object"}}, 0.75),
        ("plain", {}, 1),
    ],
)
def test_a_job_writes_the_document_once_and_costs_less(run, mode, fields, share):
    cached, uncached = (run(model, mode=mode, **fields) for model in ("main", "uncached"))
    print(f"{mode}: {len(cached.usages)} calls, ${uncached.bill:.3f}, ${cached.bill:.3f}")
    assert float(cached.bill / uncached.bill) <= share
    assert sum(tokens > 20_000 for tokens in written(cached)) == (share < 1)


@pytest.mark.parametrize(
    ("mode", "fields"),
    [
        ("program", {}),
        ("react", {}),
        ("vote", {"options": {"samples": 1}}),
        ("vote", {"deadline_seconds": 600}),
        ("thought", {}),
        ("deliberate", {"query": HARD}),
    ],
)
def test_nothing_is_written_that_no_later_call_can_read(run, mode, fields):
    assert not any(written(run("main", mode=mode, **fields)))


def test_a_stage_that_alone_uses_a_model_writes_nothing(run):
    assert not any(written(run("priced", '[stages.thought]\nmodel = "main"', mode="quick"))[:1])


def test_each_turn_of_a_tool_loop_reads_all_that_the_last_one_sent(run):
    usages = run("priced", mode="react", **TOOLS).usages
    for before, after in pairwise(usages[1:]):
        assert after["cache_read_input_tokens"] == sum(before.values()) - before["output_tokens"]
