"""Tools as stages and models see them."""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    AliasChoices,
    ConfigDict,
    Field,
    model_validator,
)

from ponder.records.base import Record
from ponder.records.job import Role
from ponder.records.messages.parts import MAX_ATTACHMENTS, mention_of, mentioned_in
from ponder.records.step import Step
from ponder.records.text import clipped

MAX_RESULT_CHARACTERS = 1_000_000
"""The most of a tool's result that is stored."""
MAX_SHOWN_CHARACTERS = 12_000
"""The most of a tool's result that a prompt or a step holds."""


Safety = Literal["read", "idempotent", "effect"]


def checked_name(name: str) -> str:
    if not (0 < len(name) <= 128 and all(letter.isalnum() or letter in "_.-" for letter in name)):
        raise ValueError("a tool's name is 1 to 128 letters, digits and any of _ . -")
    return name


ToolName = Annotated[str, AfterValidator(checked_name)]


class ToolInfo(Record):
    """A tool that a job may use."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema for its arguments."""
    kind: str
    """python, http, mcp, sql, sandbox or caller."""
    safety: Safety
    approval: bool


class User(Record):
    """Whose rights a job uses tools with: those of the key that submitted it."""

    tenant: str
    role: Role
    tools: list[str] | None = None
    """The only tools and MCP servers that the tenant may name, if it is limited."""
    granted: list[str] = Field(default_factory=list)
    """Those that the job's strategy owns, or a strategy above it does."""

    def granting(self, names: Iterable[str]) -> "User":
        return self.model_copy(update={"granted": [*self.granted, *names]})


class Action(Record):
    """A use of a tool, as a model asked for it."""

    tool: str
    arguments: dict[str, Any] | str
    """Bare text, as in `Search[Ghent]`, stands for the tool's sole argument."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.model_dump(), sort_keys=True).encode()).hexdigest()[
            :32
        ]

    def __str__(self) -> str:
        return f"{self.tool}({shown(json.dumps(self.arguments, ensure_ascii=False))})"


class ToolResult(Record):
    """The outcome of one use of a tool: its `value` if `success`, and otherwise its `error`."""

    success: bool
    value: Any
    error: str | None
    error_code: str | None
    action: Action
    """As it was run: with the tool's exact name, and with any edits that an approver made."""
    call_step: Step
    result_step: Step


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def shown(value: Any) -> str:
    text = as_text(value)
    if len(text) <= MAX_SHOWN_CHARACTERS:
        return text
    # A file reaches a model only by its mention, which may lie in the part that is cut.
    files = "".join(f" {mention_of(each, '…')}" for each in mentioned_in([text])[:MAX_ATTACHMENTS])
    mark = f"\n[… shortened from {len(text):,} characters …]{files}\n"
    return clipped(text, MAX_SHOWN_CHARACTERS, mark)


def match_tool(name: str, known: Iterable[str]) -> str | None:
    """The one tool that a model means, though it changed the case or left out the server."""

    def bare(name: str) -> str:
        return re.sub(r"[\W_]", "", name.removeprefix("functions.")).casefold()

    names = list(known)
    if name in names:
        return name
    alike = [each for each in names if bare(each) == bare(name)]
    alike = alike or [each for each in names if each.partition(".")[2] == name != ""]
    return alike[0] if len(alike) == 1 else None


class ToolDefinition(Record):
    """A tool that the job's caller runs."""

    model_config = ConfigDict(extra="forbid")

    name: ToolName
    description: str = Field("", max_length=10_000)
    parameters: dict[str, Any] = Field(
        default_factory=dict, validation_alias=AliasChoices("parameters", "input_schema")
    )
    safety: Safety = "effect"

    @model_validator(mode="before")
    @classmethod
    def _from_openai(cls, given: Any) -> Any:
        match given:
            case {"type": "function", "function": dict(fields)} | {"type": "function", **fields}:
                return {
                    key: value
                    for key, value in fields.items()
                    if key != "strict" and value is not None
                }
        return given
