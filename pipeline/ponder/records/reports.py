"""What callers ask of the record beyond one job, and the answers."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar
from uuid import UUID

from pydantic import AwareDatetime, Field

from ponder.records.base import Body, Fault, Record, Usd
from ponder.records.job import CallStatus, Job, Period, Role, Status, Wait
from ponder.records.parts import Attachment
from ponder.records.request import Feedback, Task
from ponder.records.result import Graph
from ponder.records.step import HiddenStep, Step
from ponder.records.tools import ToolInfo

T = TypeVar("T")


class Page(Record, Generic[T]):
    """One page of a longer list."""

    data: list[T]
    next_cursor: str | None
    """Pass it as `cursor` for the next page. None on the last."""


def paged(found: list[T], limit: int, cursor_of: Callable[[T], object]) -> Page[T]:
    """`found` has one more than the `limit` if there is another page."""
    more = len(found) > limit
    return Page(data=found[:limit], next_cursor=str(cursor_of(found[limit - 1])) if more else None)


class JobFilter(Body):
    status: Status | None = None
    tenant: str | None = None
    error_code: str | None = None
    created_after: AwareDatetime | None = None
    mode: str | None = None
    model: str | None = None
    user: str | None = None
    task_id: str | None = None
    agent_id: str | None = None
    parent_id: UUID | None = None
    root_id: UUID | None = None
    idempotency_key: str | None = None
    id_prefix: str | None = Field(None, pattern=r"^[0-9a-fA-F][0-9a-fA-F-]{0,35}$")
    search: str | None = Field(None, max_length=500)
    """Jobs that have each of these words in their query or `task_id`, or as their ID's start."""
    metadata: dict[str, Any] | None = None
    """Jobs whose metadata contains all of this."""
    cursor: UUID | None = None
    limit: int = Field(50, ge=1, le=500)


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


class Preview(Record):
    """How a request would be run, as the process that accepts it has things."""

    mode: str
    version: int
    model: str
    digest: str
    """Changes with whatever can alter the answer or its cost, apart from the query."""
    parts: dict[str, str]
    """A digest of each of those things, such as `the options`."""
    tools: list[str]
    """Its own, its strategy's, and those that the strategy's code names for children."""
    side_effects: list[str]
    """Those of the tools that are not `read`, and have no canned result."""
    starts_children: bool


class KeyInfo(Record):
    tenant: str
    role: Role


class ModelInfo(Record):
    id: str
    kind: Literal["model", "mode"]
    default: bool
    priced: bool
    """Whether its price is known, without which it cannot run under a budget."""
    context_tokens: int | None = None
    """The size of its window, where that is known."""
    # OpenAI's clients read these.
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "ponder"


class ModelList(Page[ModelInfo]):
    object: Literal["list"] = "list"


class ToolList(Page[ToolInfo]):
    unavailable: list[Fault]
    """Why each MCP server that is down could not list its tools."""


class Deleted(Record):
    deleted: int
