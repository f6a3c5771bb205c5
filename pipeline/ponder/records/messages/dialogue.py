"""Messages that a stage's own code has written, in the form of OpenAI's Chat Completions."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from ponder.records.base import Body, Record
from ponder.records.messages.message import Content
from ponder.records.messages.parts import TextPart, ToolCall

MAX_MESSAGES = 10_000
MAX_CHARACTERS = 4_000_000
"""Of text: about a million tokens."""


class Utterance(Record):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Content = ""
    tool_calls: list[ToolCall] = Field(default_factory=list)
    tool_call_id: str | None = None

    @property
    def size(self) -> int:
        parts = [TextPart(text=self.content)] if isinstance(self.content, str) else self.content
        said = sum(len(part.text) for part in parts if isinstance(part, TextPart))
        return said + sum(len(call.arguments) for call in self.tool_calls)

    @model_validator(mode="before")
    @classmethod
    def _from_openai(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = {name: value for name, value in given.items() if value is not None}
        if "refusal" in fields:
            fields.setdefault("content", fields["refusal"])
        if isinstance(calls := fields.get("tool_calls"), list):
            fields["tool_calls"] = list(map(_flattened, calls))
        return fields

    @model_validator(mode="after")
    def _is_text_unless_the_users(self) -> Self:
        if self.role != "user" and isinstance(self.content, list):
            raise ValueError("only a user's message may have an image or a file")
        return self


class Dialogue(Body):
    messages: list[Utterance] = Field(min_length=1, max_length=MAX_MESSAGES, fail_fast=True)

    @classmethod
    def of(cls, messages: Iterable[object]) -> Self:
        plain = [each.model_dump() if isinstance(each, BaseModel) else each for each in messages]
        return cls.parse({"messages": plain})

    @property
    def call_ids(self) -> set[str]:
        return {call.id for message in self.messages for call in message.tool_calls}

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        if (size := sum(message.size for message in self.messages)) > MAX_CHARACTERS:
            raise ValueError(f"messages: {size:,} characters, and the limit is {MAX_CHARACTERS:,}")
        called: set[str] = set()
        for place, message in enumerate(self.messages):
            called.update(call.id for call in message.tool_calls)
            if message.role == "tool" and message.tool_call_id not in called:
                raise ValueError(f"messages.{place}: its tool_call_id names no earlier call")
        return self


def _flattened(call: Any) -> Any:
    match call:
        case {"id": id, "function": {"name": name, **function}}:
            return {"id": id, "name": name, "arguments": function.get("arguments") or "{}"}
    return call
