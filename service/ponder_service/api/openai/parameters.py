"""What both of OpenAI's protocols ask for, and the job that it makes."""

import json
import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Annotated, Any, ClassVar, Self, TypeVar
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ponder.errors import PonderError
from ponder.reasoning.strategy import STRATEGIES
from ponder.records.job import Job
from ponder.records.request import Request, Task
from ponder.records.tools import ToolDefinition

CALL_ID = re.compile(r"call_ponder_([0-9a-f]{32})")

_INSTRUCTING = ("system", "developer")
_EXTRAS = {"options", "tools", "budget_usd", "on_budget", "deadline_seconds", "priority"}
_EXTRAS |= {"task_id", "agent_id"}


@dataclass(frozen=True)
class Called:
    """A tool call in the caller's history."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Returned:
    id: str
    output: str

    @property
    def wait_id(self) -> UUID | None:
        return UUID(ours[1]) if (ours := CALL_ID.fullmatch(self.id)) else None


@dataclass(frozen=True)
class Said:
    role: str
    content: str | list[dict[str, Any]]
    """A list only if it has an image or a file."""


Item = Called | Returned | Said

T = TypeVar("T")
Many = Annotated[list[T], Field(fail_fast=True)]
"""Checked only up to its first fault. To describe thousands would hold up the event loop."""


class Asked(BaseModel):
    """A parameter that is neither a field nor harmless is refused by name."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    harmless: ClassVar[dict[str, tuple[Any, ...] | None]] = {
        "top_p": (1,),
        "top_logprobs": (0,),
        "tool_choice": ("auto", "none"),
        **dict.fromkeys(("store", "service_tier", "safety_identifier", "prompt_cache_key")),
        "prompt_cache_retention": None,
    }
    """The values, or with None any, that change nothing in the result."""

    model: str = Field(max_length=500)
    stream: bool | None = False
    stream_options: dict[str, Any] | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    tools: Many[dict[str, Any]] | None = None
    parallel_tool_calls: bool | None = True
    metadata: dict[str, Any] | None = None
    user: str | None = None
    ponder: dict[str, Any] = Field(default_factory=dict)
    """Fields of `POST /v1/jobs`, such as `budget_usd`."""

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        for name, value in (self.model_extra or {}).items():
            allowed = self.harmless.get(name, ())
            if value not in (None, [], {}) and allowed is not None and value not in allowed:
                raise unsupported(name)
        for name in sorted(self.ponder.keys() - _EXTRAS):
            raise unsupported(f"ponder.{name}")
        if any(tool.get("type") != "function" for tool in self.tools or ()):
            raise unsupported("tools", "Only functions can be tools.")
        return self

    def request(
        self, items: list[Item], form: dict[str, Any] | None, offered: list[str], **more: Any
    ) -> Request:
        mode, model = _mode_and_model(self.model, offered)
        extras, schema = dict(self.ponder), _schema_of(form)
        own, options = extras.pop("tools", []), extras.pop("options", {})
        if not (isinstance(own, list) and isinstance(options, dict)):
            raise PonderError("invalid_request", "ponder: tools is a list, and options an object.")
        declined = (self.model_extra or {}).get("tool_choice") == "none"
        fields = {
            "messages": _conversation(items),
            "mode": mode,
            "model": model,
            "tools": [] if declined else [*own, *(self.tools or ())],
            "output_schema": schema,
            "options": ({} if self.temperature is None else {"temperature": self.temperature})
            | options,
            "metadata": self.metadata or {},
            "agent_id": self.user or None,
            # A shaped answer is written after the answer itself, and sent whole.
            "stream_answer": bool(self.stream) and schema is None,
        }
        return Request.parse(fields | extras | more)

    def require_same_terms(
        self, job: Job, task: Task, items: list[Item], form: dict[str, Any] | None
    ) -> None:
        """Tools' results carry a job on as it began. What is left out counts as unchanged."""
        began = {tool.name for tool in task.tools if isinstance(tool, ToolDefinition)}
        named = {_name_of(tool) for tool in self.tools or ()}
        said = {str(each.content) for each in _ending(items) if isinstance(each, Said)}
        budget = job.budget_usd and float(job.budget_usd)
        changes = {
            "tool_choice": (self.model_extra or {}).get("tool_choice") == "none",
            "tools": bool(named) and named != began,
            "response_format": form is not None and _schema_of(form) != task.output_schema,
            "messages": bool(said - {message.text for message in task.history}),
            "ponder.budget_usd": self.ponder.get("budget_usd") not in (None, budget, str(budget)),
        }
        for name in filter(changes.get, changes):
            raise unsupported(name, "These results continue a job, which keeps its first terms.")


