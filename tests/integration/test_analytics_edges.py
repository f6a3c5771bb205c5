"""The views over stages that were dropped or reused, and costs that are not known."""

from decimal import Decimal

from harness import ROOT
from ponder.testing import Disconnect, Failure, Text


def test_a_dropped_pass_is_counted_in_its_chain_and_is_no_pass(site):
    site.run(options={"passes": 3})
    site.sql("UPDATE ponder.jobs SET budget_usd = 2, priority = 5")
    site.sql("DELETE FROM ponder.steps WHERE stage = 'thought.3'")
    site.sql("DELETE FROM ponder.calls WHERE stage = 'thought.3'")
    site.sql(
        "UPDATE ponder.stages SET status = 'dropped', output = NULL, error = %s WHERE key = %s",
        *('{"code": "over_budget"}', "thought.3"),
    )
    site.sql("""UPDATE ponder.jobs SET result = result || '{"plan": null}'""")

    chains = "SELECT budget_usd, priority, dropped_stages, passes, revisions FROM analytics.chains"
    assert site.sql(chains) == [(2, 5, 1, 3, None)]
    dropped = "SELECT stage, error_code FROM analytics.stage_timings WHERE status = 'dropped'"
    assert site.sql(dropped) == [("thought.3", "over_budget")]
    passes = "SELECT pass_number, is_last, verdict_after FROM analytics.passes ORDER BY 1"
    assert site.sql(passes) == [(1, False, None), (2, True, "accept")]


def test_a_reused_pass_costs_nothing_and_lowers_no_mean(site):
    site.run()
    fork = site.run().id
    site.sql("DELETE FROM ponder.calls WHERE job_id = %s AND stage = 'thought.1'", fork)
    site.sql("UPDATE ponder.stages SET reused = true WHERE job_id = %s AND key = 'thought.1'", fork)

    passes = "SELECT request_id, cost_usd, confidence_after FROM analytics.passes WHERE reused"
    assert site.sql(passes) == [(fork, 0, 0.8)]
    assert site.sql("SELECT duration_ms FROM analytics.stage_timings WHERE reused") == [(None,)]
    assert site.sql("SELECT mean_cost_usd FROM analytics.pass_value") == [(Decimal("0.00014"),)]


def test_a_call_with_no_known_cost_holds_its_reservation_and_never_counts_as_free(site):
    site.run(mode="quick")
    site.sql(
        "UPDATE ponder.calls SET status = 'unknown', cost_usd = NULL, reserved_usd = 0.5 "
        "WHERE stage = 'thought.1'"
    )
    daily = "SELECT sum(cost_usd) cost, sum(reserved_usd) held FROM analytics.tenant_costs_daily"
    assert site.sql(daily) == [(Decimal("0.00028"), Decimal("0.5"))]

    site.sql("UPDATE ponder.calls SET status = 'settled'")
    assert site.sql("SELECT cost_usd FROM analytics.passes") == [(None,)]
    timings = "SELECT cost_usd FROM analytics.stage_timings WHERE stage = 'thought.1'"
    assert site.sql(timings) == [(None,)]


def test_a_custom_stages_data_breaks_no_view(site):
    site.run(mode="quick")
    site.sql("UPDATE ponder.stages SET kind = 'custom' WHERE key = 'planner.1'")
    odd = '{"confidence": "high", "steps": 3, "issues": 1}'
    site.sql("UPDATE ponder.steps SET data = %s WHERE stage = 'planner.1'", odd)
    assert site.sql("SELECT stage FROM analytics.thoughts WHERE confidence > 0") == [("thought.1",)]
    assert site.sql("SELECT * FROM analytics.plan_steps") == []


def answer_of(site, name, *columns):
    found = site.sql((ROOT / f"ops/sql/{name}.sql").read_text("utf-8"))
    return [tuple(getattr(row, column) for column in columns) for row in found]


def test_one_unpriced_call_hides_no_other_cost(site):
    site.model.script("thought", Text("{}", usage=None), Disconnect())
    site.model.script("answer", Failure(401))
    job = site.run(mode="quick")
    calls = site.calls(job.id)
    settled = sum(call.cost_usd or 0 for call in calls)
    held = sum(call.reserved_usd for call in calls if call.cost_usd is None)
    assert min(settled, held) > 0

    figures = ("settled_usd", "held_usd", "unpriced_calls")
    chain = f"SELECT total_cost_usd, cache_saving_usd, {', '.join(figures)} FROM analytics.chains"
    assert site.sql(chain) == [(None, None, settled, held, 1)]
    for name in ("cost_by_user", "monthly_costs", "costliest_jobs", "failures", "stage_times"):
        totals = map(sum, zip(*answer_of(site, name, *figures), strict=True))
        assert list(totals) == [settled, held, 1], name
    assert sum(count for (count,) in answer_of(site, "wasted_calls", "unpriced_calls")) == 1
    assert answer_of(site, "savings", "jobs", "unknown_jobs") == [(1, 1)]


def test_what_a_cache_and_a_cascade_saved_stands_apart(site):
    entry = '[models.{0}]\nmodel = "openai/{0}"\napi_base = "{1}"\n'
    entry += "input_usd_per_mtok = {2}\noutput_usd_per_mtok = {2}\ncached_input_usd_per_mtok = 0\n"
    prices = {"a": 1, "b": 1, "strong": 20}
    site.configure("".join(entry.format(name, site.model.url, prices[name]) for name in prices))
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    cached = usage | {"prompt_tokens_details": {"cached_tokens": 50}}
    site.model.script("cascade-vote", *[Text('{"answer": "7"}', usage=cached)] * 2)
    job = site.run(mode="cascade", options={"panel": ["a", "b"], "fallback": "strong"})

    assert [call.cache_saving_usd for call in site.calls(job.id)] == [Decimal("0.00005")] * 2
    assert answer_of(site, "savings", "source", "saving_usd", "unknown_jobs") == [
        ("cache", Decimal("0.0001"), 0),
        ("cascade", Decimal("0.0024") - 2 * Decimal("0.00007"), 0),
    ]
