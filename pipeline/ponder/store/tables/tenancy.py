"""Tenants, and what each has: keys, memories, webhooks and a record of changes."""

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Identity,
    Index,
    Integer,
    Numeric,
    Table,
    Text,
    UniqueConstraint,
    Uuid,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import REAL, TSVECTOR

from ponder.records.job import Period, Role
from ponder.records.memory import MemoryKind
from ponder.store.tables.columns import Json, Time, metadata, one_of, required, stamp, tenant_id

tenants = Table(
    "tenants",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("name", Text),
    Column("budget_usd", Numeric),
    required("budget_period", Text, default="total"),
    Column("models", ARRAY(Text)),
    Column("modes", ARRAY(Text)),
    Column("tools", ARRAY(Text)),
    Column("requests_per_minute", Integer),
    Column("max_running_jobs", Integer),
    Column("user_budget_usd", Numeric),
    # Null stands for the period of the tenant's own budget.
    Column("user_budget_period", Text),
    required("alert_share", Float, default="0.8"),
    required("suspended", Boolean, default="false"),
    # Of tenants with as many jobs running, the one served longest ago goes next.
    Column("last_admitted_at", Time),
    stamp("created_at"),
    UniqueConstraint("name"),
    one_of("budget_period", Period),
    one_of("user_budget_period", Period),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    tenant_id(),
    required("digest", Text),
    required("role", Text),
    stamp("created_at"),
    Column("revoked_at", Time),
    UniqueConstraint("digest"),
    one_of("role", Role),
)

# The Postgres logins that may read the views, and what each may see. No tenant means all.
analysts = Table(
    "analysts",
    metadata,
    Column("login", Text, primary_key=True),
    Column("tenant_id", BigInteger, ForeignKey("tenants.id")),
    required("role", Text),
    one_of("role", Role),
)

request_windows = Table(
    "request_windows",
    metadata,
    tenant_id(primary_key=True),
    required("ends_at", Time),
    required("requests", Integer),
)

audit = Table(
    "audit",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    tenant_id(),
    required("actor", Text),
    required("action", Text),
    Column("subject", Text),
    required("details", Json),
    stamp("created_at"),
)

memories = Table(
    "memories",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    tenant_id(),
    # No foreign key, because a memory outlives the pruning of its job.
    required("job_id", Uuid),
    # Only that user's jobs recall it.
    Column("end_user", Text),
    required("kind", Text),
    required("query", Text),
    required("content", Text),
    required("data", Json),
    Column("pattern", Text),
    Column("success", Float),
    # An episode is found by its query's words or embedding. As a plain array, the embedding needs
    # pgvector only to be searched, so the schema is the same on a server without it.
    Column("words", TSVECTOR),
    Column("embedding", ARRAY(REAL)),
    Column("embedder", Text),
    stamp("created_at"),
    one_of("kind", MemoryKind),
    Index("memories_of_tenant", "tenant_id", "kind", "id"),
    Index("memories_of_job", "job_id"),
    Index("memories_one_episode", "job_id", unique=True, postgresql_where=text("kind = 'episode'")),
    Index(
        "memories_of_pattern",
        *("tenant_id", "pattern", "success"),
        postgresql_where=text("pattern IS NOT NULL"),
    ),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    tenant_id(),
    required("url", Text),
    required("secret", Text),
    # For a time after a rotation, messages are signed with this too.
    Column("old_secret", Text),
    Column("old_secret_until", Time),
    required("role", Text),
    UniqueConstraint("tenant_id", "url"),
    one_of("role", Role),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Uuid, primary_key=True, server_default=func.gen_random_uuid()),
    required("webhook_id", BigInteger, ForeignKey("webhooks.id", ondelete="CASCADE")),
    Column("job_id", Uuid, ForeignKey("jobs.id", ondelete="CASCADE")),
    required("event", Text),
    # The job as it was then. It may have been resumed by the time that this is sent.
    Column("job", Json),
    # For a message about no job: its data, which every role may see.
    Column("notice", Json),
    required("attempts", Integer, default="0"),
    # Null once every attempt has failed. A delivered message is deleted.
    Column("due_at", Time),
    Column("last_error", Text),
    stamp("created_at"),
    Index("outbox_due", "due_at"),
    Index("outbox_of_webhook", "webhook_id", "due_at"),
)
