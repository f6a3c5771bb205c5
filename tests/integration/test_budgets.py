"""Guarantee 3, and deadlines."""

from decimal import Decimal

import pytest

from harness import HARD, eventually, ponder_json
from ponder import PonderError
from ponder.runtime.jobs import control
from ponder.runtime.upkeep import deadlines
from ponder.runtime.upkeep.budget_waiters import BudgetWaiters
from ponder.testing import Disconnect, Hold, Text

REPLY = '{"reasoning": "r", "goal": "g", "steps": ["s"], "verdict": "accept", "answer": "Yes."}'


class Till:
    """A provider's own bill, at the scripted model's prices. It charges all that it could."""

    def __init__(self, model, most_output=10**6):
        self.charges, self.most_output = [], most_output
        for kind in ("thought", "planner", "critic", "answer"):
            model.script(kind, *[self.reply] * 200)

    def reply(self, request):
        tokens = len(request.prompt.encode()), min(request.body["max_tokens"], self.most_output)
        self.charges.append(Decimal(tokens[0] + 2 * tokens[1]) / 10**6)
        return Text(REPLY, usage={"prompt_tokens": tokens[0], "completion_tokens": tokens[1]})


def test_sixty_jobs_racing_on_two_workers_use_most_of_a_cap_and_never_pass_it(site, model):
    till, cap = Till(model, most_output=300), Decimal("0.05")
    site.tenant(budget_usd=cap)
    job_ids = [site.submit(mode="quick") for _ in range(60)]
    site.spawn_workers(2)
    eventually(lambda: not site.sql("SELECT FROM ponder.jobs WHERE finished_at IS NULL"), 170)

    assert cap * Decimal("0.9") < sum(till.charges) <= cap
    assert site.sql("SELECT sum(cost_usd) FROM analytics.calls") == [(sum(till.charges),)]
    assert {job.error and job.error.code for job in map(site.job, job_ids)} <= {
        None,
        "budget_exceeded",
    }


def test_a_job_held_back_only_by_anothers_reservation_goes_on_when_it_settles(site, model):
    site.tenant(budget_usd=Decimal("0.015"))
    model.script("thought", held := Hold())
    site.start_worker()
    first = site.submit(mode="quick", on_budget="fail")
    held.wait()
    second = site.submit(mode="quick", on_budget="fail")
    eventually(lambda: site.sql("SELECT FROM ponder.stages WHERE fence > 1"))
    assert len(model.requests) == 1
    held.release()
    assert [site.finish(job_id).status for job_id in (first, second)] == ["completed"] * 2


@pytest.mark.parametrize(
    ("budget", "asked"),
    [
        ("0.002", ["answer"]),
        ("0.012", ["thought", "answer"]),
        ("0.02", ["thought", "planner", "answer"]),
    ],
)
def test_adapting_drops_stages_says_which_and_still_answers(site, model, budget, asked):
    till = Till(model)
    job = site.run(HARD, budget_usd=budget)
    assert job.status == "completed"
    assert [request.kind for request in model.requests if request.kind != "critic"] == asked
    assert sum(till.charges) == job.metrics.total_cost_usd <= Decimal(budget)
    dropped = [stage.key for stage in job.stages if stage.status == "dropped"]
    assert "thought.3" in dropped
    assert [(each.stage, each.code) for each in job.result.dropped] == [
        (key, "budget_exceeded") for key in dropped
    ]
    assert "is kept for later calls." in job.result.dropped[0].message


@pytest.mark.parametrize("on_budget", ["adapt", "fail"])
def test_a_job_that_cannot_pay_for_its_answer_fails_and_resumes_with_more(site, model, on_budget):
    job = site.run(budget_usd="0.0001", on_budget=on_budget)
    assert (job.error.code, model.requests) == ("budget_exceeded", [])
    control.resume(site.runtime, job.id, budget_usd=Decimal(1))
    assert site.finish(job.id).status == "completed"


@pytest.mark.parametrize("budget", ["0.017", "0.02", "0.025", "0.03"])
def test_adapting_keeps_enough_for_the_output_too(site, model, budget):
    till = Till(model, most_output=900)
    model.script("output", till.reply)
    schema = {"type": "object", "description": "x" * 4000}
    job = site.run(budget_usd=budget, options={"passes": 5}, output_schema=schema)
    assert (job.status, sum(till.charges) <= Decimal(budget)) == ("completed", True)


