"""The tables. They are private: analysts read the views in schema `analytics`."""

from typing import Any, get_args

from sqlalchemy import (
    ARRAY,
    BigInteger,
    CheckConstraint,
    Column,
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
from sqlalchemy.dialects.postgresql import JSONB

from ponder.reasoning.chain import CallStatus, StageStatus, Status, Visibility, WaitingFor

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


def _of_stage() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["job_id", "stage"], ["stages.job_id", "stages.key"], ondelete="CASCADE"
    )


tenants = Table(
    "tenants",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    _required("name", Text),
    _stamp("created_at"),
    UniqueConstraint("name"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Uuid, primary_key=True),
    _required("tenant_id", BigInteger, ForeignKey("tenants.id")),
    Column("parent_id", Uuid),
    _required("root_id", Uuid),
    Column("task_id", Text),
    Column("agent_id", Text),
    _required("metadata", _Json),
    _required("query", Text),
    _required("history", _Json),
    _required("mode", Text),
    _required("strategy_version", Integer),
    _required("options", _Json),
    _required("model", Text),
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
    _one_of("status", Status),
    _one_of("waiting_for", WaitingFor),
    CheckConstraint("(status = 'waiting') = (waiting_for IS NOT NULL)", name="waits_for_something"),
    CheckConstraint("(status = 'completed') = (result IS NOT NULL)", name="completes_with_result"),
    CheckConstraint("status <> 'failed' OR error IS NOT NULL", name="fails_with_error"),
    CheckConstraint(
        "(status IN ('completed', 'failed', 'cancelled')) = (finished_at IS NOT NULL)",
        name="ends_with_time",
    ),
    Index("jobs_by_age", "created_at"),
    Index("jobs_queued", "created_at", postgresql_where=text("status = 'queued'")),
    Index("jobs_running", "advance_by", postgresql_where=text("status = 'running'")),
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
    Column("output", JSONB),
    Column("error", _Json),
    _stamp("created_at"),
    Column("started_at", _Time),
    Column("finished_at", _Time),
    _one_of("status", StageStatus),
    CheckConstraint("(status = 'completed') = (output IS NOT NULL)", name="completes_with_output"),
    CheckConstraint("(status = 'failed') = (error IS NOT NULL)", name="fails_with_error"),
    Index("stages_open", "due_at", postgresql_where=text("status IN ('pending', 'running')")),
)

calls = Table(
    "calls",
    metadata,
    Column("id", Uuid, primary_key=True),
    _required("job_id", Uuid),
    _required("stage", Text),
    # Which of its stage's operations this is an attempt at.
    _required("operation", Integer),
    _required("run", Integer),
    _required("kind", Text),
    Column("model", Text),
    Column("provider_model", Text),
    Column("tool", Text),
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
    Column("reserved_usd", Numeric),
    Column("cost_usd", Numeric),
    _stamp("started_at"),
    Column("finished_at", _Time),
    _of_stage(),
    _one_of("status", CallStatus),
    CheckConstraint("(status = 'pending') = (finished_at IS NULL)", name="ends_with_time"),
    Index("calls_of_stage", "job_id", "stage"),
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

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    # Empty for a private worker.
    _required("queues", ARRAY(Text)),
    _required("concurrency", Integer),
    _required("expires_at", _Time),
)
