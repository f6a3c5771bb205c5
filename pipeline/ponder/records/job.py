"""The record of a job: its steps, metrics and result."""

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from ponder.records.base import Fault, Record, Usd
from ponder.records.messages.parts import Attachment
from ponder.records.result import Result

Status = Literal["queued", "running", "waiting", "completed", "failed", "cancelled"]
WaitingFor = Literal["approval", "tool_result", "budget", "operator", "time", "answer", "child"]
WaitKind = Literal["approval", "tool_result", "operator", "time", "answer", "child"]
StageStatus = Literal["pending", "running", "waiting", "completed", "dropped", "failed", "stopped"]
Decision = Literal[
    "approved", "rejected", "expired", "supplied", "retried", "settled", "answered", "ended"
]
CallStatus = Literal["pending", "settled", "failed", "aborted", "unknown"]
Role = Literal["admin", "submitter", "viewer"]
OnBudget = Literal["adapt", "wait", "fail"]
Period = Literal["total", "daily", "monthly"]

ACTIVE: tuple[Status, ...] = ("queued", "running")
"""The statuses in which a job goes on without anyone's help."""
UNATTENDED: tuple[WaitingFor, ...] = ("time", "child")
"""The waits that end by themselves."""
ALONE = ("complexity", "thought", "planner", "critic")
"""The modes that run one stage alone, so that their answer is that stage's step."""


class Metrics(Record):
    """Sums over a job's steps and calls."""

    total_steps: int
    llm_calls: int
    tool_calls: int
    total_tokens: int
    total_cost_usd: Usd | None
    """None if any reply's price is unknown."""
    reserved_usd: Usd
    """The most that calls with no definite outcome may add to the cost."""
    children_usd: Usd | None = Decimal(0)
    """What the job's children, and theirs, have taken from its budget. No other sum has that."""


def whole_cost(metrics: Metrics) -> Decimal | None:
    """With the job's children. None if any price is unknown."""
    return total_usd([metrics.total_cost_usd, metrics.children_usd])


def total_usd(costs: Iterable[Decimal | None]) -> Decimal | None:
    """A sum with an unknown part is unknown."""
    parts = list(costs)
    return None if None in parts else sum(filter(None, parts), Decimal(0))


def charged(metrics: Metrics) -> Decimal:
    """What counts against the job's budget, with the most that unknown outcomes may have cost."""
    return (whole_cost(metrics) or 0) + metrics.reserved_usd


class StageSummary(Record):
    """A stage that a job has reached."""

    key: str
    kind: str
    status: StageStatus
    reused: bool
    """Whether a fork took it from its parent, and did not run it."""
    worker: str | None
    """The worker that last claimed it."""
    not_before: datetime | None = None
    """If this is still to come, the stage is waiting to try again, as after a rate limit."""
    started_at: datetime | None
    finished_at: datetime | None
    total_queued_ms: int | None = None
    """Ready with no worker, over all its runs. None if reused or untimed, as are the next two."""
    total_running_ms: int | None = None
    """Held by a worker."""
    total_waiting_ms: int | None = None
    """Waiting for a person, a timer, a child, money or a back-off."""


class Wait(Record):
    """Something without which one of a job's stages cannot go on."""

    id: UUID
    """Names it in `/approvals`, `/tool-results` or `/answers`. For a child, its request ID."""
    waiting_for: WaitKind
    tool: str
    """Empty unless the wait is for a use of a tool."""
    arguments: dict[str, Any] | None
    """None for a reader who may not see its step, as are the next two."""
    question: str | None = None
    answer_schema: dict[str, Any] | None = None
    """The JSON Schema that an answer must fit, if there is one."""
    stage: str
    step_number: int
    admin_only: bool
    expires_at: datetime | None
    """When an approval or a question expires, or a sleep ends."""
    created_at: datetime


class Job(Record):
    """One request, and how far it has come."""

    id: UUID
    parent_id: UUID | None
    root_id: UUID
    tenant: str
    status: Status
    waiting_for: WaitingFor | None
    waits: list[Wait]
    """Oldest first. One may be open while the job's other branches still run."""
    missing: list[str] = Field(default_factory=list)
    """What keeps every running worker from taking it, such as `mode refund version 2`."""
    mode: str
    model: str
    query: str
    attachments: list[Attachment] = Field(default_factory=list)
    """The images and PDFs that came with the query."""
    options: dict[str, Any]
    canned_tools: list[str] = Field(default_factory=list)
    """In a rehearsal: the tools that give canned results, and do not run."""
    user: str | None = None
    task_id: str | None
    agent_id: str | None
    metadata: dict[str, Any]
    budget_usd: Usd | None
    on_budget: OnBudget
    deadline: datetime | None
    priority: int
    run: int
    result: Result | None
    error: Fault | None
    metrics: Metrics
    stages: list[StageSummary]
    created_at: datetime
    finished_at: datetime | None
    pruned_at: datetime | None
    """Once set, the query, the result and the steps are gone."""

    @property
    def active(self) -> bool:
        return self.status in ACTIVE
