"""Webhook destinations, and the messages that are owed to them."""

import base64
import secrets
from collections.abc import Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from ponder.errors import PonderError
from ponder.records.base import Record
from ponder.records.event import EventType
from ponder.records.job import Job, Role
from ponder.records.text import storable
from ponder.store import chains
from ponder.store.clock import NOW, after
from ponder.store.statements import Statement, as_json
from ponder.store.tables import jobs, outbox, webhooks

_ANY_DUE = Statement("SELECT true FROM ponder.outbox WHERE due_at <= statement_timestamp() LIMIT 1")
_LOCK_DUE = Statement("""
    SELECT due.id FROM ponder.webhooks w, LATERAL (
        SELECT id, due_at FROM ponder.outbox
        WHERE webhook_id = w.id AND due_at <= statement_timestamp() ORDER BY due_at
        LIMIT %(each)s - coalesce((%(sending)s::jsonb ->> w.id::text)::integer, 0)
        FOR UPDATE SKIP LOCKED
    ) due
    ORDER BY row_number() OVER (PARTITION BY w.id ORDER BY due_at) LIMIT %(limit)s
""")


class Destination(Record):
    url: str
    role: Role
    undelivered: int
    last_error: str | None


class WebhookMessage(Record):
    id: UUID
    event: str
    attempts: int
    created_at: datetime
    webhook_id: int
    url: str
    secret: str
    role: Role
    job: Job | None
    notice: dict[str, Any] | None


def add_destination(db: Connection, tenant_id: int, url: str, role: Role) -> str:
    """Returns the signing secret. Adding a destination again replaces its secret."""
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    row = insert(webhooks).values(tenant_id=tenant_id, url=url, secret=secret, role=role)
    new = {"secret": secret, "role": role}
    db.execute(row.on_conflict_do_update(index_elements=["tenant_id", "url"], set_=new))
    return secret


def remove_destination(db: Connection, tenant_id: int, url: str) -> None:
    if not db.execute(delete(webhooks).filter_by(tenant_id=tenant_id, url=url)).rowcount:
        raise PonderError("webhook_not_found", "The tenant has no webhook at that address.")


def destinations(db: Connection, tenant_id: int) -> list[Destination]:
    owed = func.count(outbox.c.id).label("undelivered")
    error = func.max(outbox.c.last_error).label("last_error")
    query = select(webhooks.c.url, webhooks.c.role, owed, error).outerjoin_from(webhooks, outbox)
    rows = db.execute(query.where(webhooks.c.tenant_id == tenant_id).group_by(webhooks.c.id))
    return [Destination(**row._asdict()) for row in rows]


def enqueue(db: Connection, job_id: UUID, event: EventType) -> None:
    """Called in the transaction that changes the job, so that no message is lost or false."""
    of_job = select(webhooks.c.id).join(jobs, jobs.c.tenant_id == webhooks.c.tenant_id)
    kept = of_job.where(jobs.c.id == job_id).with_for_update(of=webhooks, read=True)
    if ids := db.scalars(kept).all():
        job = storable(chains.job(db, job_id).model_dump(mode="json"))
        message = insert(outbox).values(job_id=job_id, event=event, job=job, due_at=NOW)
        db.execute(message, [{"webhook_id": webhook_id} for webhook_id in ids])


def announce(db: Connection, tenant_id: int, event: str, data: Record) -> None:
    """Likewise, for something that befalls a tenant and is about no one job."""
    kept = select(webhooks.c.id).filter_by(tenant_id=tenant_id).with_for_update(read=True)
    if ids := db.scalars(kept).all():
        message = insert(outbox).values(
            event=event, notice=data.model_dump(mode="json"), due_at=NOW
        )
        db.execute(message, [{"webhook_id": webhook_id} for webhook_id in ids])


def any_due(db: Connection) -> bool:
    return bool(_ANY_DUE.value(db))


def claim_due(
    db: Connection, *, limit: int, each: int, sending: Mapping[int, int], seconds: float
) -> list[WebhookMessage]:
    """Take enough for each destination to have `each`, with those that the caller is `sending` it.

    If their sender dies, they come back after `seconds`.
    """
    if not (taken := _LOCK_DUE.column(db, limit=limit, each=each, sending=as_json(sending))):
        return []
    rows = db.execute(
        update(outbox)
        .where(outbox.c.id.in_(taken))
        .where(webhooks.c.id == outbox.c.webhook_id)
        .values(attempts=outbox.c.attempts + 1, due_at=after(seconds))
        .returning(*outbox.c["id", "event", "attempts", "created_at", "webhook_id"])
        .returning(*outbox.c["job", "notice"])
        .returning(*webhooks.c["url", "secret", "role"])
    )
    return [WebhookMessage(**row._asdict()) for row in rows]


def delivered(db: Connection, message: WebhookMessage) -> None:
    db.execute(delete(outbox).filter_by(id=message.id))


def gone(db: Connection, message: WebhookMessage) -> None:
    db.execute(delete(webhooks).filter_by(id=message.webhook_id))


def postpone(db: Connection, message: WebhookMessage, error: str, *, seconds: float | None) -> None:
    due_at = None if seconds is None else after(seconds)
    db.execute(update(outbox).filter_by(id=message.id).values(due_at=due_at, last_error=error))
