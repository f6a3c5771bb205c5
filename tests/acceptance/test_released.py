"""Programs written against a release keep working, and what it stored still opens."""

import json
from collections import Counter

import pytest

import ponder_migrations
from harness import eventually
from released import dumps, surface


def test_the_public_surface_is_as_it_was_pinned(site):
    found, pinned = surface.facts(site), surface.pinned()
    assert sorted(pinned - found) == [], "These were promised, and no longer hold."
    assert sorted(found - pinned) == [], "These are new. If they are to stay, run ops/pin."


def test_the_current_schema_has_a_dump(site):
    [(revision,)] = site.sql("SELECT version_num FROM ponder.alembic_version")
    assert (dumps.FOLDER / f"{revision}.sql.xz").exists(), "Run ops/pin."


@pytest.mark.parametrize("dump", sorted(dumps.FOLDER.glob("*.sql.xz")), ids=lambda path: path.name)
def test_a_released_database_migrates_whole_and_its_jobs_finish(site, model, shop, dump):
    dumps.restore(site, dump)
    with site.database.transaction() as db:
        ponder_migrations.upgrade(db)
    recorded, found = json.loads(dumps.readings_of(dump).read_text()), dumps.readings(site)
    assert {column: found.get(column) for column in recorded} == recorded
    paid = "SELECT request_id::text, stage FROM analytics.calls WHERE status = 'settled'"
    paid_before = set(map(tuple, site.sql(paid)))

    site.configure(dumps.tools(shop))
    site.tenant("acme", max_running_jobs=None)
    site.start_worker()
    client = site.client("acme")
    jobs = client.jobs(limit=100).data
    states = Counter(job.task_id for job in jobs)
    assert states["finished"] == states["budget"] == states["half-run"] >= 9
    for job in jobs:
        match job.task_id:
            case "budget" | "failed":
                client.resume(job.id, budget_usd=10)
            case "approval":
                client.approve(job.id, job.waits[0].id)
            case "question":
                client.answer(job.id, job.waits[0].id, "Because.")
                site.sql("UPDATE ponder.waits SET expires_at = now() WHERE waiting_for = 'time'")
            case "tool_result" | "effect":
                [wait] = eventually(lambda job=job: client.get(job.id).waits)
                client.tool_result(job.id, wait.id, "done")

    for job in jobs:
        client.wait(job.id, patient=True)
    assert {site.finish(job.id).status for job in jobs} == {"completed"}
    assert all(client.evidence(job.id).steps for job in jobs)
    assert not paid_before & {(request.request_id, request.stage) for request in model.requests}
    assert [run.tool for run in shop.runs] == ["refund"]
