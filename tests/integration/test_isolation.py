"""Guarantee 7: whatever one job or backlog does, other work goes on."""

import asyncio
import re
import sys

import pytest

from fault_suite.measures.hazards import COPY_JOB
from harness import EASY, eventually, ponder
from ponder import ReasoningEngine, Result, Task, parallel, stage, strategy
from ponder.runtime import guard
from ponder.runtime.jobs import advance
from ponder.runtime.upkeep import deadlines
from ponder.store import chains
from ponder.store.deployment import pauses
from ponder.store.work import queue
from ponder.testing import Failure, Hold
from ponder.testing.processes import until

QUEUED_STAGES = "SELECT FROM ponder.stages WHERE status = 'pending' AND due_at < 'infinity'"


def second_model(site, more=""):
    site.configure(f'[models.other]\nmodel = "openai/other"\napi_base = "{site.model.url}"\n{more}')


class Unspeakable(Exception):
    def __str__(self):
        raise self


class Odd(Result):
    extra: object


def fail(error):
    raise error


def spin():
    while True:
        pass


def ring():
    found = []
    found.append(found)
    return found


def nest(depth):
    return [nest(depth - 1)] if depth else []


MISDEEDS = {
    "an object": (lambda: object(), "JSON"),
    "a ring": (ring, "JSON"),
    "bad bytes": (lambda: b"\xff", "JSON"),
    "deep lists": (lambda: nest(150), "deep"),
    "a long text": (lambda: "x" * 60_000_000, "characters"),
    "an error": (lambda: fail(KeyError("a bug")), "KeyError: 'a bug'"),
    "a group": (lambda: fail(ExceptionGroup("tasks", [KeyError("inner")])), "KeyError: 'inner'"),
    "a null byte": (lambda: fail(ValueError("a\x00b")), "ValueError: a"),
    "no message": (lambda: fail(Unspeakable()), "Unspeakable"),
    "an exit": (lambda: sys.exit(3), "SystemExit"),
    "an interrupt": (lambda: fail(KeyboardInterrupt()), "KeyboardInterrupt"),
    "a cancellation": (lambda: fail(asyncio.CancelledError()), "CancelledError"),
    "recursion": (lambda: nest(10**6), "RecursionError"),
    "a loop": (spin, "ran for over"),
}


@stage("pause_for_breath")
def pause_for_breath(engine: ReasoningEngine) -> int:
    return 1


@strategy("misbehaves")
async def misbehaves(task: Task) -> Result:
    when, _, misdeed = task.query.partition(": ")
    if when == "later":
        await pause_for_breath()
    return Odd(answer="An answer.", confidence=None, extra=MISDEEDS[misdeed][0]())


@pytest.mark.parametrize("when", ["at once", "later"])
def test_whatever_a_strategy_raises_or_returns_fails_that_job_alone(site, monkeypatch, when):
    monkeypatch.setattr(guard, "MAX_SECONDS", 10)
    bad = {name: site.submit(f"{when}: {name}", mode="misbehaves") for name in MISDEEDS}
    beside = site.submit(mode="quick", tenant="other")
    site.start_worker(concurrency=2)
    assert site.finish(beside).status == "completed"
    for name, job_id in bad.items():
        job = site.finish(job_id)
        assert (job.status, job.error.code) == ("failed", "strategy_error"), name
        assert MISDEEDS[name][1] in job.error.message, name
    assert site.run(mode="quick").status == "completed"


@pytest.mark.parametrize(("limit", "cap"), [("requests_per_minute = 2", None), ("", None), ("", 2)])
def test_jobs_that_rest_on_one_model_keep_back_none_for_another(site, model, limit, cap):
    second_model(site, limit)
    site.tenant(max_running_jobs=cap)
    if not limit:
        model.script("plain", *[Failure(429, retry_after=600)] * 20)
    site.start_worker(concurrency=8 if cap else 2)
    limited = [site.submit(mode="plain", model="other") for _ in range(20)]
    resting = "SELECT FROM ponder.stages WHERE not_before > now() + '10 s'"
    eventually(lambda: len(site.sql(resting)) == 2)
    assert site.run(mode="quick").status == "completed"
    assert site.job(limited[-1]).status == "queued"
    assert len(site.sql(resting)) == 2


def test_a_long_wait_to_try_again_is_named_and_a_resume_ends_it(site, model):
    model.script("plain", Failure(429, retry_after=3000))
    site.tenant(max_running_jobs=1)
    site.start_worker()
    resting, behind = site.submit(mode="plain"), site.submit(mode="plain")
    eventually(lambda: site.sql("SELECT FROM ponder.stages WHERE not_before > now()"))
    [stage] = site.job(resting).stages
    assert f"tries again at {stage.not_before.astimezone():%T}" in ponder("show", resting).stdout
    advice = " ".join(ponder("doctor").stdout.split())
    assert re.search(r"scripted has 1 job waiting up to \d\d minutes", advice)
    assert "The tenant default is at its --max-running-jobs" in advice
    assert "1 job was" in ponder("resume", "--status", "running", "--model", "scripted").stdout
    assert [site.finish(each).status for each in (resting, behind)] == ["completed"] * 2


