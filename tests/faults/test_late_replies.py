"""A lost worker's reply is recorded just after its successor has looked for one."""

import pytest

from harness import eventually
from ponder.runtime.stage.abort import Abort
from ponder.runtime.upkeep import lost_leases
from ponder.testing import Hold, ToolCalls
from shop import Gate

EXPIRE = "UPDATE ponder.stages SET due_at = now() WHERE key = %s AND fence = 1 RETURNING key"


@pytest.fixture(autouse=True)
def long_leases(monkeypatch):
    """A slow import must not pass for an outage, after which upkeep waits for part of a lease."""
    monkeypatch.setenv("PONDER_LEASE_SECONDS", "600")
    monkeypatch.setattr(lost_leases, "_OUTAGE_SECONDS", 600)


def overtake(site, monkeypatch, job_id, key, let_the_reply_go):
    """Take a stage from its worker, and have the reply land between the rerun's look and call."""
    check = Abort.check

    def check_once_the_reply_is_in(abort):
        let_the_reply_go()
        eventually(lambda: site.calls(job_id, key)[0].status == "settled")
        check(abort)

    monkeypatch.setattr(Abort, "check", check_once_the_reply_is_in)
    # The heartbeat may renew the lease before upkeep sees that it has run out.
    eventually(lambda: site.sql(EXPIRE, key) == [])
    assert site.finish(job_id).status == "completed"


def test_the_model_is_not_asked_again(site, model, monkeypatch):
    model.script("plain", held := Hold())
    site.start_worker()
    job_id = site.submit(mode="plain")
    held.wait()
    overtake(site, monkeypatch, job_id, "plain.1", held.release)
    assert len(model.requests) == 1


def test_the_tool_is_not_run_again(site, model, shop, monkeypatch):
    site.configure(shop.table("find", 'safety = "read"'))
    shop.script("find", gate := Gate())
    model.script("react", ToolCalls(("find", {"order": "7"})))
    site.start_worker()
    job_id = site.submit(mode="react", tools=["find"])
    gate.wait()
    overtake(site, monkeypatch, job_id, "tool.1", gate.opened.set)
    assert len(shop.runs) == 1
