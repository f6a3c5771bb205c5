"""The keyword arguments of the clients, which docs/reference/http-api.md explains."""

from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, TypedDict
from uuid import UUID

from ponder.client.attachments import Attachable
from ponder.records.job import OnBudget, Period, Status
from ponder.records.reports.usage import Dimension


class TermFields(TypedDict, total=False):
    """The keywords that `submit`, `run`, `fork` and `agent` share, as in `POST /v1/jobs`."""

    model: str | None
    options: dict[str, Any]
    tools: Sequence[str | Mapping[str, Any]]
    budget_usd: Decimal | float | None
    on_budget: OnBudget
    deadline_seconds: float | None
    priority: int
    stream_answer: bool
    user: str | None
    task_id: str | None
    agent_id: str | None
    metadata: dict[str, Any]


class JobFields(TermFields, total=False):
    """The further keywords of `submit` and `run`."""

    messages: Sequence[Mapping[str, Any]]
    attachments: Sequence[Attachable | Mapping[str, Any]]
    mode: str
    output_schema: dict[str, Any]
    previous_job_id: UUID | str | None
    rehearsal: dict[str, Any] | None


class ForkFields(TermFields, total=False):
    """The further keywords of `fork`."""

    stage: str | None
    mode: str | None


class AgentFields(TermFields, total=False):
    """The further keywords of `agent`."""

    messages: Sequence[Mapping[str, Any]]
    attachments: Sequence[Attachable | Mapping[str, Any]]
    parent_id: UUID | str
    issues: Sequence[str]
    new_requirements: Sequence[str]


class Filters(TypedDict, total=False):
    """The keywords of `jobs`, as in `GET /v1/jobs`."""

    status: Status
    tenant: str
    error_code: str
    created_after: str
    mode: str
    model: str
    user: str
    task_id: str
    agent_id: str
    parent_id: UUID | str
    root_id: UUID | str
    idempotency_key: str
    id_prefix: str
    search: str
    metadata: dict[str, Any]
    cursor: str | None
    limit: int


class UsageFields(TypedDict, total=False):
    """The further keywords of `usage`, as in `GET /v1/usage`."""

    start: date | str | None
    end: date | str | None
    user: str | None
    model: str | None
    mode: str | None
    group_by: Sequence[Dimension]


class LimitFields(TypedDict, total=False):
    """The keywords of `add_tenant` and `change_tenant`. None lifts a limit."""

    budget_usd: Decimal | float | None
    budget_period: Period
    user_budget_usd: Decimal | float | None
    user_budget_period: Period | None
    alert_share: float
    models: Sequence[str] | None
    modes: Sequence[str] | None
    tools: Sequence[str] | None
    requests_per_minute: int | None
    max_running_jobs: int | None
    suspended: bool
