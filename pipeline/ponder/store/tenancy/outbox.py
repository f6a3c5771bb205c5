"""The messages that are owed to webhook destinations."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ColumnElement, Connection, case, delete, select, update
from sqlalchemy.dialects.postgresql import insert

from ponder.records.base import Record
from ponder.records.event import EventType
from ponder.records.job import Job, Role
from ponder.records.reports.tenancy import FailedDelivery
from ponder.records.text import storable
from ponder.store import chains
from ponder.store.postgres.clock import NOW, after
from ponder.store.postgres.statements import Statement, as_json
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
_OLD_SECRET = case((webhooks.c.old_secret_until > NOW, webhooks.c.old_secret)).label("old_secret")


class WebhookMessage(Record):
    id: UUID
    event: str
    attempts: int
    created_at: datetime
    webhook_id: int
    url: str
    secret: str
    old_secret: str | None
    """While it is still valid."""
    role: Role
    job: Job | None
    notice: dict[str, Any] | None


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
        .returning(*webhooks.c["url", "secret", "role"], _OLD_SECRET)
    )
    return [WebhookMessage(**row._asdict()) for row in rows]


def delivered(db: Connection, message: WebhookMessage) -> None:
    db.execute(delete(outbox).filter_by(id=message.id))


def postpone(db: Connection, message: WebhookMessage, error: str, *, seconds: float | None) -> None:
    due_at = None if seconds is None else after(seconds)
    db.execute(update(outbox).filter_by(id=message.id).values(due_at=due_at, last_error=error))


def failed(
    db: Connection, tenant_id: int, *, after: UUID | None, limit: int
) -> list[FailedDelivery]:
    own = select(*outbox.c[tuple(FailedDelivery.model_fields)]).where(_failed_for(tenant_id))
    later = own.where(outbox.c.id > after) if after else own
    return [
        FailedDelivery(**row._asdict()) for row in db.execute(later.order_by("id").limit(limit))
    ]


def resend(db: Connection, tenant_id: int, message_id: UUID | None) -> int:
    """One failed message or all, under the same IDs and with every attempt to come."""
    chosen = update(outbox).where(_failed_for(tenant_id))
    chosen = chosen.where(outbox.c.id == message_id) if message_id else chosen
    return db.execute(chosen.values(due_at=NOW, attempts=0)).rowcount


def _failed_for(tenant_id: int) -> ColumnElement[bool]:
    own = select(webhooks.c.id).filter_by(tenant_id=tenant_id)
    return outbox.c.webhook_id.in_(own) & outbox.c.last_error.is_not(None)
