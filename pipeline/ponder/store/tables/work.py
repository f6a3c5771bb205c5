"""Jobs, their stages, and what those wait for."""

from sqlalchemy import (
    ARRAY,
    JSON,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    Integer,
    Interval,
    Numeric,
    Table,
    Text,
    UniqueConstraint,
    Uuid,
    text,
)

from ponder.records.job import Decision, OnBudget, StageStatus, Status, WaitingFor
from ponder.store.tables.columns import (
    Json,
    Time,
    metadata,
    of_stage,
    one_of,
    required,
    stamp,
    tenant_id,
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Uuid, primary_key=True),
    tenant_id(),
    Column("idempotency_key", Text),
    Column("request_digest", Text),
    Column("parent_id", Uuid),
    required("root_id", Uuid),
    # Whether it takes only its conversation from its parent, and repeats none of that job's work.
    required("continues", Boolean, default="false"),
    # For a child: the jobs above it, the topmost first. It spends from each of their budgets.
    required("lineage", ARRAY(Uuid), default="{}"),
    # Whether its request may quote restricted text, as a child's may, and so is for admins alone.
    required("sealed", Boolean, default="false"),
    # The tenant's own ID for whom it is run. Erasure keeps it, with the costs.
    Column("end_user", Text),
    Column("task_id", Text),
    Column("agent_id", Text),
    required("metadata", Json),
    required("query", Text),
    # The query with its attachments, if it has any.
    required("parts", Json, default="[]"),
    required("history", Json),
    required("inherited", Json),
    # Schemas are text, because jsonb would reorder their properties, which models follow.
    Column("output_schema", Text),
    required("tools", Text, default="[]"),
    Column("rehearsal", Text),
    required("canned_tools", ARRAY(Text), default="{}"),
    # That of the key that submitted it, which decides the tools that it may use.
    required("role", Text, default="admin"),
    required("mode", Text),
    required("strategy_version", Integer),
    required("options", Json),
    required("model", Text),
    Column("budget_usd", Numeric),
    required("on_budget", Text),
    # The least that must be free before a job that waits for budget is woken.
    Column("needed_usd", Numeric),
    Column("deadline", Time),
    required("priority", Integer),
    required("stream_answer", Boolean, default="false"),
    # While this worker lives, the job's stages go to it alone.
    Column("private_worker", Text),
    required("status", Text, default="queued"),
    Column("waiting_for", Text),
    required("run", Integer, default="1"),
    # The configured models and the tools that its worker must have.
    required("needs", Json, default="[]"),
    # Set while the job is owed an advance. Past it, upkeep looks for that task.
    Column("advance_by", Time),
    # The lease of the worker that is making an advance.
    Column("advancing_until", Time),
    required("advance_fence", Integer, default="0"),
    required("lost_advances", Integer, default="0"),
    # Whether its stages can read restricted text, so that their steps inherit a restriction.
    required("restricted", Boolean, default="false"),
    Column("result", Json),
    Column("error", Json),
    stamp("created_at"),
    Column("finished_at", Time),
    # Once set, the job has lost its content, and can be neither resumed nor forked.
    Column("pruned_at", Time),
    # The W3C context of the span that submitted it.
    Column("traceparent", Text),
    one_of("status", Status),
    one_of("waiting_for", WaitingFor),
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
    one_of("on_budget", OnBudget),
    UniqueConstraint("tenant_id", "idempotency_key"),
    Index("jobs_by_age", "created_at"),
    Index("jobs_of_tenant", "tenant_id", "created_at", "id"),
    Index("jobs_of_root", "root_id"),
    Index("jobs_of_parent", "parent_id", postgresql_where=text("parent_id IS NOT NULL")),
    Index(
        "jobs_of_user",
        *("tenant_id", "end_user", "created_at", "id"),
        postgresql_where=text("end_user IS NOT NULL"),
    ),
    Index("jobs_of_task", "tenant_id", "task_id", postgresql_where=text("task_id IS NOT NULL")),
    Index(
        "jobs_queued",
        *("tenant_id", text("priority DESC"), "created_at"),
        postgresql_where=text("status = 'queued'"),
    ),
    Index(
        "jobs_queued_by_lane",
        *("tenant_id", "model", "mode", "strategy_version", text("jsonb_hash_extended(needs, 0)")),
        *(text("priority DESC"), "created_at"),
        postgresql_where=text("status = 'queued'"),
    ),
    Index(
        "jobs_short_of_money",
        *("tenant_id", "needed_usd", "id"),
        postgresql_where=text("waiting_for = 'budget'"),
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
    required("position", Integer),
    required("kind", Text),
    required("status", Text, default="pending"),
    # Raised by each claim. A worker may write only while the number it claimed is current.
    required("fence", Integer, default="0"),
    Column("worker", Text),
    # When upkeep looks for a pending stage's message, or reclaims a running stage.
    required("due_at", Time),
    Column("not_before", Time),
    # Only code of revisions 0001 and 0002 reads this.
    required("resends", Integer, default="0"),
    required("lost_leases", Integer, default="0"),
    # Whether a fork took it from its parent, and did not run it.
    required("reused", Boolean, default="false"),
    # Whether it failed and its strategy went on. It is then never run again.
    required("caught", Boolean, default="false"),
    # Not jsonb, which would reorder keys: a strategy reads just what its stage returned.
    Column("output", JSON),
    Column("error", Json),
    stamp("created_at"),
    Column("started_at", Time),
    Column("finished_at", Time),
    # Triggers keep these five. The times are null on a stage from before revision 0006.
    Column("time_queued", Interval, server_default="0"),
    Column("time_running", Interval, server_default="0"),
    Column("time_waiting", Interval, server_default="0"),
    # How far those three reach. Null stands for `created_at`.
    Column("timed_until", Time),
    # When a stage that waited, stopped or failed came to lack only its job's admission.
    Column("ready_at", Time),
    one_of("status", StageStatus),
    CheckConstraint("(status = 'completed') = (output IS NOT NULL)", name="completes_with_output"),
    CheckConstraint(
        "status NOT IN ('failed', 'dropped') OR error IS NOT NULL", name="fails_with_error"
    ),
    Index("stages_in_order", "job_id", "position"),
    Index("stages_open", "due_at", postgresql_where=text("status IN ('pending', 'running')")),
    Index(
        "stages_unfinished",
        *("job_id", "position"),
        postgresql_where=text("status NOT IN ('completed', 'dropped')"),
    ),
)

