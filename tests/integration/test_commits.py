"""Writes that share a commit keep every guarantee, and none waits for another's trouble."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from decimal import Decimal
from functools import partial

import psycopg
import pytest

from harness import UNBOOKED, eventually
from ponder.errors import Unavailable
from ponder.records.messages.message import PromptMessage
from ponder.store.costs import ledger, spending
from ponder.store.postgres import notifications
from ponder.store.postgres.database import Database
from ponder.store.work import feed, leases, stages

WAITING = (
    "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


def running_stages(site, count, **fields):
    """There is no worker, so the test makes the transitions that one would."""
    jobs = [site.submit(mode="plain", **fields) for _ in range(count)]
    site.sql("UPDATE ponder.jobs SET status = 'running'")
    with site.database.transaction() as db:
        for job_id in jobs:
            stages.add(db, job_id, {"plain.1": "plain"})
    commits = site.database.commits
    return [leases.claim(commits, id, "plain.1", worker="w", seconds=600)[0] for id in jobs]


def think(database, lease, phase="execution"):
    said = {"summary": "", "content": "A thought.", "data": {}, "visibility": "full"}
    step = feed.NewStep(job_id=lease.job_id, stage=lease.key, type="thinking", phase=phase, **said)
    return feed.add_step_under(database.commits, lease, step)


def new_call(lease, usd):
    opening = ledger.ModelOpening(
        **dict.fromkeys(("asked", "endpoint", "cached_prefix", "temperature")),
        **dict.fromkeys(("operation", "run", "max_tokens", "reserved_tokens"), 1),
        **dict.fromkeys(("model", "provider_model", "prompt_version"), "scripted"),
        reserved_usd=Decimal(usd),
    )
    turns = [PromptMessage(role="user", parts=["Why?"])]
    return ledger.model_call(lease, opening, turns, "execution", "full")


def reserve(database, lease, usd, tenant="default"):
    call = new_call(lease, usd)
    return ledger.open_if_clear(
        database.commits, lease, call, tenant=tenant, needs_usd=Decimal(usd)
    )


@contextmanager
def uncommitted(site, query, *values):
    with psycopg.connect(site.url) as db:
        yield db.execute(query, values or None)


@contextmanager
def gathering(site, monkeypatch, count):
    """Holds the writes back until there are `count`, so that they surely share a commit."""
    batcher, held = site.database.commits._batcher, []

    def put(write, put=batcher.put):
        held.append(write)
        if len(held) == count:
            put(*held)

    monkeypatch.setattr(batcher, "handle_or_put", put)
    with ThreadPoolExecutor(count) as threads:
        yield threads


def test_many_jobs_writes_are_one_transaction_and_each_gets_its_own_result(site, monkeypatch):
    held = running_stages(site, 20)
    with gathering(site, monkeypatch, 20) as threads:
        steps = list(threads.map(lambda lease: think(site.database, lease), held))
    rows = site.sql("SELECT job_id, id, xmin::text FROM ponder.steps")
    assert {row[:2] for row in rows} == {
        (lease.job_id, s.id) for lease, s in zip(held, steps, strict=True)
    }
    assert len({row.xmin for row in rows}) == 1


def test_a_write_that_fails_or_has_lost_its_lease_spoils_no_other(site, monkeypatch):
    sound, faulty, lost = running_stages(site, 3)
    site.sql("UPDATE ponder.stages SET fence = 2 WHERE job_id = %s", lost.job_id)
    with gathering(site, monkeypatch, 3) as threads:
        asked = [(sound,), (faulty, None), (lost,)]
        done = [threads.submit(think, site.database, *each) for each in asked]
    assert done[0].result().number == 1
    assert isinstance(done[1].exception(), psycopg.errors.NotNullViolation)
    assert isinstance(done[2].exception(), leases.LeaseLost)
    assert site.sql("SELECT job_id FROM ponder.steps") == [(sound.job_id,)]


def test_a_locked_job_holds_up_only_its_own_write(site):
    locked, free = running_stages(site, 2)
    with ThreadPoolExecutor() as threads:
        with uncommitted(site, "SELECT FROM ponder.jobs WHERE id = %s FOR UPDATE", locked.job_id):
            waiting = threads.submit(think, site.database, locked)
            eventually(lambda: site.sql(WAITING))
            assert think(site.database, free).number == 1
            assert not waiting.done()
        assert waiting.result().number == 1


def test_many_writes_that_wait_for_one_job_leave_connections_for_the_others(site):
    locked, free = running_stages(site, 2)
    with ThreadPoolExecutor(12) as threads, closing(Database(site.url)) as database:
        with uncommitted(site, "SELECT FROM ponder.jobs WHERE id = %s FOR UPDATE", locked.job_id):
            waiting = [threads.submit(think, database, locked) for _ in range(12)]
            eventually(lambda: len(database.commits._alone._cond._waiters) == 7)
            assert think(database, free).number == 1
        assert sorted(each.result().number for each in waiting) == list(range(1, 13))


def test_a_lease_runs_from_the_end_of_any_wait_for_its_job(site):
    [lease] = running_stages(site, 1)
    site.sql("UPDATE ponder.stages SET status = 'pending'")
    claim = partial(leases.claim, site.database.commits, lease.job_id, lease.key, worker="w")
    with ThreadPoolExecutor() as threads:
        with uncommitted(site, "SELECT FROM ponder.jobs FOR UPDATE"):
            waiting = threads.submit(claim, seconds=0)
            eventually(lambda: site.sql(WAITING))
            [(waited_until,)] = site.sql("SELECT clock_timestamp()")
        assert waiting.result()
    assert site.sql("SELECT due_at > %s FROM ponder.stages", waited_until) == [(True,)]


def test_a_locked_budget_holds_up_only_its_own_tenant(site):
    for name in ("stuck", "other"):
        site.tenant(name, budget_usd=10)
    [stuck], [other] = (running_stages(site, 1, tenant=name) for name in ("stuck", "other"))
    with ThreadPoolExecutor() as threads:
        with uncommitted(site, "SELECT ponder.lock_allowances(%s)", stuck.job_id):
            waiting = threads.submit(reserve, site.database, stuck, 1, "stuck")
            eventually(lambda: site.sql(WAITING))
            assert reserve(site.database, other, 1, "other")
            assert not waiting.done()
        assert waiting.result()


def test_an_outage_fails_each_write_and_later_ones_go_through(site):
    [lease] = running_stages(site, 1)
    with closing(Database("postgresql://nobody@127.0.0.1:9/none")) as away:
        for _ in range(2):
            with pytest.raises(Unavailable):
                think(away, lease)
    assert think(site.database, lease).number == 1


def test_far_from_the_cap_a_reservation_waits_for_no_other(site):
    tenant = site.tenant(budget_usd=1024)
    first, second = running_stages(site, 2)
    with site.database.transaction() as db:
        assert db.exec_driver_sql("SELECT ponder.lock_budget(%s, 1)", (tenant.id,)).scalar()
        ledger.open_call(db, new_call(first, 1))
        assert reserve(site.database, second, 1)
    assert site.read(spending.of_tenant, tenant.id) == (0, 2)


@pytest.mark.parametrize(("spent", "usd"), [(0, 2), (961, 1)], ids=["large", "near-the-cap"])
def test_any_other_waits_until_it_can_see_them_all(site, spent, usd):
    tenant = site.tenant(budget_usd=1024)
    [lease] = running_stages(site, 1)
    with ThreadPoolExecutor() as threads:
        with uncommitted(site, "SELECT ponder.lock_budget(%s, 1)", tenant.id):
            site.sql("INSERT INTO ponder.spending VALUES (%s, now(), %s, 0)", tenant.id, spent)
            waiting = threads.submit(reserve, site.database, lease, usd)
            eventually(lambda: site.sql(WAITING))
            assert not waiting.done()
        assert waiting.result()


def test_a_change_of_budget_waits_for_the_reservations_that_measured_by_the_old_one(site):
    tenant = site.tenant(budget_usd=1024)
    with ThreadPoolExecutor() as threads:
        with uncommitted(site, "SELECT ponder.lock_budget(%s, 1)", tenant.id):
            changing = threads.submit(site.tenant, budget_usd=1)
            eventually(lambda: site.sql(WAITING))
        assert changing.result().budget_usd == 1


@pytest.mark.parametrize(
    ("limits", "fields"),
    [({"budget_usd": 1024}, {}), ({"user_budget_usd": 1024}, {"user": "ann"})],
    ids=["tenant", "user"],
)
def test_processes_that_race_for_a_budget_use_it_up_and_never_pass_it(site, limits, fields):
    site.tenant(**limits)
    held = running_stages(site, 16, **fields)
    databases = [site.enter_context(closing(Database(site.url))) for _ in range(8)]

    def spend(lease, database):
        while site.sql("SELECT count(*) FROM ponder.calls") < [(1024,)]:
            while reserve(database, lease, 1):
                pass

    with ThreadPoolExecutor(len(held)) as threads:
        list(threads.map(spend, held, databases * 2))
    assert site.sql("SELECT sum(reserved_usd) FROM ponder.calls") == [(1024,)]
    assert site.sql(UNBOOKED) == [(0,)]


def test_a_days_stripes_become_one_row_on_the_next_day_of_spend(site):
    tenant = site.tenant(budget_usd=100, budget_period="total")
    stripes = "SELECT %s, current_date - 3, 2, 1 FROM generate_series(1, 5)"
    site.sql(f"INSERT INTO ponder.spending {stripes}", tenant.id)
    assert reserve(site.database, *running_stages(site, 1), 4)
    days = "SELECT committed_usd, in_flight_usd FROM ponder.spending ORDER BY day"
    assert site.sql(days) == [(10, 5), (0, 4)]


@pytest.mark.parametrize("sender", ["this release", "an earlier one"])
def test_an_event_is_notified_once_it_can_be_read(site, sender):
    [lease] = running_stages(site, 1)
    with psycopg.connect(site.url, autocommit=True) as db:
        db.execute(f"LISTEN {notifications.CHANNEL}")
        if sender == "this release":
            with closing(Database(site.url)) as database:
                think(database, lease)
        else:
            db.execute("SELECT ponder.add_event(%s, 'reasoning.step')", [lease.job_id])
        [heard] = db.notifies(timeout=60, stop_after=1)
    assert heard.payload == notifications.payload_for(lease.job_id)
    assert site.sql("SELECT type FROM ponder.events") == [("reasoning.step",)]
