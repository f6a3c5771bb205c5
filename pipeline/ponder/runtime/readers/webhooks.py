"""Sends the outbox, signed as Standard Webhooks. A message arrives at least once."""

import asyncio
import json
import logging
from datetime import UTC, datetime

import httpx
from standardwebhooks import Webhook

from ponder.runtime.readers.visibility import Viewer
from ponder.store.database import Database
from ponder.store.tenancy import outbox
from ponder.store.tenancy.outbox import WebhookMessage

logger = logging.getLogger(__name__)

RETRY_SECONDS = (1, 5, 30, 300, 1800, 7200, 18_000, 36_000, 86_400)
_TIMEOUT_SECONDS = 10
_AT_ONCE = 100
_FOR_ONE_DESTINATION = 20
"""So that a destination which hangs costs the others one time-out, whatever its backlog."""


def deliver(database: Database) -> None:
    """Send what is due. Any number of processes may do this at once."""
    while True:
        with database.transaction() as db:
            if not outbox.any_due(db):
                return
            messages = outbox.claim_due(
                db, limit=_AT_ONCE, each=_FOR_ONE_DESTINATION, seconds=3 * _TIMEOUT_SECONDS
            )
            jobs = [Viewer(None, m.role).redact(db, [m.job])[0] for m in messages]
        if not messages:
            return
        bodies = [
            {
                "type": m.event,
                "timestamp": m.created_at.isoformat(),
                "data": job.model_dump(mode="json"),
            }
            for m, job in zip(messages, jobs, strict=True)
        ]
        outcomes = asyncio.run(_post_all(messages, list(map(json.dumps, bodies))))
        for message, outcome in zip(messages, outcomes, strict=True):
            _record(database, message, outcome)
        if not all(isinstance(outcome, int) for outcome in outcomes):
            return


def _record(database: Database, message: WebhookMessage, outcome: int | str) -> None:
    with database.transaction() as db:
        if isinstance(outcome, int) and 200 <= outcome < 300:
            outbox.delivered(db, message)
        elif outcome == 410:
            logger.warning("Webhook %s answered 410 Gone, and was removed.", message.webhook_id)
            outbox.gone(db, message)
        else:
            wait = next(iter(RETRY_SECONDS[message.attempts - 1 :]), None)
            outbox.postpone(db, message, str(outcome), seconds=wait)


async def _post_all(messages: list[WebhookMessage], bodies: list[str]) -> list[int | str]:
    async with httpx.AsyncClient(timeout=None) as http:
        pairs = zip(messages, bodies, strict=True)
        return await asyncio.gather(*(_post(http, message, body) for message, body in pairs))


async def _post(http: httpx.AsyncClient, message: WebhookMessage, body: str) -> int | str:
    """The status that the destination answered, or the name of what went wrong."""
    now = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": str(message.id),
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(message.secret).sign(str(message.id), now, body),
    }
    try:
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            http.stream("POST", message.url, content=body, headers=headers) as response,
        ):
            return response.status_code
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
        return type(error).__name__
