"""A strategy may catch a stage's failure, or have the stage tried again."""

import pytest

from harness import eventually
from ponder import GiveUp, Result, StageFailed, Task, parallel, stage, strategy
from ponder.runtime.jobs import control
from ponder.testing import Failure, Hold
from shop import Gate

REFUSED = Failure(400, "No.")
BREAKS = []


@stage("risky")
def risky(engine, word: str = "") -> str:
    return engine.call_llm(f"Say {word}.")


@stage("paying")
def paying(engine) -> str:
    if BREAKS:
        raise ConnectionError(BREAKS.pop())
    order = engine.call_llm("Which order?")
    return f"{engine.call_tool('refund', {'order': order}).value} {engine.call_llm('And now?')}"


@stage("doomed")
def doomed(engine, code: str) -> str:
    raise GiveUp(code, f"It is {code}.")


@stage("echoing")
def echoing(engine, text: str) -> str:
    return text


async def alone():
    try:
        return await risky()
    except StageFailed as failure:
        told = await echoing(f"{failure.code} in {failure.stage}")
        return f"{told}, {await risky()}"


async def beside():
    try:
        return await parallel([risky(), doomed("first"), doomed("second")])
    except StageFailed as failure:
        return await echoing(failure.message)


async def compensated():
    try:
        return await doomed("hopeless")
    except StageFailed:
        await echoing("undone")
        raise


async def retried():
    return await parallel([risky("a").retry(times=2, backoff_seconds=0.01), echoing("b")])


async def tidy():
    async def branch():
        try:
            return await risky().retry()
        finally:
            await echoing("tidied")

    return await parallel([branch(), branch()])


async def repaid():
    return await paying().retry(times=1, backoff_seconds=0)


@strategy("catching")
async def catching(task: Task) -> Result:
    return Result(answer=str(await globals()[task.query]()), confidence=None)


def statuses(job):
    return {each.key: each.status for each in job.stages}


def test_a_caught_failure_stays_failed_through_a_resume_and_a_fork(site, model):
    model.script("risky", REFUSED, REFUSED, "Fine.", "Forked.")
    job = site.run("alone", mode="catching")
    assert (job.status, job.error.stage) == ("failed", "risky.2")
    control.resume(site.runtime, job.id)
    job = site.finish(job.id)
    assert job.result.answer == "request_rejected in risky.1, Fine."
    assert statuses(job) == {"risky.1": "failed", "echoing.1": "completed", "risky.2": "completed"}
    assert "request_rejected" in site.notices(job.id)["stage_failed"]
    fork = site.finish(site.client().fork(job.id, stage="risky.2").id)
    assert fork.result.answer == "request_rejected in risky.1, Forked."


def test_parallel_raises_its_first_failure_once_the_others_have_finished(site, model):
    model.script("risky", held := Hold("Late."))
    site.start_worker()
    job_id = site.submit("beside", mode="catching")
    held.wait()
    eventually(lambda: list(statuses(site.job(job_id)).values()).count("failed") == 2)
    assert site.job(job_id).status == "running"
    held.release()
    job = site.finish(job_id)
    assert (job.result.answer, statuses(job)["parallel.1/0/risky.1"]) == (
        "It is first.",
        "completed",
    )


def test_a_failure_that_is_raised_again_fails_the_job(site):
    job = site.run("compensated", mode="catching")
    assert (job.error.code, statuses(job)["echoing.1"]) == ("hopeless", "completed")


@pytest.mark.parametrize(("on_budget", "status"), [("fail", "failed"), ("wait", "waiting")])
def test_an_empty_budget_is_not_caught(site, on_budget, status):
    job = site.run("alone", mode="catching", budget_usd=0, on_budget=on_budget)
    assert (job.status, job.error.code, len(job.stages)) == (status, "budget_exceeded", 1)


def test_retry_gives_up_after_its_tries_and_a_resume_makes_one_more(site, model):
    model.script("risky", REFUSED, REFUSED, REFUSED, "a")
    job = site.run("retried", mode="catching")
    assert (job.error.stage, len(model.requests)) == ("parallel.1/0/risky.3", 3)
    control.resume(site.runtime, job.id)
    assert site.finish(job.id).result.answer == "['a', 'b']"


@pytest.mark.parametrize(("order", "code"), [("7", None), ("8", "stage_changed")])
def test_a_retry_repeats_no_effect(site, model, shop, order, code):
    site.configure(shop.table("refund"))
    model.script("paying", "7", REFUSED, order, "Done.")
    job = site.run("repaid", mode="catching", tools=["refund"])
    assert (job.error and job.error.code, shop.ran("refund")) == (code, [{"order": "7"}])
    assert code or job.result.answer == "{'done': 'refund'} Done."


def test_a_retry_keeps_a_failed_tools_idempotency_key(site, model, shop):
    site.configure(shop.table("refund", 'safety = "idempotent"\nmax_attempts = 1'))
    shop.script("refund", 503)
    model.script("paying", "7", REFUSED, "7", "Done.")
    assert site.run("repaid", mode="catching", tools=["refund"]).status == "completed"
    first, second = (run.headers["Idempotency-Key"] for run in shop.runs)
    assert first == second


def test_a_retry_needs_approval_for_an_effect_whose_outcome_is_hidden(site, model, shop):
    site.configure(shop.table("refund"))
    shop.script("refund", gate := Gate())
    model.script("paying", "7", "7")
    site.start_worker()
    job_id = site.submit("repaid", mode="catching", tools=["refund"])
    gate.wait()
    control.interrupt(site.runtime, job_id)
    BREAKS.append("once")
    control.resume(site.runtime, job_id)
    assert (site.finish(job_id).waiting_for, len(shop.runs)) == ("approval", 1)
    assert "an earlier try" in site.notices(job_id)["approval_needed"]


def test_a_finally_block_may_await_inside_a_branch(site, model):
    model.script("risky", "a", "a")
    job = site.run("tidy", mode="catching")
    assert (job.result.answer, len(job.stages)) == ("['a', 'a']", 4)


def test_the_back_off_doubles_up_to_an_hour():
    tries, delays = risky().retry(times=20, backoff_seconds=1000).__await__(), []
    delays.append(next(tries).delay_seconds)
    delays += [tries.throw(StageFailed("no", "No.")).delay_seconds for _ in range(4)]
    assert delays == [0, 1000, 2000, 3600, 3600]
