"""Sends the outbox, signed as Standard Webhooks. A message arrives at least once."""

import asyncio
import json
import logging
import random
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, Future, wait
from datetime import UTC, datetime
from functools import cached_property
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import NamedTuple

import httpx
from sqlalchemy import Connection
from standardwebhooks import Webhook

from ponder.concurrency import BackgroundLoop
from ponder.errors import Unavailable
from ponder.models.failures import retry_after
from ponder.runtime.readers.visibility import Viewer
from ponder.store.postgres.database import Database
from ponder.store.tenancy import destinations, outbox
from ponder.store.tenancy.outbox import WebhookMessage

logger = logging.getLogger(__name__)

RETRY_SECONDS = (1, 5, 30, 300, 1800, 7200, 18_000, 36_000, 86_400)
_TIMEOUT_SECONDS = 20
_JITTER = 0.25
"""Messages that failed together must not all return together."""
_AT_ONCE = 500
_FOR_ONE_DESTINATION = 20
_MOST_REFILLS = 50
"""In one call, so that a process which is stopping need not wait for a backlog."""


class _Answer(NamedTuple):
    status: int | str
    """Or else the name of what went wrong."""
    retry_after: float = 0


class Courier:
    """Keeps a few messages in flight to each destination, so that each goes at its own pace.

    Any number of processes may run one.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._in_flight: dict[Future[_Answer], WebhookMessage] = {}
        self._loop: BackgroundLoop | None = None

    def __call__(self) -> None:
        for _ in range(_MOST_REFILLS):
            self._record_answers()
            self._send_due()
            if not wait(self._in_flight, 0.1, FIRST_COMPLETED).done:
                return

    def close(self) -> None:
        """A message that is still unanswered comes due again."""
        if self._loop:
            wait(self._in_flight, 1)
            try:
                self._record_answers()
            except Unavailable:
                logger.warning("Some webhooks that were delivered will be sent again.")
            self._loop.close()

    def _send_due(self) -> None:
        with self._database.statements() as db:
            if not outbox.any_due(db):
                return
        sending = Counter(message.webhook_id for message in self._in_flight.values())
        with self._database.transaction() as db:
            messages = outbox.claim_due(
                db,
                limit=_AT_ONCE - len(self._in_flight),
                each=_FOR_ONE_DESTINATION,
                sending=sending,
                seconds=2 * _TIMEOUT_SECONDS,
            )
            contents = [_data_of(db, each) for each in messages]
        for message, data in zip(messages, contents, strict=True):
            head = {"type": message.event, "timestamp": message.created_at.isoformat()}
            body = json.dumps(head | {"data": data})
            self._loop = self._loop or BackgroundLoop("webhooks", at_close=self._http.aclose)
            self._in_flight[self._loop.submit(_post(self._http, message, body))] = message

    def _record_answers(self) -> None:
        for answer in [each for each in self._in_flight if each.done()]:
            message = self._in_flight[answer]
            error = answer.exception()
            outcome = _Answer(type(error).__name__) if error else answer.result()
            with self._database.transaction() as db:
                _record(db, message, outcome)
            del self._in_flight[answer]

    @cached_property
    def _http(self) -> httpx.AsyncClient:
        # Tenants may share a host, so no cookie is kept.
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=()))
        limits = httpx.Limits(max_connections=_AT_ONCE, max_keepalive_connections=0)
        return httpx.AsyncClient(timeout=None, limits=limits, cookies=no_cookies)


def _data_of(db: Connection, message: WebhookMessage) -> object:
    if message.job is None:
        return message.notice
    return Viewer(None, message.role).shown(db, [message.job])[0].model_dump(mode="json")


def _record(db: Connection, message: WebhookMessage, answer: _Answer) -> None:
    if answer.status in range(200, 300):
        outbox.delivered(db, message)
    elif answer.status == 410:
        logger.warning("Webhook %s answered 410 Gone, and was removed.", message.webhook_id)
        destinations.remove(db, message.webhook_id)
    else:
        seconds = _delay(message.attempts, answer.retry_after)
        outbox.postpone(db, message, str(answer.status), seconds=seconds)


def _delay(attempts: int, asked: float) -> float | None:
    """None once there is to be no other attempt."""
    if attempts > len(RETRY_SECONDS):
        return None
    least = max(RETRY_SECONDS[max(attempts, 1) - 1], asked)
    return least * random.uniform(1, 1 + _JITTER)


async def _post(http: httpx.AsyncClient, message: WebhookMessage, body: str) -> _Answer:
    now, secrets = datetime.now(UTC), filter(None, (message.secret, message.old_secret))
    signatures = (Webhook(secret).sign(str(message.id), now, body) for secret in secrets)
    headers = {
        "content-type": "application/json",
        "webhook-id": str(message.id),
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
    async with (
        asyncio.timeout(_TIMEOUT_SECONDS),
        http.stream("POST", message.url, content=body, headers=headers) as response,
    ):
        return _Answer(response.status_code, retry_after(response.headers, most=RETRY_SECONDS[-1]))