FOR_PEOPLE = "decision IS NULL AND {table}waiting_for IN ('approval', 'answer', 'operator')"
"""In SQL: the open waits that a person decides."""

waits = Table(
    "waits",
    metadata,
    Column("id", Uuid, primary_key=True),
    required("job_id", Uuid),
    required("stage", Text),
    required("operation", Integer),
    required("waiting_for", Text),
    required("tool", Text),
    required("arguments", Json),
    required("asked", Text),
    # The schema that an approver's edits must fit.
    Column("parameters", Json),
    Column("question", Text),
    Column("answer_schema", Json),
    Column("answer", JSON),
    required("step_number", Integer),
    required("admin_only", Boolean),
    # For a child, this is set as that job ends.
    Column("expires_at", Time),
    Column("decision", Text),
    Column("edited_arguments", Json),
    Column("reason", Text),
    # The key or the login that decided, and the person whom it named.
    Column("decided_by", Text),
    Column("person", Text),
    stamp("created_at"),
    Column("decided_at", Time),
    of_stage(),
    one_of("waiting_for", WaitingFor),
    one_of("decision", Decision),
    CheckConstraint("(decision IS NULL) = (decided_at IS NULL)", name="ends_with_time"),
    Index("waits_of_stage", "job_id", "stage"),
    Index(
        "waits_for_people", "created_at", "id", postgresql_where=text(FOR_PEOPLE.format(table=""))
    ),
    Index("waits_expiring", "expires_at", postgresql_where=text("decision IS NULL")),
)
