"""A shared commit makes only the usual case of a transition, and leaves any other untouched."""

from dataclasses import replace
from uuid import uuid4

import pytest

from ponder import Result
from ponder.store.costs import prompts
from ponder.store.work import leases, stages
from ponder.testing import Hold, ToolCalls

FIRST, SECOND = "parallel.1/0/plain.1", "parallel.1/1/plain.1"
RESULT = Result(answer="Because.", confidence=None)


def leased(site, *keys):
    """There is no worker, so the test makes the transitions that one would."""
    job_id = site.submit(mode="plain")
    site.sql("UPDATE ponder.jobs SET status = 'running'")
    with site.database.transaction() as db:
        stages.add(db, job_id, dict.fromkeys(keys, "plain"))
    commits = site.database.commits
    return [leases.claim(commits, job_id, key, worker="w", seconds=600).lease for key in keys]


def statuses(site):
    return [row.status for row in site.sql("SELECT status FROM ponder.stages ORDER BY position")]


def test_only_the_last_of_a_parallel_leaves_its_job_owed_an_advance(site):
    *members, _ = leased(site, FIRST, SECOND, "parallel.10/0/plain.1")
    owed = []
    for lease in members:
        assert leases.complete_member(site.database.commits, lease, "Yes.", "parallel.1")
        owed += site.sql("SELECT advance_by IS NOT NULL FROM ponder.jobs")
    assert (owed, statuses(site)) == ([(False,), (True,)], ["completed", "completed", "running"])


@pytest.mark.parametrize(
    "change",
    [
        "status = 'pending', due_at = 'infinity'",
        "status = 'waiting'",
        "status = 'stopped'",
        "status = 'failed', error = '{}'",
    ],
)
def test_a_member_beside_a_stage_that_needs_care_is_left_running(site, change):
    first, _ = leased(site, FIRST, SECOND)
    site.sql(f"UPDATE ponder.stages SET {change} WHERE key = %s", SECOND)
    assert not leases.complete_member(site.database.commits, first, "Yes.", "parallel.1")
    assert statuses(site)[0] == "running"


def test_a_lost_lease_ends_neither_a_member_nor_a_job(site):
    [lease] = leased(site, FIRST)
    commits, lost = site.database.commits, replace(lease, fence=0)
    assert not leases.complete_member(commits, lost, "Yes.", "parallel.1")
    assert not leases.complete_last(commits, lost, "Yes.", RESULT)
    assert (statuses(site), site.job(lease.job_id).status) == (["running"], "running")


def test_a_job_ends_with_its_last_stage(site):
    [lease] = leased(site, "plain.1")
    assert leases.complete_last(site.database.commits, lease, "Yes.", RESULT)
    job = site.job(lease.job_id)
    assert (job.status, job.result.answer, statuses(site)) == (
        "completed",
        "Because.",
        ["completed"],
    )
    assert site.sql("SELECT type FROM ponder.events ORDER BY number") == [
        ("reasoning.graph.updated",),
        ("reasoning.completed",),
    ]


def test_a_job_that_dropped_a_stage_is_left_to_end_with_the_list_of_them(site):
    _, last = leased(site, "plain.1", "plain.2")
    why = '{"code": "budget_exceeded", "message": ""}'
    site.sql("UPDATE ponder.stages SET status = 'dropped', error = %s WHERE key = 'plain.1'", why)
    assert not leases.complete_last(site.database.commits, last, "Yes.", RESULT)
    assert statuses(site) == ["dropped", "running"]


def test_a_prompt_is_whole_although_a_restore_lost_the_call_before_it(site, model, shop):
    """The worker remembers what that call stored, and Postgres no longer has it."""
    site.configure(shop.table("look", 'safety = "read"'))
    look = ToolCalls(("look", {"order": "7"}))
    model.script("react", held := Hold(look), "It has shipped.")
    site.start_worker()
    job_id = site.submit(mode="react", tools=["look"])
    held.wait()
    last_parts = site.runtime.last_parts
    last_parts.note(job_id, uuid4(), last_parts.of(job_id).digests)
    site.sql("DELETE FROM ponder.prompt_parts")
    held.release()
    assert site.finish(job_id).status == "completed"
    [(outline,)] = site.sql("SELECT prompt FROM ponder.calls WHERE stage = 'react.2'")
    stored = dict(site.sql("SELECT digest, content FROM ponder.prompt_parts"))
    sent = model.requests[-1].body["messages"]
    assert [each["content"] for each in prompts.shown(outline, stored)] == [
        each["content"] or "" for each in sent
    ]
