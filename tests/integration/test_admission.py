"""One admission starts many jobs: those that so many admissions of one job each would have."""

from collections import Counter

import pytest

from ponder.records.request import Request
from ponder.runtime.roster import offers_of
from ponder.store.deployment import workers
from ponder.store.work import queue


def with_slots(site, slots):
    """There is no worker behind the row, so the jobs that start stay running."""
    site.sql("DELETE FROM ponder.workers")
    offers = offers_of(site.runtime.config, site.runtime.toolbox)
    with site.database.transaction() as db:
        workers.announce(db, workers.WorkerRow(["ponder"], offers, "w", slots), for_seconds=600)


def enqueue(site, count, tenant="default", **fields):
    submitter, request = site.submitter(tenant), Request.parse({"query": "Why?", **fields})
    return [submitter.submit(request).id for _ in range(count)]


def admit(site):
    with site.database.transaction() as db:
        return [job.id for job in queue.start_next(db)[0]]


def running(site):
    return Counter(
        name for (name,) in site.sql("SELECT tenant FROM analytics.chains WHERE status = 'running'")
    )


def test_it_fills_the_slots_by_priority_and_age_whatever_the_modes(site):
    with_slots(site, 5)
    early, late = enqueue(site, 2, mode="plain"), enqueue(site, 3, mode="quick")
    urgent = enqueue(site, 2, mode="plain", priority=9)
    assert admit(site) == [*urgent, *early, late[0]]
    assert admit(site) == []
    assert [event.type for event in site.events(late[0])] == ["reasoning.started"]


@pytest.mark.parametrize("most", [3, 256])
def test_the_tenant_with_the_fewest_running_catches_up_first(site, monkeypatch, most):
    narrow = queue._NEXT.sql.replace(str(queue._MOST_JOBS), str(most))
    monkeypatch.setattr(queue, "_NEXT", queue.Statement(narrow))
    with_slots(site, 6)
    enqueue(site, 12, "ahead")
    while admit(site):
        pass
    site.tenant("capped", max_running_jobs=2)
    for name, count in {"behind": 12, "capped": 5, "small": 1}.items():
        enqueue(site, count, name)
    with_slots(site, 17)
    while admit(site):
        pass
    assert running(site) == {"ahead": 7, "behind": 7, "capped": 2, "small": 1}


def test_with_more_tenants_than_slots_each_gets_its_turn(site):
    names = [f"tenant{number}" for number in range(6)]
    for name in names:
        enqueue(site, 3, name)
    with_slots(site, 2)
    served = Counter()
    for _ in range(6):
        assert len(admit(site)) == 2
        served += running(site)
        site.sql("DELETE FROM ponder.jobs WHERE status = 'running'")
    assert served == dict.fromkeys(names, 2)


def test_tenants_that_cannot_start_a_job_make_no_admission_smaller(site):
    with_slots(site, 40)
    for name in map("paused{}".format, range(8)):
        enqueue(site, 1, name)
        site.sql("INSERT INTO ponder.pauses (kind, name) VALUES ('tenant', %s)", name)
    free = enqueue(site, 40)
    assert admit(site) == free


def test_a_queued_job_that_is_locked_is_passed_over(site):
    with_slots(site, 1)
    locked, second = enqueue(site, 2)
    with site.database.transaction() as db:
        db.exec_driver_sql("SELECT FROM ponder.jobs WHERE id = %s FOR UPDATE", (locked,))
        assert admit(site) == [second]
