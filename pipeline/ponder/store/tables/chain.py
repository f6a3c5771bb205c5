"""What a job did: its calls, steps and events, and how it was rated."""

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    CheckConstraint,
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

from ponder.records.job import CallStatus
from ponder.records.step import Visibility
from ponder.store.tables.columns import Json, Time, metadata, of_stage, one_of, required, stamp

calls = Table(
    "calls",
    metadata,
    Column("id", Uuid, primary_key=True),
    required("job_id", Uuid),
    required("stage", Text),
    # Which of its stage's questions, or of its uses of tools, this is an attempt at.
    required("operation", Integer),
    required("run", Integer),
    required("kind", Text),
    Column("model", Text),
    Column("provider_model", Text),
    Column("endpoint", Integer),
    Column("tool", Text),
    Column("arguments", Json),
    # A digest of the action or the question as the stage put it, by which a rerun finds it.
    Column("asked", Text),
    # As it was when the tool was started. Null if no worker started it.
    Column("safety", Text),
    # True on the attempt at a tool whose outcome the stage is given.
    Column("final", Boolean),
    # An outline of `prompt_parts` digests, as `store.costs.prompts` packs it.
    Column("prompt", Json),
    Column("prompt_version", Text),
    # A digest of the start of the prompt, if that was marked for the provider's cache.
    Column("cached_prefix", Text),
    Column("temperature", Float),
    Column("max_tokens", Integer),
    required("status", Text, default="pending"),
    Column("reply", Text),
    # The model's reasoning state, as text because it must go back byte for byte.
    Column("state", Text),
    Column("finish_reason", Text),
    Column("error_code", Text),
    Column("error_message", Text),
    Column("input_tokens", BigInteger),
    Column("output_tokens", BigInteger),
    Column("cached_tokens", BigInteger),
    Column("cache_write_tokens", BigInteger),
    Column("reasoning_tokens", BigInteger),
    Column("reserved_tokens", BigInteger),
    Column("reserved_usd", Numeric),
    Column("cost_usd", Numeric),
    # Stored, because the prices that it was worked out from change.
    Column("cache_saving_usd", Numeric),
    stamp("started_at"),
    Column("finished_at", Time),
    of_stage(),
    one_of("status", CallStatus),
    CheckConstraint("(status = 'pending') = (finished_at IS NULL)", name="ends_with_time"),
    Index("calls_of_stage", "job_id", "stage"),
    Index("calls_uncosted", "job_id", postgresql_where=text("cost_usd IS NULL")),
    Index("calls_by_age", "started_at"),
    Index("calls_unknown", "started_at", postgresql_where=text("status = 'unknown'")),
)

prompt_parts = Table(
    "prompt_parts",
    metadata,
    Column("job_id", Uuid, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("digest", Text, primary_key=True),
    required("content", Text),
)

steps = Table(
    "steps",
    metadata,
    Column("job_id", Uuid, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("id", Uuid, nullable=False, server_default=func.gen_random_uuid()),
    required("stage", Text),
    # Set on the steps that a stage adds itself, so that running it again adds none twice.
    Column("operation", Integer),
    required("type", Text),
    required("phase", Text),
    required("visibility", Text, default="full"),
    # What the step did, with none of its text. A `summary` step shows only this.
    required("summary", Text, default=""),
    required("content", Text),
    required("data", Json),
    required("sources", ARRAY(Integer)),
    Column("call_id", Uuid, ForeignKey("calls.id", ondelete="CASCADE")),
    stamp("created_at"),
    of_stage(),
    one_of("visibility", Visibility),
    UniqueConstraint("job_id", "stage", "operation"),
    UniqueConstraint("call_id", "type"),
)

events = Table(
    "events",
    metadata,
    Column("job_id", Uuid, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    required("type", Text),
    required("run", Integer),
    Column("step_number", Integer),
    Column("error", Json),
    Column("data", Json),
    stamp("created_at"),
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
    required("job_id", Uuid, ForeignKey("jobs.id", ondelete="CASCADE")),
    required("score", Float),
    Column("comment", Text),
    stamp("created_at"),
    # The key whose own rating this is. Null for one that nothing replaces.
    Column("given_by", Text),
    CheckConstraint("score BETWEEN 0 AND 1", name="score_is_a_share"),
    Index("feedback_of_job", "job_id"),
    Index(
        "feedback_of_giver",
        *("job_id", "given_by"),
        unique=True,
        postgresql_where=text("given_by IS NOT NULL"),
    ),
)
