"""Postgres that hangs or goes away, and stages that kill their workers."""

from contextlib import closing

import pytest

from fault_suite.relay import TcpRelay
from harness import eventually
from ponder.errors import Unavailable
from ponder.store.postgres.database import Database
from ponder.testing import Hold


@pytest.fixture
def relay(site):
    return site.enter_context(closing(TcpRelay(site.url)))


def test_a_connection_that_hangs_is_given_up(relay):
    with closing(Database(relay.url)) as database:
        with pytest.raises(Unavailable), database.transaction(seconds=0.5) as db:  # noqa: PT012
            relay.go_silent()
            db.exec_driver_sql("SELECT 1")
        for _ in range(2):  # The second finds its pooled connection silent, and takes another.
            with database.transaction(seconds=3) as db:
                assert (
                    db.exec_driver_sql("SHOW idle_in_transaction_session_timeout").scalar() == "10s"
                )
            relay.go_silent()


@pytest.mark.parametrize("is_long", [False, True], ids=["just down", "long down"])
def test_a_reply_that_comes_while_postgres_is_down_is_recorded_and_not_asked_for_again(
    site, model, relay, monkeypatch, is_long
):
    monkeypatch.setenv("PONDER_DATABASE_URL", relay.url)
    monkeypatch.setenv("PONDER_LEASE_SECONDS", "10")
    model.script("thought", held := Hold())
    site.start_worker()
    job_id = site.submit(mode="quick")
    held.wait()
    relay.cut()
    if is_long:
        eventually(lambda: site.deployment.canvas.roster.is_stale)
    held.release()
    eventually(lambda: site.sql("SELECT FROM ponder.stages WHERE due_at < now() + '6 s'"))
    site.sql("UPDATE ponder.stages SET due_at = now()")
    relay.refusing = False
    assert site.finish(job_id).status == "completed"
    assert [call.status for call in site.calls(job_id)] == ["settled"] * 3


def test_a_worker_runs_one_suspect_stage_at_a_time(site, model):
    model.script("plain", first := Hold())
    site.sql("ALTER TABLE ponder.stages ALTER lost_leases SET DEFAULT 2")
    site.start_worker()
    jobs = [site.submit(mode="plain") for _ in range(2)]
    first.wait()
    eventually(lambda: site.sql("SELECT FROM ponder.stages WHERE fence > 1"))
    site.sql("ALTER TABLE ponder.stages ALTER lost_leases SET DEFAULT 0")
    assert site.run(mode="quick").status == "completed"
    assert len(site.asked("plain")) == 1
    first.release()
    assert {site.finish(job_id).status for job_id in jobs} == {"completed"}
