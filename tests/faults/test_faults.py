"""Guarantees 1 and 2, with workers that are killed, frozen and cut off."""

import signal
from dataclasses import replace

import pytest

from harness import HARD, eventually
from ponder.runtime.context import Delivery
from ponder.runtime.upkeep import lost_leases
from ponder.store.work import jobs
from ponder.testing import Hold
from ponder_workers.canvas import Canvas

BROKEN_PLAN = {"goal": "Move", "steps": [{"id": "1", "description": "Go", "dependencies": ["9"]}]}


def holder(site, job_id):
    [name] = [stage.worker for stage in site.job(job_id).stages if stage.status == "running"]
    return name


def test_a_job_survives_kill_9_and_repeats_only_the_call_in_flight(site, model):
    model.script("planner", BROKEN_PLAN, second_call := Hold())
    workers = site.spawn_workers(2)
    job_id = site.submit()
    second_call.wait()
    workers[holder(site, job_id)].kill()

    job = site.finish(job_id)
    assert job.status == "completed"
    first, lost, repeated = site.calls(job_id, "planner.1")
    assert [first.status, lost.status, repeated.status] == ["settled", "unknown", "settled"]
    assert (lost.cost_usd, job.metrics.reserved_usd) == (None, lost.reserved_usd)
    assert len(model.requests) == job.metrics.llm_calls == 7
    assert sum(step.type == "notice" for step in site.steps(job_id)) == 1


def test_a_frozen_workers_late_reply_settles_its_row_and_changes_nothing_else(site, model):
    model.script("thought", held := Hold({"reasoning": "Stale."}), {"reasoning": "Fresh."})
    workers = site.spawn_workers(2)
    job_id = site.submit(mode="quick")
    held.wait()
    frozen = workers[holder(site, job_id)]
    frozen.send_signal(signal.SIGSTOP)
    held.release()
    before = site.finish(job_id)
    assert site.calls(job_id)[0].status == "unknown"

    frozen.send_signal(signal.SIGCONT)
    eventually(lambda: site.calls(job_id)[0].status == "settled")
    frozen.terminate()
    assert frozen.wait() == 0
    after = site.audit(job_id)
    assert after.result.thoughts[0]["reasoning"] == "Fresh."
    assert (after.result, after.metrics.total_steps) == (before.result, before.metrics.total_steps)
    assert after.metrics.total_tokens == before.metrics.total_tokens + 120
    assert after.metrics.reserved_usd == 0


def test_two_workers_share_one_jobs_chord(site, model):
    model.script("critic", first := Hold(), second := Hold())
    workers = site.spawn_workers(2, "--concurrency", 1)
    job_id = site.submit()
    first.wait()
    second.wait()
    first.release()
    second.release()
    job = site.finish(job_id)
    assert {stage.worker for stage in job.stages if stage.kind == "critic"} == set(workers)
    assert (job.status, job.metrics.llm_calls) == ("completed", 5)


def test_a_worker_told_to_stop_finishes_its_call_first(site, model):
    model.script("thought", held := Hold())
    [worker] = site.spawn_workers(1).values()
    job_id = site.submit(mode="quick")
    held.wait()
    worker.terminate()
    eventually(lambda: "Stopping" in next(site.folder.glob("worker-*.log")).read_text())
    held.release()
    assert worker.wait() == 0

    site.start_worker()
    assert site.finish(job_id).metrics.llm_calls == 3


def test_a_job_survives_redis_flushed_with_its_message_queued(site, model):
    model.script("critic", first := Hold())
    site.start_worker(concurrency=1)
    job_id = site.submit(HARD)
    first.wait()
    eventually(lambda: site.redis.llen("ponder"))
    site.redis.flushall()
    first.release()
    job = site.finish(job_id)
    assert (job.status, len(model.requests)) == ("completed", 8)


def test_a_chord_whose_count_is_flushed_still_advances_the_job(site, model):
    model.script("critic", first := Hold(), second := Hold())
    site.start_worker()
    job_id = site.submit()
    first.wait()
    second.wait()
    site.redis.flushall()
    first.release()
    second.release()
    assert (site.finish(job_id).status, len(model.requests)) == ("completed", 5)


def test_messages_delivered_twice_run_each_stage_once(site, model, monkeypatch):
    dispatch = Canvas.dispatch

    def repeat(canvas, delivery):
        for copy in (delivery, delivery, replace(delivery, chord=False)):
            dispatch(canvas, copy)

    monkeypatch.setattr(Canvas, "dispatch", repeat)
    job = site.run(HARD)
    kinds = {stage.key: stage.kind for stage in job.stages}
    site.runtime.broker.dispatch(Delivery(site.read(jobs.read, job.id), kinds))
    site.run(mode="quick")
    assert site.audit(job.id) == job
    assert (job.status, job.metrics.llm_calls, len(model.requests)) == ("completed", 8, 11)


def test_a_job_survives_every_connection_being_dropped(site, model):
    model.script("planner", held := Hold())
    site.start_worker()
    job_id = site.submit()
    held.wait()
    site.redis.client_kill_filter(_type="normal", skipme=True)
    site.sql(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )
    held.release()
    assert (site.finish(job_id).status, len(model.requests)) == ("completed", 5)


def test_a_call_that_outlasts_the_lease_keeps_it(site, model):
    model.script("thought", slow := Hold())
    site.start_worker()
    job_id = site.submit(mode="quick")
    slow.wait()
    eventually(lambda: site.sql("SELECT FROM ponder.stages WHERE now() > started_at + '6 s'"))
    slow.release()
    assert site.finish(job_id).metrics.llm_calls == 3


@pytest.mark.parametrize(
    ("lost_before", "status"),
    [(lost_leases.MAX_LOST_LEASES - 2, "completed"), (lost_leases.MAX_LOST_LEASES - 1, "failed")],
)
def test_a_stage_that_keeps_losing_its_worker_fails_its_job(site, lost_before, status):
    site.sql("INSERT INTO ponder.workers VALUES ('dead', '{ponder}', 1, now() + '1 min')")
    job_id = site.submit(mode="quick")
    site.sql(
        "INSERT INTO ponder.stages (job_id, key, kind, position, status, due_at, lost_leases) "
        "VALUES (%s, 'thought.1', 'thought', 0, 'running', now(), %s)",
        job_id,
        lost_before,
    )
    site.start_worker()
    job = site.finish(job_id)
    assert (job.status, job.error and job.error.code) in {
        ("completed", None),
        ("failed", "worker_lost"),
    }
    assert job.status == status