def _name_of(tool: dict[str, Any]) -> str:
    return str((inner if isinstance(inner := tool.get("function"), dict) else tool).get("name"))


def unsupported(name: str, why: str = "Ignoring it would change the result.") -> PonderError:
    return PonderError("unsupported_parameter", f"{name[:60]}: Ponder cannot honour this. {why}")


def text_of(content: Any, name: str) -> str:
    match content:
        case None | str():
            return content or ""
        case list() if all(isinstance(p, dict) and isinstance(p.get("text"), str) for p in content):
            return "\n".join(part["text"] for part in content)
    raise unsupported(name, "Only a user's message may have more than text.")


def said_by(role: str, content: Any, name: str) -> Said:
    if role == "user" and isinstance(content, list):
        parts = [_part(each, name) for each in content]
        if any(part["type"] != "text" for part in parts):
            return Said(role, parts)
    return Said(role, text_of(content, name))


def _part(given: Any, name: str) -> dict[str, Any]:
    """From either protocol's form, in that of Chat Completions."""
    match given:
        case {"text": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "image_url"} | {"type": "file", "file": {"file_data": str()}}:
            return dict(given)
        case {"type": "input_image", "image_url": str(url)}:
            return {"type": "image_url", "image_url": {"url": url, "detail": given.get("detail")}}
        case {"type": "input_file", "file_data": str(data)}:
            return {"type": "file", "file": {"file_data": data, "filename": given.get("filename")}}
    raise unsupported(name, "A part may be text, an image, or a file with its file_data.")


def results_at_end(items: list[Item]) -> list[Returned]:
    """The tools' results with which a conversation ends, if it does, but for instructions."""
    return [each for each in _ending(items) if isinstance(each, Returned)]


def _ending(items: list[Item]) -> list[Item]:
    def belongs(item: Item) -> bool:
        return isinstance(item, Returned) or (isinstance(item, Said) and item.role in _INSTRUCTING)

    return list(takewhile(belongs, reversed(items)))[::-1]


def _mode_and_model(name: str, offered: list[str]) -> tuple[str, str | None]:
    mode, _, model = name.removeprefix("ponder/").partition(":")
    if name.startswith("ponder/") and mode in STRATEGIES:
        return mode, model or None
    if name in offered:
        return "deliberate", name
    raise PonderError(
        "model_not_found",
        f"model: {name!r} is not offered. Name ponder/MODE or ponder/MODE:MODEL, from /v1/models.",
    )


def _schema_of(form: dict[str, Any] | None) -> Any:
    match form:
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return {"type": "object"}
        case {"json_schema": {"schema": dict(schema)}} | {"schema": dict(schema)}:
            return schema
    raise unsupported(
        "response_format", "It may be text, json_object, or json_schema with a schema."
    )


def _conversation(items: list[Item]) -> list[dict[str, Any]]:
    """A job's history has no tool calls, so those of earlier turns are told in words."""
    names = {each.id: each.name for each in items if isinstance(each, Called)}
    messages: list[dict[str, Any]] = []
    for item in items:
        match item:
            case Said(role, content):
                message = {"role": role, "content": content}
            case Called(_, name, arguments):
                message = {"role": "assistant", "content": f"(I called {name} with {arguments})"}
            case Returned(id, output):
                told = (
                    f"(The tool {names.get(id, 'that was called')} returned {json.dumps(output)})"
                )
                message = {"role": "user", "content": told}
        follows = messages and messages[-1]["role"] == message["role"]
        if follows and not isinstance(item, Said) and isinstance(messages[-1]["content"], str):
            messages[-1]["content"] += f"\n{message['content']}"
        elif message["content"] or message["role"] == "user":
            messages.append(message)
    # Clients often put a last instruction after the request, which a job wants last.
    return sorted(messages, key=lambda message: message["role"] not in _INSTRUCTING)
