"""The tables. They are private: analysts read the views in schema `analytics`."""

from typing import Any, get_args

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Date,
    DateTime,
    Float,
    ForeignKey,
    ForeignKeyConstraint,
    Identity,
    Index,
    Integer,
    MetaData,
    Numeric,
    Table,
    Text,
    UniqueConstraint,
    Uuid,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB, REAL, TSVECTOR

from ponder.reasoning.chain import (
    CallStatus,
    Decision,
    OnBudget,
    Period,
    Role,
    StageStatus,
    Status,
    Visibility,
    WaitingFor,
)
from ponder.reasoning.memory import MemoryKind

DEFAULT_TENANT = "default"

metadata = MetaData(
    schema="ponder",
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ck": "%(table_name)s_%(constraint_name)s",
    },
)

_Time = DateTime(timezone=True)
_Json = JSONB(none_as_null=True)


def _required(name: str, *details: Any, default: str | None = None) -> Column[Any]:
    return Column(name, *details, nullable=False, server_default=default)


def _stamp(name: str) -> Column[Any]:
    # The clock, not the transaction's start: rows then sort by time as they do by number.
    return Column(name, _Time, nullable=False, server_default=func.clock_timestamp())


def _one_of(column: str, literal: Any) -> CheckConstraint:
    values = ", ".join(f"'{value}'" for value in get_args(literal))
    return CheckConstraint(f"{column} IN ({values})", name=f"{column}_is_known")


def _tenant_id(*, primary_key: bool = False) -> Column[Any]:
    reference = ForeignKey("tenants.id")
    return Column("tenant_id", BigInteger, reference, nullable=False, primary_key=primary_key)


def _of_stage() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["job_id", "stage"], ["stages.job_id", "stages.key"], ondelete="CASCADE"
    )


tenants = Table(
    "tenants",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    _required("name", Text),
    Column("budget_usd", Numeric),
    _required("budget_period", Text, default="total"),
    Column("models", ARRAY(Text)),
    Column("requests_per_minute", Integer),
    Column("max_running_jobs", Integer),
    # Of tenants with as many jobs running, the one served longest ago goes next.
    Column("last_admitted_at", _Time),
    _stamp("created_at"),
    UniqueConstraint("name"),
    _one_of("budget_period", Period),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    _tenant_id(),
    _required("digest", Text),
    _required("role", Text),
    _stamp("created_at"),
    Column("revoked_at", _Time),
    UniqueConstraint("digest"),
    _one_of("role", Role),
)

# The Postgres logins that may read the views, and what each may see. No tenant means all.
analysts = Table(
    "analysts",
    metadata,
    Column("login", Text, primary_key=True),
    Column("tenant_id", BigInteger, ForeignKey("tenants.id")),
    _required("role", Text),
    _one_of("role", Role),
)

request_windows = Table(
    "request_windows",
    metadata,
    _tenant_id(primary_key=True),
    _required("ends_at", _Time),
    _required("requests", Integer),
)

# The ledger summed by UTC day, so that checking a budget never reads a tenant's every call.
spending = Table(
    "spending",
    metadata,
    _tenant_id(primary_key=True),
    Column("day", Date, primary_key=True),
    # Costs, and the reservations of calls that ended with no known cost.
    _required("committed_usd", Numeric),
    _required("in_flight_usd", Numeric),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Uuid, primary_key=True),
    _tenant_id(),
    Column("idempotency_key", Text),
    Column("request_digest", Text),
    Column("parent_id", Uuid),
    _required("root_id", Uuid),
    Column("task_id", Text),
    Column("agent_id", Text),
    _required("metadata", _Json),
    _required("query", Text),
    _required("history", _Json),
    _required("inherited", _Json),
    # Schemas are text, because jsonb would reorder their properties, which models follow.
    Column("output_schema", Text),
    _required("tools", Text, default="[]"),
    # That of the key that submitted it, which decides the tools that it may use.
    _required("role", Text, default="admin"),
    _required("mode", Text),
    _required("strategy_version", Integer),
    _required("options", _Json),
    _required("model", Text),
    Column("budget_usd", Numeric),
    _required("on_budget", Text),
    # The least that must be free before a job that waits for budget is woken.
    Column("needed_usd", Numeric),
    Column("deadline", _Time),
    _required("priority", Integer),
    _required("stream_answer", Boolean, default="false"),
    # While this worker lives, the job's stages go to it alone.
    Column("private_worker", Text),
    _required("status", Text, default="queued"),
    Column("waiting_for", Text),
    _required("run", Integer, default="1"),
    # Set while a chord's body owes the job an advance. Past it, the sweeper steps in.
    Column("advance_by", _Time),
    Column("result", _Json),
    Column("error", _Json),
    _stamp("created_at"),
    Column("finished_at", _Time),
    # Once set, the job has lost its content, and can be neither resumed nor forked.
    Column("pruned_at", _Time),
    # The W3C context of the span that submitted it.
    Column("traceparent", Text),
    _one_of("status", Status),
    _one_of("waiting_for", WaitingFor),
    CheckConstraint("(status = 'waiting') = (waiting_for IS NOT NULL)", name="waits_for_something"),
    CheckConstraint(
        "(status = 'completed' AND pruned_at IS NULL) = (result IS NOT NULL)",
        name="completes_with_result",
    ),
    CheckConstraint("pruned_at IS NULL OR finished_at IS NOT NULL", name="is_pruned_once_ended"),
    CheckConstraint("status <> 'failed' OR error IS NOT NULL", name="fails_with_error"),
    CheckConstraint(
        "(status IN ('completed', 'failed', 'cancelled')) = (finished_at IS NOT NULL)",
        name="ends_with_time",
    ),
    _one_of("on_budget", OnBudget),
    UniqueConstraint("tenant_id", "idempotency_key"),
    Index("jobs_by_age", "created_at"),
    Index("jobs_of_tenant", "tenant_id", "created_at", "id"),
    Index("jobs_of_root", "root_id"),
    Index("jobs_of_task", "tenant_id", "task_id", postgresql_where=text("task_id IS NOT NULL")),
    Index(
        "jobs_queued",
        *("tenant_id", text("priority DESC"), "created_at"),
        postgresql_where=text("status = 'queued'"),
    ),
    Index("jobs_running", "tenant_id", postgresql_where=text("status = 'running'")),
    Index("jobs_waiting", "waiting_for", postgresql_where=text("waiting_for IS NOT NULL")),
    Index("jobs_timed", "deadline", postgresql_where=text("finished_at IS NULL")),
)

