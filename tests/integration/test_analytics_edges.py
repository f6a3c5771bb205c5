"""The views over stages that were dropped or reused, and costs that are not known."""

from decimal import Decimal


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
