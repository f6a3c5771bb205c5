"""A stage's time queued, running and waiting. Hours pass by moving the record's times back."""

from datetime import timedelta

import pytest

from harness import eventually
from ponder.runtime.jobs import control
from ponder.runtime.upkeep.lost_leases import reclaim_stages
from ponder.store.work import jobs, leases, messages, stages
from ponder.testing import Failure, ToolCalls

HOUR = timedelta(hours=1)
TIMES = ("total_queued_ms", "total_running_ms", "total_waiting_ms")
STAMPS = ("created_at", "started_at", "finished_at", "due_at", "not_before", "timed_until")


def let_pass(site, hours):
    """With no trigger, because moving `not_before` would count as a change to the stage."""
    moved = ", ".join(f"{name} = {name} - %(span)s" for name in (*STAMPS, "ready_at"))
    with site.database.transaction() as db:
        db.exec_driver_sql("SET LOCAL session_replication_role = replica")
        db.exec_driver_sql(f"UPDATE ponder.stages SET {moved}", {"span": hours * HOUR})
        ended = "UPDATE ponder.jobs SET finished_at = finished_at - %(span)s"
        db.exec_driver_sql(ended, {"span": hours * HOUR})


def hours_of(site, job_id, key):
    """Also checks that the API agrees, and that an ended stage's times add up to its life."""
    query = "SELECT * FROM analytics.stage_timings WHERE request_id = %s AND stage = %s"
    [row] = site.sql(query, job_id, key)
    [summary] = [stage for stage in site.job(job_id).stages if stage.key == key]
    viewed, served = ([getattr(each, name) for name in TIMES] for each in (row, summary))
    if row.status in ("completed", "failed"):
        life = (row.finished_at - row.created_at) / timedelta(milliseconds=1)
        assert viewed == served
        assert sum(viewed) == pytest.approx(life, abs=0.501)
    hours = [tuple(round(ms / 3_600_000) for ms in each) for each in (viewed, served)]
    assert hours[0] == hours[1]
    return hours[0]


def act(site, transition, *arguments, **options):
    with site.database.transaction() as db:
        return transition(db, *arguments, **options)


def pending_stage(site):
    """There is no worker, so the test makes the transitions that one would."""
    job_id = site.submit(mode="plain")
    site.sql("UPDATE ponder.jobs SET status = 'running'")
    act(site, stages.add, job_id, {"plain.1": "plain"})
    return job_id


def claim(site, job_id, hours):
    commits = site.database.commits
    return leases.claim(commits, job_id, "plain.1", worker="w", seconds=hours * 3600)[0]


def test_the_times_cover_every_run_with_its_back_offs_and_crashes(site):
    job_id = pending_stage(site)
    let_pass(site, 1)
    act(site, messages.let_out, job_id, 1, resend_seconds=60)
    lease = claim(site, job_id, hours=1)
    let_pass(site, 2)  # The worker is late to renew, but lives.
    act(site, leases.release, lease, for_seconds=4 * 3600)
    let_pass(site, 3)
    assert hours_of(site, job_id, "plain.1") == (1, 2, 3)

    let_pass(site, 9)
    claim(site, job_id, hours=16)
    let_pass(site, 16 + 32)
    assert hours_of(site, job_id, "plain.1") == (1 + 8 + 32, 2 + 16, 4)
    with site.runtime.change() as change:
        reclaim_stages(site.runtime, change, jobs.lock(change.db, job_id))
    act(site, leases.complete, claim(site, job_id, hours=1), "done")
    let_pass(site, 100)
    assert hours_of(site, job_id, "plain.1") == (41, 18, 4)


def test_a_back_off_that_is_cut_short_and_a_cancelled_stage_count_no_further(site):
    job_id = pending_stage(site)
    act(site, leases.release, claim(site, job_id, hours=1), for_seconds=10 * 3600)
    let_pass(site, 1)
    act(site, messages.end_rests, job_id)
    let_pass(site, 2)
    control.cancel(site.database, job_id)
    let_pass(site, 4)
    assert hours_of(site, job_id, "plain.1") == (2, 0, 1)


def test_a_stage_that_was_not_timed_from_its_start_has_no_times(site):
    job_id = pending_stage(site)
    site.sql(
        "UPDATE ponder.stages SET (time_queued, time_running, time_waiting) = (NULL, NULL, NULL)"
    )
    act(site, leases.complete, claim(site, job_id, hours=1), "done")
    assert site.sql(f"SELECT {', '.join(TIMES)} FROM analytics.stage_timings") == [(None,) * 3]


@pytest.mark.parametrize("cause", ["approval", "budget", "failure"])
def test_a_stage_waits_until_it_may_go_on_and_is_queued_from_then(site, shop, cause):
    site.configure(shop.table("refund", "approval = true"))
    replies = {"approval": [ToolCalls(("refund", {"order": "7"}))], "failure": [Failure(401)]}
    site.model.script("react", *replies.get(cause, ()))
    money = {"budget_usd": 0.000001, "on_budget": "wait"} if cause == "budget" else {}
    job = site.run(mode="react", tools=["refund"], **money)
    key = job.stages[-1].key
    let_pass(site, 2)
    assert hours_of(site, job.id, key) == (0, 0, 0 if cause == "failure" else 2)

    site.sql("INSERT INTO ponder.pauses (kind, name) VALUES ('tenant', 'default')")
    if cause == "approval":
        site.client().approve(job.id, job.waits[0].id)
    else:
        site.client().resume(job.id, budget_usd=1)
    assert site.job(job.id).status == "queued"
    let_pass(site, 3)
    site.sql("DELETE FROM ponder.pauses")
    eventually(lambda: site.job(job.id).status == "completed")
    assert hours_of(site, job.id, key) == (3, 0, 2)