def test_raising_a_tenants_cap_wakes_a_waiting_job(site):
    site.tenant(budget_usd=0)
    job = site.run(on_budget="wait")
    assert (job.status, job.waiting_for) == ("waiting", "budget")
    site.tenant(budget_usd=1)
    eventually(lambda: site.job(job.id).status == "completed")
    assert site.audit(job.id).result.dropped == []


@pytest.mark.parametrize(
    ("period", "days_ago", "status"),
    [
        ("daily", 0, "failed"),
        ("daily", 1, "completed"),
        ("monthly", 0, "failed"),
        ("monthly", 31, "completed"),
        ("total", 400, "failed"),
    ],
)
def test_a_budget_counts_only_its_own_period(site, period, days_ago, status):
    tenant = site.tenant(budget_usd=1, budget_period=period)
    day = "(now() AT TIME ZONE 'UTC')::date - %s"
    site.sql(f"INSERT INTO ponder.spending VALUES (%s, {day}, 1, 0)", tenant.id, days_ago)
    site.start_worker()
    job_id = site.submit(mode="quick")
    eventually(lambda: not site.job(job_id).active)
    assert site.job(job_id).status == status


def test_a_call_with_no_outcome_holds_its_reservation_until_it_is_settled(site, model):
    site.tenant(budget_usd=Decimal("0.01"))
    model.script("thought", Disconnect())
    job = site.run(mode="quick", on_budget="wait")
    assert (job.waiting_for, len(model.requests)) == ("budget", 1)

    [call] = ponder_json("calls", "--settle", "0.0005")
    assert (call["status"], call["reserved_usd"]) == ("unknown", float(job.metrics.reserved_usd))
    eventually(lambda: site.job(job.id).status == "completed")
    metrics = site.audit(job.id).metrics
    assert (metrics.total_cost_usd, metrics.reserved_usd) == (Decimal("0.00092"), 0)


def test_a_model_with_no_price_is_refused_under_a_budget(site, model):
    unpriced = f'[models.free]\nmodel = "openai/made-up"\napi_base = "{model.url}"\n'
    site.configure(unpriced + '[stages.planner]\nmodel = "free"')
    with pytest.raises(PonderError, match="no known price"):
        site.submit(model="free", budget_usd=1)
    assert site.run(budget_usd=1).error.code == "unknown_price"
    assert not site.asked("planner")


def test_near_its_deadline_a_job_drops_what_it_can(site, model):
    model.script("thought", held := Hold())
    site.start_worker()
    job_id = site.submit(HARD, deadline_seconds=600)
    held.wait()
    site.sql("UPDATE ponder.calls SET started_at = started_at - interval '5 min'")
    held.release()
    job = site.finish(job_id)
    assert [request.kind for request in model.requests] == ["thought", "answer"]
    assert {each.code for each in job.result.dropped} == {"deadline_near"}


def test_money_that_comes_after_the_deadline_does_not_lift_it(site):
    job_id = site.submit(deadline_seconds=600)
    site.sql(
        "UPDATE ponder.jobs SET status = 'waiting', waiting_for = 'budget', deadline = now(), "
        """error = '{"code": "budget_exceeded", "message": "Short."}', needed_usd = 0"""
    )
    BudgetWaiters(site.runtime)()
    assert site.job(job_id).status == "queued"
    deadlines.enforce(site.runtime)
    assert site.job(job_id).error.code == "deadline_exceeded"


def test_past_its_deadline_a_job_fails_whether_running_or_queued(site, model):
    model.script("thought", held := Hold())
    site.start_worker(concurrency=1)
    running = site.submit(deadline_seconds=600)
    held.wait()
    assert site.finish(site.submit(deadline_seconds=0.01)).error.code == "deadline_exceeded"
    site.sql("UPDATE ponder.jobs SET deadline = now() WHERE id = %s", running)
    assert site.finish(running).error.code == "deadline_exceeded"
    assert [call.status for call in site.calls(running)] == ["aborted"]

    control.resume(site.runtime, running)
    assert site.finish(running).status == "completed"
