"""The record of a job: its steps, metrics and result."""

from collections.abc import Collection
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

Status = Literal["queued", "running", "waiting", "completed", "failed", "cancelled"]
WaitingFor = Literal["approval", "tool_result", "budget", "operator"]
StageStatus = Literal["pending", "running", "waiting", "completed", "dropped", "failed", "stopped"]
Decision = Literal["approved", "rejected", "expired", "supplied", "retried", "settled"]
CallStatus = Literal["pending", "settled", "failed", "aborted", "unknown"]
Visibility = Literal["full", "summary", "hidden"]
Role = Literal["admin", "submitter", "viewer"]
OnBudget = Literal["adapt", "wait", "fail"]
Period = Literal["total", "daily", "monthly"]
Phase = Literal[
    "prompt_analysis",
    "strategy_planning",
    "tool_selection",
    "problem_decomposition",
    "execution",
    "result_evaluation",
]
EventType = Literal[
    "reasoning.started",
    "reasoning.step",
    "reasoning.waiting",
    "reasoning.answer.delta",
    "reasoning.consensus",
    "reasoning.graph.updated",
    "reasoning.completed",
    "reasoning.failed",
    "reasoning.aborted",
]

ACTIVE: tuple[Status, ...] = ("queued", "running")
"""The statuses in which a job goes on without anyone's help."""

Usd = Annotated[Decimal, PlainSerializer(float, when_used="json")]
"""Exact in Python and SQL, and a plain number in JSON."""


class Record(BaseModel):
    """An immutable value that can be stored as JSON."""

    model_config = ConfigDict(frozen=True)


class Step(Record):
    """One numbered entry in a job's chain."""

    id: UUID
    number: int
    """Counts 1, 2, 3… within the job, with no gaps."""
    stage: str
    """The key of the stage that made it, such as `thought.2`."""
    type: str
    """`thinking`, `tool_call`, `tool_result`, `synthesis`, `notice`, or a custom type."""
    phase: Phase
    visibility: Visibility
    summary: str
    """What the step did, with none of its text."""
    content: str
    data: dict[str, Any]
    sources: list[int]
    """The numbers of the steps that it rests on."""
    correlation_id: UUID | None
    """Shared by a call's `tool_call` step, its `tool_result` step and its ledger row."""
    tokens: int | None
    """A call's tokens, on its result. Zero on every other step, and None where unknown."""
    cost_usd: Usd | None
    """A call's cost, on its result. Zero on every other step, and None where unknown."""
    created_at: datetime

    @property
    def is_model_call(self) -> bool:
        return self.correlation_id is not None and self.data.get("kind") == "llm"


class HiddenStep(Record):
    """All that those who are not admins see of a hidden step."""

    number: int
    visibility: Literal["hidden"] = "hidden"


class Fault(Record):
    """Why a job failed or waits."""

    code: str
    message: str
    stage: str | None = None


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


class PathEntry(Record):
    """A thought, action or observation behind an answer."""

    step_number: int
    type: Literal["thought", "action", "observation"]
    content: str


class Violation(Record):
    """A finding of the validator."""

    rule: str
    message: str
    remedy: str
    penalty: float
    """The share of the confidence that it cost."""
    step_number: int = 0

    @property
    def text(self) -> str:
        return f"{self.rule}: {self.message} {self.remedy}"


class Node(Record):
    step_number: int
    type: str
    stage: str
    confidence: float | None


class Edge(Record):
    source: int
    target: int
    kind: Literal["supports", "repeats"]


class Graph(Record):
    """Everything in it is a step's number. The steps themselves hold the text."""

    nodes: list[Node]
    edges: list[Edge]
    cycles: list[list[int]]
    best_path: list[int]

    def without(self, numbers: Collection[int]) -> "Graph":
        return Graph(
            nodes=[node for node in self.nodes if node.step_number not in numbers],
            edges=[e for e in self.edges if e.source not in numbers and e.target not in numbers],
            cycles=[cycle for cycle in self.cycles if not any(n in numbers for n in cycle)],
            best_path=[number for number in self.best_path if number not in numbers],
        )


class Result(Record):
    """What every strategy returns. Each mode adds fields of its own."""

    model_config = ConfigDict(extra="allow")

    answer: str
    confidence: float | None = Field(ge=0, le=1)
    """None for a stage run alone that has nothing to be confident of, or for `plain`."""
    path: list[PathEntry] = Field(default_factory=list)
    """Left out, it is every thought, action and observation in the chain."""
    violations: list[Violation] = Field(default_factory=list)
    reasoning_graph: Graph | None = None
    dropped: list[Fault] = Field(default_factory=list)
    """The stages that were left out for want of money, time or a usable reply."""


class StageSummary(Record):
    """A stage that a job has reached."""

    key: str
    kind: str
    status: StageStatus
    reused: bool
    """Whether a fork took it from its parent, and did not run it."""
    worker: str | None
    """The worker that last claimed it."""
    started_at: datetime | None
    finished_at: datetime | None


class Wait(Record):
    """A use of a tool that cannot go on without a person or the caller."""

    id: UUID
    """Names it in `/approvals/{id}` or `/tool-results/{id}`."""
    waiting_for: Literal["approval", "tool_result", "operator"]
    tool: str
    arguments: dict[str, Any] | None
    """None for a reader who may not see its step."""
    stage: str
    step_number: int
    admin_only: bool
    expires_at: datetime | None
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
    mode: str
    model: str
    query: str
    options: dict[str, Any]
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
