"""What lies behind a job: its calls, waits, feedback and budgets."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from ponder.records.base import Record, Usd
from ponder.records.job import CallStatus, Job, Period, Wait
from ponder.records.messages.parts import Attachment
from ponder.records.reports.pages import Page
from ponder.records.request import Feedback, Task
from ponder.records.result import Graph
from ponder.records.step import HiddenStep, Step


class Call(Record):
    """A row of the ledger."""

    id: UUID
    request_id: UUID
    stage: str
    kind: Literal["llm", "tool"]
    tool: str | None
    model: str | None
    provider_model: str | None
    endpoint: int | None = None
    """Which of its model's `endpoints` it went to, from 1."""
    prompt_version: str | None
    temperature: float | None
    max_tokens: int | None
    status: CallStatus
    error_code: str | None
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None
    reserved_usd: Usd | None
    cost_usd: Usd | None
    started_at: datetime
    finished_at: datetime | None
    prompt: list[dict[str, Any]] | None = None
    """The messages as they were sent. None for a reader who may not see every step."""
    reply: str | None = None
    """For a tool, its whole stored value, as JSON."""


class Evidence(Record):
    """Everything behind a job's result, in one document."""

    job: Job
    request: Task
    steps: list[Step | HiddenStep]
    reasoning_graph: Graph
    """Of the steps so far, even for a job that has not completed."""
    calls: list[Call]
    feedback: list[Feedback]
    attachments: list[Attachment] = Field(default_factory=list)
    """Those of the request, and then those of the tools' results that the reader may see."""


class OpenWait(Wait):
    """A wait, with enough of its job to know it by."""

    request_id: UUID
    query: str
    """Its first 500 characters."""
    mode: str
    user: str | None


class Inbox(Page[OpenWait]):
    total: int
    """On all pages."""


class Rating(Record):
    score: float
    comment: str | None
    created_at: datetime
    own: bool
    """Whether the reader's next `PUT` would replace it."""


class Cap(Record):
    """A budget, and what counts against it in its current period."""

    kind: Literal["job", "user", "tenant"]
    name: str
    """For a job, its request ID. A job's figures include its children's."""
    budget_usd: Usd
    budget_period: Period
    settled_usd: Usd
    held_usd: Usd
    """The reservations of calls that are in flight, or have no known cost."""


class Funds(Record):
    needed_usd: Usd | None
    """The least that the next call would reserve, if the job has stopped for want of it."""
    caps: list[Cap]
    """Those that are set: its own, those of the jobs above it, its user's and its tenant's."""
