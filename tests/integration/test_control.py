"""Admitting, cancelling, parking and resuming jobs, with strategies of the tests' own."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from harness import eventually, ponder_json
from ponder import PonderError, ReasoningEngine, parallel, stage, strategy
from ponder.reasoning.stages.deliberation.thought import think
from ponder.records.result import Result
from ponder.runtime.jobs import control
from ponder.runtime.jobs.advance import Advancer
from ponder.runtime.jobs.handover import Handover
from ponder.store.deployment.workers import Abilities
from ponder.store.work import advances
from ponder.testing import Failure, Hold
from ponder_workers.slots import CelerySlots


@stage("remark")
def remark(engine: ReasoningEngine, text: str) -> int:
    if text == "raise":
        raise KeyError("a bug")
    return engine.add_step("aside", text).number


async def think_then_remark(task, text):
    await think(task)
    return await remark(text)


@strategy("branches")
async def branches(task):
    await parallel([think_then_remark(task, "first"), think_then_remark(task, "second")])
    return Result(answer="Both.", confidence=1, path=[])


@strategy("wide")
async def wide(task):
    numbers = await parallel(remark(task.query) for _ in range(40))
    return Result(answer=str(sum(numbers)), confidence=1, path=[])


def test_jobs_wait_in_postgres_until_a_slot_is_free(site, model):
    model.script("thought", first := Hold(), second := Hold())
    job_ids = [site.submit(mode="quick") for _ in range(5)]
    assert {site.job(job_id).status for job_id in job_ids} == {"queued"}
    assert site.redis.llen("ponder") == 0

    site.start_worker(concurrency=2)
    first.wait()
    second.wait()
    assert [site.job(job_id).status for job_id in job_ids] == ["running"] * 2 + ["queued"] * 3
    first.release()
    second.release()
    assert {site.finish(job_id).status for job_id in job_ids} == {"completed"}


def test_coroutine_branches_never_wait_for_each_other(site, model):
    model.script("parallel.1/0/thought.1", slow := Hold())
    site.start_worker()
    job_id = site.submit(mode="branches")
    eventually(lambda: any(step.content == "second" for step in site.steps(job_id)))
    slow.release()
    assert site.finish(job_id).result.answer == "Both."


def test_steps_written_at_once_are_numbered_without_gaps(site):
    assert site.run(mode="wide").result.answer == str(sum(range(1, 41)))


def test_advancing_at_once_from_many_threads_adds_each_stage_once(site):
    site.start_worker()
    job_id = site.submit()

    slots = CelerySlots(site.deployment.canvas, [], 0)
    advancer = Advancer(site.runtime, Abilities([], None), Handover("none", slots))

    def keep_advancing(_):
        while site.job(job_id).active:
            site.read(advances.owe, job_id)
            advancer.advance(job_id)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(keep_advancing, range(3)))
    assert site.finish(job_id).metrics.llm_calls == 5


def test_a_bug_in_a_stage_fails_the_job_with_its_cause(site):
    job = site.run("raise", mode="wide")
    assert (job.error.code, job.error.message) == (
        "stage_error",
        "The stage raised KeyError: 'a bug'",
    )


def test_a_failed_critic_lets_its_neighbour_finish_so_resuming_pays_for_one_call(site, model):
    model.script("parallel.1/0/critic.1", failing := Hold(Failure(401)))
    model.script("parallel.1/1/critic.1", neighbour := Hold())
    site.start_worker()
    job_id = site.submit()
    neighbour.wait()
    failing.release()
    eventually(lambda: "failed" in [stage.status for stage in site.job(job_id).stages])
    assert site.job(job_id).status == "running"
    neighbour.release()
    assert site.finish(job_id).error.stage == "parallel.1/0/critic.1"

    control.resume(site.runtime, job_id)
    assert site.finish(job_id).status == "completed"
    assert len(site.asked("critic")) == 3


def test_a_failure_does_not_wait_for_a_neighbours_retry(site, model):
    model.script("critic", Failure(429, retry_after=600), Failure(401))
    assert site.run().error.code == "bad_key"


def test_cancelling_aborts_the_call_and_frees_the_worker(site, model):
    model.script("thought", never := Hold())
    site.start_worker(concurrency=1)
    job_id = site.submit(mode="quick")
    never.wait()
    control.cancel(site.database, job_id)

    assert site.run(mode="quick").status == "completed"
    job, [call] = site.audit(job_id), site.calls(job_id)
    assert (job.status, call.status, call.error_code) == ("cancelled", "aborted", "cancelled")
    assert job.metrics.reserved_usd == call.reserved_usd > 0


def test_an_ended_job_stays_ended(site):
    cancelled = site.submit()
    control.cancel(site.database, cancelled)
    control.cancel(site.database, cancelled)
    assert [event.type for event in site.events(cancelled)] == ["reasoning.aborted"]
    with pytest.raises(PonderError, match="is cancelled"):
        control.resume(site.runtime, cancelled)
    with pytest.raises(PonderError, match="is completed"):
        control.cancel(site.database, site.run().id)


def test_interrupting_aborts_the_call_until_the_job_is_resumed(site, model):
    model.script("thought", never := Hold())
    site.start_worker(concurrency=1)
    job_id = site.submit(mode="quick")
    never.wait()
    control.interrupt(site.runtime, job_id)
    assert site.audit(job_id).waiting_for == "operator"
    control.resume(site.runtime, job_id)
    assert site.finish(job_id).status == "completed"
    assert [call.status for call in site.calls(job_id, "thought.1")] == ["aborted", "settled"]


@pytest.mark.parametrize("settled_by_hand", [False, True])
def test_a_reply_that_outlives_its_lease_settles_its_row_and_is_used(site, model, settled_by_hand):
    model.script("thought", late := Hold({"reasoning": "Late, but paid for."}))
    site.start_worker(concurrency=1)
    job_id = site.submit(mode="quick")
    late.wait()

    def lease_was_lost():
        site.sql("UPDATE ponder.stages SET due_at = now() WHERE status = 'running'")
        return site.calls(job_id)[0].status == "unknown"

    eventually(lease_was_lost)
    if settled_by_hand:
        assert len(ponder_json("calls", "--settle", "0.5")) == 1
    late.release()
    assert site.finish(job_id).result.thoughts[0]["reasoning"] == "Late, but paid for."
    [call] = site.calls(job_id, "thought.1")
    assert (call.status, call.cost_usd) == ("settled", Decimal("0.00014"))


def test_a_job_that_its_code_no_longer_fits_is_parked(site, model):
    model.script("planner", planning := Hold())
    site.start_worker()
    job_id = site.submit()
    planning.wait()
    site.sql("UPDATE ponder.jobs SET mode = 'wide'")
    planning.release()
    job = site.finish(job_id)
    assert (job.status, job.waiting_for) == ("waiting", "operator")
    assert "expected stage complexity.1, found parallel.1/0/remark.1" in job.error.message

    site.sql("UPDATE ponder.jobs SET mode = 'deliberate'")
    control.resume(site.runtime, job_id)
    assert site.finish(job_id).metrics.llm_calls == 5
