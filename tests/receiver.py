"""A tenant's webhook receiver on loopback."""

import threading

from standardwebhooks import Webhook

from harness import eventually
from ponder.store.tenancy import destinations
from ponder.testing.loopback import LoopbackServer, QuietHandler


class Receiver(LoopbackServer):
    """It answers with each of `statuses` and then 204, but only while `answering` is set."""

    def __init__(self, site, tenant="default", role="submitter"):
        super().__init__(_ReceiverHandler)
        self.site, self.received, self.statuses = site, [], []
        self.retry_after = None
        self.answering = threading.Event()
        self.answering.set()
        url, tenant_id = f"{self.url}/hook", site.tenant(tenant).id
        with site.database.transaction() as db:
            self.webhook = Webhook(destinations.add(db, tenant_id, url, role).secret)

    def __exit__(self, *_):
        self.answering.set()
        super().__exit__()

    def verified(self, secret=None):
        """Every message, once none is owed."""
        webhook = Webhook(secret) if secret else self.webhook
        eventually(lambda: not self.site.sql("SELECT FROM ponder.outbox"))
        return [webhook.verify(body, headers) for headers, body in self.received]


class _ReceiverHandler(QuietHandler):
    def do_POST(self):
        self.server.received.append((dict(self.headers), self.body))
        self.server.answering.wait()
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 204)
        if self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
