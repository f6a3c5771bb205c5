import pytest
from standardwebhooks import Webhook

from harness import eventually
from ponder.runtime.jobs import control
from ponder.store.tenancy import outbox
from ponder.testing.loopback import LoopbackServer, QuietHandler


class Receiver(QuietHandler):
    def do_POST(self):
        body = self.read_body()
        self.server.received.append((dict(self.headers), body))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 204)
        self.end_headers()


@pytest.fixture
def receiver(site):
    with LoopbackServer(Receiver) as server:
        server.received, server.statuses = [], []
        url, tenant = f"{server.url}/hook", site.tenant()
        with site.database.transaction() as db:
            server.webhook = Webhook(outbox.add_destination(db, tenant.id, url, "submitter"))
        yield server


def verified(site, receiver):
    eventually(lambda: not site.sql("SELECT FROM ponder.outbox"))
    return [receiver.webhook.verify(body, headers) for headers, body in receiver.received]


def test_a_webhook_is_signed_redacted_and_retried_under_one_id(site, receiver):
    site.configure('[visibility.steps]\nthinking = "hidden"')
    receiver.statuses.append(500)
    site.run(tenant="other")
    job = site.run(task_id="t-1", metadata={"order": 7})

    first, second = verified(site, receiver)
    assert first == second
    assert len({headers["webhook-id"] for headers, _ in receiver.received}) == 1
    assert (first["type"], first["data"]["id"]) == ("reasoning.completed", str(job.id))
    assert (first["data"]["task_id"], first["data"]["metadata"]) == ("t-1", {"order": 7})
    assert "A scripted thought" not in str(first)


def test_one_destinations_backlog_does_not_crowd_out_anothers(site, receiver):
    with site.database.transaction() as db:
        outbox.add_destination(db, site.tenant("small").id, "http://127.0.0.1:9/", "viewer")
    for tenant in ["default"] * 5 + ["small"]:
        control.cancel(site.database, site.submit(tenant=tenant))
    with site.database.transaction() as db:
        batch = outbox.claim_due(db, limit=3, each=2, seconds=30)
    assert sorted(message.job.tenant for message in batch) == ["default", "default", "small"]


def test_a_job_that_waits_says_so(site, receiver):
    site.run(budget_usd=0, on_budget="wait")
    [message] = verified(site, receiver)
    assert (message["type"], message["data"]["waiting_for"]) == ("reasoning.waiting", "budget")


def test_a_destination_that_is_gone_is_removed(site, receiver):
    receiver.statuses.append(410)
    site.run()
    assert len(verified(site, receiver)) == 1
    assert not site.sql("SELECT FROM ponder.webhooks")
