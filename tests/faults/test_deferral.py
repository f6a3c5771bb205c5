"""A built-in stage commits its reply with what it makes of it, and never at the reply's cost."""

import pytest

import ponder
from harness import HARD
from ponder.errors import Unavailable
from ponder.models.transport import completion
from ponder.reasoning.grading.matching.agreement import COMPARISONS
from ponder.reasoning.stages.deliberation.thought import Thought, think
from ponder.reasoning.stages.reflection import Evaluation
from ponder.reasoning.strategy import STRATEGIES
from ponder.runtime import roster
from ponder.runtime.jobs.handover import Handover
from ponder.runtime.stage import deferral
from ponder.store.work import feed, jobs
from ponder.testing import Hold
from ponder_workers import slots

COMMITS = """
    SELECT (SELECT xmin::text FROM ponder.calls WHERE stage = key) AS reply,
        (SELECT xmin::text FROM ponder.steps WHERE stage = key AND operation = 1) AS step,
        xmin::text AS ending
    FROM ponder.stages WHERE key = %s
"""
PENDING = "SELECT stage FROM ponder.calls WHERE status = 'pending'"
RERUNS = "SELECT key FROM ponder.stages WHERE fence > 1"


@pytest.fixture(autouse=True)
def long_leases(monkeypatch):
    """So that a busy machine causes no rerun."""
    monkeypatch.setenv("PONDER_LEASE_SECONDS", "600")


@ponder.strategy("thinks-twice")
async def thinks_twice(task):
    thought = await think(task, earlier=[await think(task)])
    return ponder.Result(answer=thought.reasoning, confidence=None)


@ponder.stage("lenient")
def lenient(engine, task, answer, path) -> Evaluation:
    return Evaluation(passed=True, feedback="")


@pytest.mark.parametrize("thinking", ["", "Let me see."], ids=["plain", "thinking model"])
def test_a_links_reply_step_and_end_are_one_commit(site, monkeypatch, thinking):
    monkeypatch.setattr(roster, "_FRESH_SECONDS", 600)
    monkeypatch.setattr(completion, "thinking_of", lambda _: thinking)
    assert site.run(mode="quick").status == "completed"
    [commits] = site.sql(COMMITS, "thought.1")
    assert (len(set(commits)), site.sql(RERUNS)) == (1, [])


def test_a_members_reply_goes_with_its_step(site):
    job = site.run(HARD, mode="deliberate")
    [commits] = site.sql(COMMITS, next(each.key for each in job.stages if each.kind == "critic"))
    assert commits.reply == commits.step != commits.ending


def test_under_a_users_strategy_a_reply_is_committed_as_it_comes(site):
    assert site.run(mode="thinks-twice").status == "completed"
    [commits] = site.sql(COMMITS, "thought.1")
    assert len(set(commits)) == 3


def test_a_reply_is_committed_as_it_comes_where_a_users_policy_may_follow(site):
    assert site.run(mode="reflexion", options={"evaluator": "lenient"}).status == "completed"
    [commits] = site.sql(COMMITS, "react.1")
    assert len(set(commits)) == 3


def test_a_users_comparison_runs_only_once_the_replies_are_committed(site, monkeypatch):
    seen = []
    monkeypatch.setitem(COMPARISONS, "peek", lambda *_: not seen.append(site.sql(PENDING)))
    route = {"name": "audited", "panel": ["scripted"], "fallback": "scripted", "compare": "peek"}
    route |= {"audit": 1, "tolerance": 2, "confidence": 90}
    measured = {"questions": 300, "marks": "none", "cost_share": 0.5, "allowed_disagreement": 0.02}
    site.http().post("/v1/routes", json=route | {"measured": measured}).raise_for_status()
    assert site.run(mode="cascade", options={"route": "audited"}).status == "completed"
    assert (len(site.asked("cascade-audit")), seen[-1]) == (1, [])


def test_a_full_worker_commits_a_reply_before_it_looks_at_the_queues(site, monkeypatch):
    seen = []
    monkeypatch.setattr(slots, "_TURN_SECONDS", 0)
    monkeypatch.setattr(
        slots.CelerySlots, "_queues_are_empty", lambda _: not seen.append(site.sql(PENDING))
    )
    site.start_worker(concurrency=1)
    assert site.finish(site.submit(mode="quick")).status == "completed"
    assert seen
    assert not any(seen)


def test_an_outage_between_a_stages_code_and_its_end_costs_no_call(site, model, monkeypatch):
    def away_once(*_):
        monkeypatch.setattr(Handover, "worker_for", worker_for)
        raise Unavailable("database_unreachable", "Postgres is away.")

    model.script("thought", held := Hold())
    site.start_worker()
    job_id, worker_for = site.submit(mode="quick"), Handover.worker_for
    held.wait()
    monkeypatch.setattr(Handover, "worker_for", away_once)
    held.release()
    assert site.finish(job_id).status == "completed"
    assert (site.sql(RERUNS), len(site.asked("thought"))) == ([("thought.1",)], 1)


def test_no_mode_foresees_a_wrong_number_by_itself(site, caplog):
    caplog.set_level("INFO", deferral.__name__)
    site.start_worker()
    modes = [mode for mode, each in STRATEGIES.items() if each.is_built_in and mode != "cascade"]
    ids = [site.submit(HARD, mode=mode, options={"memory": "on"}) for mode in modes]
    assert {site.finish(job_id).status for job_id in ids} == {"completed"}
    assert [each for each in caplog.records if each.name == deferral.__name__] == []


def test_a_step_that_takes_the_foreseen_number_costs_a_rerun_and_no_call(site, model, caplog):
    caplog.set_level("INFO", deferral.__name__)
    model.script("thought", held := Hold())
    site.start_worker()
    job_id = site.submit(mode="quick")
    held.wait()
    with site.database.transaction() as db:
        jobs.lock(db, job_id)
        feed.add_notice(db, job_id, "thought.1", "aside", "An aside.", "execution", "full")
    held.release()

    assert site.finish(job_id).status == "completed"
    assert (site.sql(RERUNS), len(site.asked("thought"))) == ([("thought.1",)], 1)
    assert "so it runs again" in caplog.text
    [thought] = [step for step in site.steps(job_id) if "pass_number" in step.data]
    [(output,)] = site.sql("SELECT output FROM ponder.stages WHERE key = 'thought.1'")
    assert output["step_number"] == thought.number


def refuse_the_step(site, _):
    site.sql("ALTER TABLE ponder.steps ADD CHECK (type <> 'thinking')")


def break_the_stage(_, monkeypatch):
    monkeypatch.setattr(Thought, "step_data", lambda _: 1 / 0)


@pytest.mark.parametrize("spoil", [refuse_the_step, break_the_stage])
def test_a_reply_is_recorded_although_its_stage_then_fails(site, model, monkeypatch, spoil):
    model.script("thought", held := Hold())
    site.start_worker()
    job_id = site.submit(mode="quick")
    held.wait()
    spoil(site, monkeypatch)
    held.release()
    assert site.finish(job_id).error.code == "stage_error"
    assert [call.status for call in site.calls(job_id)] == ["settled"]
