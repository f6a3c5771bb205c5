"""What a caller asks for, and the task that it sets."""

import json
from typing import Annotated, Any, Self
from uuid import UUID

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from ponder.records.base import Body, Budget, Record
from ponder.records.job import OnBudget
from ponder.records.messages.message import Message, Part
from ponder.records.messages.parts import MAX_ATTACHMENTS, Attachment, TextPart
from ponder.records.rehearsal import Rehearsal
from ponder.records.schemas.json_schema import checked_schema
from ponder.records.schemas.parameters import parameters_schema
from ponder.records.tools import ToolDefinition

MAX_CHARACTERS = 400_000
"""For the query and its history together: about 100,000 tokens."""
MAX_MESSAGES = 2_000
MAX_METADATA_CHARACTERS = 16_000
MAX_TOOLS = 256
MAX_TOOL_CHARACTERS = 400_000

_Name = Annotated[str, Field(min_length=1, max_length=500)]
UserId = _Name
_Deadline = Annotated[float, Field(gt=0, le=30 * 24 * 3600)]
_Priority = Annotated[int, Field(ge=-1000, le=1000)]
_Notes = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=4000)]], Field(max_length=100)
]


def _checked_tools(tools: list[str | ToolDefinition]) -> list[str | ToolDefinition]:
    defined = [tool for tool in tools if isinstance(tool, ToolDefinition)]
    if sum(len(tool.model_dump_json()) for tool in defined) > MAX_TOOL_CHARACTERS:
        raise ValueError(f"the definitions are over {MAX_TOOL_CHARACTERS:,} characters of JSON")
    checked: dict[str, str | ToolDefinition] = {}
    for tool in tools:
        name = tool if isinstance(tool, str) else tool.name
        if isinstance(tool, ToolDefinition):
            try:
                tool = tool.model_copy(update={"parameters": parameters_schema(tool.parameters)})
            except ValueError as error:
                raise ValueError(f"{name}'s {error}") from None
        if checked.setdefault(name, tool) != tool:
            raise ValueError(f"two different tools are named {name!r}")
    return list(checked.values())


_NameOrDefinition = Annotated[
    Annotated[_Name, Tag("name")] | Annotated[ToolDefinition, Tag("definition")],
    Discriminator(lambda tool: "name" if isinstance(tool, str) else "definition"),
]


class Task(Record):
    """What a job is to reason about. It is a strategy's first argument."""

    query: str
    """The text of the user's last message."""
    parts: list[Part] = Field(default_factory=list)
    """That text and its attachments, in their order. Empty if it has no attachments."""
    history: list[Message] = Field(default_factory=list)
    """The conversation before the query, oldest first."""
    tools: list[str | ToolDefinition] = Field(default_factory=list)
    """The job's tools, as its request named or defined them."""
    output_schema: dict[str, Any] | None = None
    """The JSON Schema of the result's `output`, if the request gave one."""
    inherited: dict[str, Any] = Field(default_factory=dict)
    """For a stage run alone: the complexity, thoughts and plan of the jobs before it."""
    recalled: list[str] = Field(default_factory=list, exclude=True)
    """Notes from memory, which every prompt about the task starts with."""

    @property
    def messages(self) -> list[Message]:
        """The history, and then the query."""
        last = Message(role="user", content=self.parts or self.query)
        return [*self.history, last.reworded(self.query)]  # A strategy may have changed it.

    @property
    def attachments(self) -> list[Attachment]:
        """The images and PDFs of the history and the query, which every prompt about it has."""
        return [each for message in self.messages for each in message.attachments]


class Terms(Body):
    """How a job is to be run."""

    model: _Name | None = None
    options: dict[str, Any] = Field(default_factory=dict, max_length=50)
    """The mode's own options, such as `passes`."""
    tools: Annotated[
        list[_NameOrDefinition], Field(max_length=MAX_TOOLS), AfterValidator(_checked_tools)
    ] = Field(default_factory=list)
    """Names of configured tools or MCP servers, and definitions of tools that the caller runs."""
    budget_usd: Budget | None = None
    on_budget: OnBudget = "adapt"
    deadline_seconds: _Deadline | None = None
    """Counted from submission."""
    priority: _Priority = 0
    """Of a tenant's queued jobs, the highest starts first."""
    stream_answer: bool = False
    """Whether the feed carries the answer as the model writes it."""
    user: UserId | None = None
    """The tenant's own ID for an end user, whose budget the job spends from."""
    task_id: _Name | None = None
    agent_id: _Name | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)


class Subject(Terms):
    query: str | None = None
    messages: list[Message] | None = Field(None, min_length=1, max_length=MAX_MESSAGES)
    """A conversation that ends with the user's query, in place of `query`."""


class Request(Subject):
    """A job as it is submitted."""

    mode: _Name = "deliberate"
    """A strategy's newest version, or as `refund@1` one that is registered beside it."""
    output_schema: Annotated[dict[str, Any], AfterValidator(checked_schema)] | None = None
    """A JSON Schema. The result then has an `output` that is valid under it."""
    previous_job_id: UUID | None = None
    """A completed job, whose conversation and answer come before this one's messages."""
    rehearsal: Rehearsal | None = None
    """Keeps the job's tools from changing anything."""

    @property
    def task(self) -> Task:
        *history, last = self.messages or [Message(role="user", content=self.query or "")]
        return Task(
            query=last.text,
            parts=last.content if isinstance(last.content, list) else [],
            history=history,
            tools=self.tools,
            output_schema=self.output_schema,
        )

    @model_validator(mode="after")
    def _sets_a_task(self) -> Self:
        if (self.query is None) == (self.messages is None):
            raise ValueError("Give either a query or messages")
        if self.messages and self.messages[-1].role != "user":
            raise ValueError("The last of the messages must be the user's")
        task = self.task
        if not (task.query.strip() or task.parts):
            raise ValueError("The query is empty")
        parts = (part for message in self.messages or () for part in message.parts)
        if (count := sum(not isinstance(part, TextPart) for part in parts)) > MAX_ATTACHMENTS:
            raise ValueError(f"There are {count:,} attachments, and the limit is {MAX_ATTACHMENTS}")
        size = len(task.query) + sum(len(message.text) for message in task.history)
        if size > MAX_CHARACTERS:
            what = "conversation" if task.history else "query"
            raise ValueError(
                f"The {what} is too long: {size:,} characters, and the limit is {MAX_CHARACTERS:,}"
            )
        if len(json.dumps(self.metadata, ensure_ascii=False)) > MAX_METADATA_CHARACTERS:
            raise ValueError(f"metadata is over {MAX_METADATA_CHARACTERS:,} characters of JSON")
        return self


class Fork(Terms):
    """A new job made from an old one. What is not given is as in the old job, but its deadline."""

    stage: _Name | None = None
    """The first stage to run again, by key or kind. Left out, every stage runs again."""
    mode: _Name | None = None


class AgentRequest(Subject):
    """One stage alone. With a `parent_id`, the query may be left out."""

    parent_id: UUID | None = None
    """A completed job whose complexity, thoughts and plan the stage is given."""


class PlannerRequest(AgentRequest):
    issues: _Notes = Field(default_factory=list)
    """Faults to mend in the parent's plan."""
    new_requirements: _Notes = Field(default_factory=list)


class Resumption(Body):
    budget_usd: Budget | None = None
    """A new cap for the job."""


class Feedback(Body):
    score: float = Field(ge=0, le=1)
    """0 for a useless answer, and 1 for a right one."""
    comment: str | None = Field(None, max_length=10_000)
