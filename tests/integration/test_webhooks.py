import pytest

from harness import eventually
from ponder.runtime.jobs import control
from ponder.runtime.readers import webhooks
from ponder.store.tenancy import destinations, outbox
from receiver import Receiver


@pytest.fixture
def receiver(site):
    return site.enter_context(Receiver(site))


def test_a_webhook_is_signed_redacted_and_retried_under_one_id(site, receiver):
    site.configure('[visibility.steps]\nthinking = "hidden"')
    receiver.statuses.append(500)
    site.run(tenant="other")
    job = site.run(task_id="t-1", metadata={"order": 7})

    first, second = receiver.verified()
    assert first == second
    assert len({headers["webhook-id"] for headers, _ in receiver.received}) == 1
    assert (first["type"], first["data"]["id"]) == ("reasoning.completed", str(job.id))
    assert (first["data"]["task_id"], first["data"]["metadata"]) == ("t-1", {"order": 7})
    assert "A scripted thought" not in str(first)


def test_one_destinations_backlog_does_not_crowd_out_anothers(site, receiver):
    with site.database.transaction() as db:
        destinations.add(db, site.tenant("small").id, "http://127.0.0.1:9/", "viewer")
    for tenant in ["default"] * 5 + ["small"]:
        control.cancel(site.database, site.submit(tenant=tenant))
    with site.database.transaction() as db:
        batch = outbox.claim_due(db, limit=3, each=2, sending={}, seconds=30)
    assert sorted(message.job.tenant for message in batch) == ["default", "default", "small"]


def test_a_job_that_waits_says_so(site, receiver):
    site.run(budget_usd=0, on_budget="wait")
    [message] = receiver.verified()
    assert (message["type"], message["data"]["waiting_for"]) == ("reasoning.waiting", "budget")


def test_a_destination_that_is_gone_is_removed(site, receiver):
    receiver.statuses.append(410)
    site.run()
    assert len(receiver.verified()) == 1
    assert not site.sql("SELECT FROM ponder.webhooks")


def test_a_receiver_that_hangs_keeps_no_message_from_another(site, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "_TIMEOUT_SECONDS", 600)
    hanging = site.enter_context(Receiver(site, "stuck"))
    hanging.answering.clear()
    for _ in range(25):
        control.cancel(site.database, site.submit(tenant="stuck"))
    site.start_worker()
    eventually(lambda: len(hanging.received) == 20)
    for _ in range(45):
        control.cancel(site.database, site.submit())
    eventually(lambda: len(receiver.received) == 45)
    assert len(hanging.received) == 20