stages = Table(
    "stages",
    metadata,
    Column("job_id", Uuid, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("key", Text, primary_key=True),
    _required("position", Integer),
    _required("kind", Text),
    _required("status", Text, default="pending"),
    # Raised by each claim. A worker may write only while the number it claimed is current.
    _required("fence", Integer, default="0"),
    Column("worker", Text),
    # When the sweeper acts: it resends a pending stage, and reclaims a running one.
    _required("due_at", _Time),
    Column("not_before", _Time),
    _required("resends", Integer, default="0"),
    _required("lost_leases", Integer, default="0"),
    # Whether a fork took it from its parent, and did not run it.
    _required("reused", Boolean, default="false"),
    Column("output", JSONB),
    Column("error", _Json),
    _stamp("created_at"),
    Column("started_at", _Time),
    Column("finished_at", _Time),
    _one_of("status", StageStatus),
    CheckConstraint("(status = 'completed') = (output IS NOT NULL)", name="completes_with_output"),
    CheckConstraint(
        "status NOT IN ('failed', 'dropped') OR error IS NOT NULL", name="fails_with_error"
    ),
    Index("stages_open", "due_at", postgresql_where=text("status IN ('pending', 'running')")),
)

calls = Table(
    "calls",
    metadata,
    Column("id", Uuid, primary_key=True),
    _required("job_id", Uuid),
    _required("stage", Text),
    # Which of its stage's questions, or of its uses of tools, this is an attempt at.
    _required("operation", Integer),
    _required("run", Integer),
    _required("kind", Text),
    Column("model", Text),
    Column("provider_model", Text),
    Column("tool", Text),
    Column("arguments", _Json),
    # A digest of the action as the stage asked for it, which a rerun must ask for again.
    Column("asked", Text),
    # As it was when the tool was started. Null if no worker started it.
    Column("safety", Text),
    # True on the attempt at a tool whose outcome the stage is given.
    Column("final", Boolean),
    # Messages as lists of `prompt_parts` digests.
    Column("prompt", _Json),
    Column("prompt_version", Text),
    Column("temperature", Float),
    Column("max_tokens", Integer),
    _required("status", Text, default="pending"),
    Column("reply", Text),
    Column("finish_reason", Text),
    Column("error_code", Text),
    Column("error_message", Text),
    Column("input_tokens", BigInteger),
    Column("output_tokens", BigInteger),
    Column("cached_tokens", BigInteger),
    Column("reasoning_tokens", BigInteger),
    Column("reserved_tokens", BigInteger),
    Column("reserved_usd", Numeric),
    Column("cost_usd", Numeric),
    _stamp("started_at"),
    Column("finished_at", _Time),
    _of_stage(),
    _one_of("status", CallStatus),
    CheckConstraint("(status = 'pending') = (finished_at IS NULL)", name="ends_with_time"),
    Index("calls_of_stage", "job_id", "stage"),
    Index("calls_by_age", "started_at"),
    Index("calls_unknown", "started_at", postgresql_where=text("status = 'unknown'")),
)

waits = Table(
    "waits",
    metadata,
    Column("id", Uuid, primary_key=True),
    _required("job_id", Uuid),
    _required("stage", Text),
    _required("operation", Integer),
    _required("waiting_for", Text),
    _required("tool", Text),
    _required("arguments", _Json),
    _required("asked", Text),
    # The schema that an approver's edits must fit.
    Column("parameters", _Json),
    _required("step_number", Integer),
    _required("admin_only", Boolean),
    Column("expires_at", _Time),
    Column("decision", Text),
    Column("edited_arguments", _Json),
    Column("reason", Text),
    # The key or the login that decided, and the person whom it named.
    Column("decided_by", Text),
    Column("person", Text),
    _stamp("created_at"),
    Column("decided_at", _Time),
    _of_stage(),
    _one_of("waiting_for", WaitingFor),
    _one_of("decision", Decision),
    CheckConstraint("(decision IS NULL) = (decided_at IS NULL)", name="ends_with_time"),
    Index("waits_of_stage", "job_id", "stage"),
    Index("waits_expiring", "expires_at", postgresql_where=text("decision IS NULL")),
)

prompt_parts = Table(
    "prompt_parts",
    metadata,
    Column("job_id", Uuid, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("digest", Text, primary_key=True),
    _required("content", Text),
)

steps = Table(
    "steps",
    metadata,
    Column("job_id", Uuid, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("id", Uuid, nullable=False, server_default=func.gen_random_uuid()),
    _required("stage", Text),
    # Set on the steps that a stage adds itself, so that running it again adds none twice.
    Column("operation", Integer),
    _required("type", Text),
    _required("phase", Text),
    _required("visibility", Text, default="full"),
    # What the step did, with none of its text. A `summary` step shows only this.
    _required("summary", Text, default=""),
    _required("content", Text),
    _required("data", _Json),
    _required("sources", ARRAY(Integer)),
    Column("call_id", Uuid, ForeignKey("calls.id", ondelete="CASCADE")),
    _stamp("created_at"),
    _of_stage(),
    _one_of("visibility", Visibility),
    UniqueConstraint("job_id", "stage", "operation"),
    UniqueConstraint("call_id", "type"),
)

events = Table(
    "events",
    metadata,
    Column("job_id", Uuid, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    _required("type", Text),
    _required("run", Integer),
    Column("step_number", Integer),
    Column("error", _Json),
    Column("data", _Json),
    _stamp("created_at"),
    Index(
        "events_end_a_run_once",
        "job_id",
        "run",
        unique=True,
        postgresql_where=text(
            "type IN ('reasoning.completed', 'reasoning.failed', 'reasoning.aborted')"
        ),
    ),
)

feedback = Table(
    "feedback",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    _required("job_id", Uuid, ForeignKey("jobs.id", ondelete="CASCADE")),
    _required("score", Float),
    Column("comment", Text),
    _stamp("created_at"),
    CheckConstraint("score BETWEEN 0 AND 1", name="score_is_a_share"),
    Index("feedback_of_job", "job_id"),
)

memories = Table(
    "memories",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    _tenant_id(),
    # No foreign key, because a memory outlives the pruning of its job.
    _required("job_id", Uuid),
    _required("kind", Text),
    _required("query", Text),
    _required("content", Text),
    _required("data", _Json),
    Column("pattern", Text),
    Column("success", Float),
    # An episode is found by its query's words or embedding. As a plain array, the embedding needs
    # pgvector only to be searched, so the schema is the same on a server without it.
    Column("words", TSVECTOR),
    Column("embedding", ARRAY(REAL)),
    Column("embedder", Text),
    _stamp("created_at"),
    _one_of("kind", MemoryKind),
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
    _tenant_id(),
    _required("url", Text),
    _required("secret", Text),
    _required("role", Text),
    UniqueConstraint("tenant_id", "url"),
    _one_of("role", Role),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Uuid, primary_key=True, server_default=func.gen_random_uuid()),
    _required("webhook_id", BigInteger, ForeignKey("webhooks.id", ondelete="CASCADE")),
    _required("job_id", Uuid, ForeignKey("jobs.id", ondelete="CASCADE")),
    _required("event", Text),
    # The job as it was then. It may have been resumed by the time that this is sent.
    _required("job", _Json),
    _required("attempts", Integer, default="0"),
    # Null once every attempt has failed. A delivered message is deleted.
    Column("due_at", _Time),
    Column("last_error", Text),
    _stamp("created_at"),
    Index("outbox_due", "due_at"),
)

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    # Empty for a private worker.
    _required("queues", ARRAY(Text)),
    _required("concurrency", Integer),
    _required("expires_at", _Time),
)

pauses = Table(
    "pauses",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("reason", Text),
    _stamp("created_at"),
)

# The sums of every process's counts, for monitoring. Unlike the ledger, they lose a second or two
# when a process is killed.
counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("labels", ARRAY(Text), primary_key=True),
    _required("value", Float),
)
