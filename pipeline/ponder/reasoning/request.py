"""What a caller asks for, and the task that it sets."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ponder.errors import PonderError, explain
from ponder.reasoning.chain import Record
from ponder.reasoning.text import storable

MAX_CHARACTERS = 400_000
"""For the query and its history together: about 100,000 tokens."""
MAX_MESSAGES = 2_000
MAX_METADATA_CHARACTERS = 16_000

_Name = Annotated[str, Field(min_length=1, max_length=500)]


def _plain_text(content: Any) -> Any:
    """Accept OpenAI's list of text parts in place of a string."""
    if not isinstance(content, list):
        return content
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content):
        raise ValueError("only text is supported")
    return "\n".join(part["text"] for part in content)


class Message(Record):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[str, BeforeValidator(_plain_text)]


class Task(Record):
    """What a job is to reason about."""

    query: str
    history: list[Message] = Field(default_factory=list)
    """The conversation before the query, oldest first."""


class Request(Record):
    """A job as it is submitted."""

    model_config = ConfigDict(extra="forbid")

    query: str | None = None
    messages: list[Message] | None = Field(None, min_length=1, max_length=MAX_MESSAGES)
    """A conversation that ends with the user's query, in place of `query`."""
    mode: _Name = "deliberate"
    model: _Name | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    task_id: _Name | None = None
    agent_id: _Name | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(storable(fields))
        except ValidationError as error:
            raise PonderError("invalid_request", explain(error)) from None
        except RecursionError:
            raise PonderError("invalid_request", "The request is nested too deeply.") from None

    @property
    def task(self) -> Task:
        if self.messages is None:
            return Task(query=self.query or "")
        return Task(query=self.messages[-1].content, history=self.messages[:-1])

    @model_validator(mode="after")
    def _sets_a_task(self) -> Self:
        if (self.query is None) == (self.messages is None):
            raise ValueError("Give either a query or messages")
        if self.messages and self.messages[-1].role != "user":
            raise ValueError("The last of the messages must be the user's")
        task = self.task
        if not task.query.strip():
            raise ValueError("The query is empty")
        size = len(task.query) + sum(len(message.content) for message in task.history)
        if size > MAX_CHARACTERS:
            what = "conversation" if task.history else "query"
            raise ValueError(
                f"The {what} is too long: {size:,} characters, and the limit is {MAX_CHARACTERS:,}"
            )
        if len(json.dumps(self.metadata, ensure_ascii=False)) > MAX_METADATA_CHARACTERS:
            raise ValueError(f"metadata is over {MAX_METADATA_CHARACTERS:,} characters of JSON")
        return self