@stage("branch")
def branch(engine: ReasoningEngine) -> str:
    return engine.call_llm("Say something.")


@strategy("fans_out")
async def fans_out(task: Task) -> Result:
    return Result(answer=str(len(await parallel(branch() for _ in range(60)))), confidence=None)


def test_another_tenant_waits_for_one_round_of_a_wide_jobs_stages(site, model, monkeypatch):
    def replay_slowly(bookmark, real=advance._replay):
        if bookmark.job.mode == "plain":  # The wide job refills its slots meanwhile.
            eventually(lambda: len(site.asked("branch")) >= 7)
            until(lambda: site.sql(QUEUED_STAGES), 0.5)
        return real(bookmark)

    monkeypatch.setattr(advance, "_replay", replay_slowly)
    model.script("branch", *(holds := [Hold("Something.") for _ in range(60)]))
    site.start_worker(concurrency=4)
    wide = site.submit(mode="fans_out")
    holds[3].wait()
    assert site.sql(QUEUED_STAGES) == []
    narrow = site.submit(mode="plain", tenant="other")
    for hold in holds[:4]:
        hold.release()
    assert site.finish(narrow).status == "completed"
    assert len(site.asked("branch")) <= 8
    for hold in holds:
        hold.release()
    assert site.finish(wide).result.answer == "60"


def test_a_stage_that_is_merely_queued_is_not_sent_again(site, model):
    model.script("branch", *(holds := [Hold("Something.") for _ in range(60)]))
    site.start_worker(concurrency=2)
    site.submit(mode="fans_out")
    holds[1].wait()
    queued = site.submit(mode="plain", tenant="other")
    eventually(lambda: site.redis.llen("ponder") == 1)
    due = "SELECT FROM ponder.jobs WHERE id = %s AND advance_by <= now()"
    for _ in range(3):
        site.sql("UPDATE ponder.jobs SET advance_by = now() WHERE id = %s", queued)
        eventually(lambda: not site.sql(due, queued))
    assert site.redis.llen("ponder") == 1


def pages_to_admit(site):
    """How many pages of jobs and their indexes Postgres reads to find that nothing can start."""
    read = """
        SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class
        WHERE relnamespace = 'ponder'::regnamespace AND starts_with(relname, 'jobs')
    """
    with site.database.transaction() as db:
        assert queue.start_next(db) == ([], False)
        before = db.exec_driver_sql(read).scalar()
        queue.start_next(db)
        return db.exec_driver_sql(read).scalar() - before


def test_admission_reads_no_more_for_a_paused_models_backlog(site):
    second_model(site)
    with site.database.transaction() as db:
        pauses.add(db, "model", "other", None)
    site.start_worker()
    site.sql(COPY_JOB, 20_000, site.submit(mode="plain", model="other"))
    site.sql("ANALYZE ponder.jobs")
    assert 0 < pages_to_admit(site) < 100
    assert site.run(mode="plain").status == "completed"


def test_admission_passes_over_idle_tenants(site):
    site.sql("INSERT INTO ponder.tenants (name) SELECT generate_series(1, 1000)")
    site.start_worker()
    assert site.run(mode="plain").status == "completed"
    site.sql("ANALYZE ponder.jobs, ponder.tenants")
    assert 0 < pages_to_admit(site) < 100


def test_a_crowd_that_waits_for_budget_delays_no_other_tenants_waiter(site):
    for name in ("crowd", "other"):
        site.tenant(name, budget_usd=0)
    first, lone = (
        site.run(mode="plain", tenant=name, on_budget="wait") for name in ("crowd", "other")
    )
    site.sql(COPY_JOB, 20_000, first.id)
    site.tenant("other", budget_usd=1)
    eventually(lambda: site.job(lone.id).status == "completed")
    assert site.sql("SELECT count(*) FROM ponder.jobs WHERE waiting_for = 'budget'") == [(20_001,)]


@pytest.mark.parametrize("fault", ["raises", "hangs"])
def test_a_duty_that_fails_stops_no_other(site, model, monkeypatch, fault):
    hang = Hold()
    spoiled = (lambda _: fail(KeyError())) if fault == "raises" else lambda _: model._hold(hang)
    monkeypatch.setattr(deadlines, "enforce", spoiled)
    model.script("plain", Failure(500))
    job_id = site.submit(mode="plain")
    site.start_worker()
    assert site.finish(job_id).status == "completed"
    hang.release()


def test_a_page_of_a_search_reads_a_bounded_number_of_jobs(site, monkeypatch):
    monkeypatch.setattr(chains, "SEARCHED_AT_ONCE", 10)
    oldest = site.submit("a zebra")
    for _ in range(25):
        site.submit(EASY)
    http, cursor, pages = site.http(), {}, []
    while cursor is not None:
        page = http.get("/v1/jobs", params={"search": "zebra", **cursor}).json()
        pages.append([job["id"] for job in page["data"]])
        cursor = page["next_cursor"] and {"cursor": page["next_cursor"]}
    assert pages == [[], [], [str(oldest)]]
    assert [job.id for job in site.client().jobs(search="zebra").data] == [oldest]
