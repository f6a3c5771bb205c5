"""An agent's request and its reply, in the form of Chat Completions."""

import time
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field, model_validator

from ponder.errors import PonderError
from ponder.records.base import Body
from ponder.records.messages.parts import ToolCall, as_function_call
from ponder.records.tokens import TokenUsage
from ponder.records.tools import ToolInfo

Json = dict[str, Any]

MAX_TOOLS = 1000

_TUNING = {"top_p", "stop", "seed", "presence_penalty", "frequency_penalty", "logit_bias"}
_TUNING |= {"reasoning_effort", "verbosity"}
_IGNORED = {"user", "safety_identifier", "metadata", "store", "stream_options", "service_tier"}
_IGNORED |= {"prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"}
"""These change nothing in a reply. The tier, which changes its price, is the entry's to set."""
_OF_A_FUNCTION = ("name", "description", "parameters", "strict")
_AS_USUAL: Json = {"n": 1, "logprobs": False, "top_logprobs": 0, "modalities": ["text"]}


class AgentTurn(Body):
    """Any other parameter could spend what was not reserved, so it is refused."""

    model: str = Field(min_length=1)
    messages: list[Any]
    stream: bool = False
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    response_format: Json | None = None
    tools: list[Json] = Field(default_factory=list, max_length=MAX_TOOLS)
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    tuning: Json = Field(default_factory=dict)

    @property
    def tool_infos(self) -> list[ToolInfo]:
        return [
            ToolInfo(
                name=function["name"],
                description=str(function.get("description") or ""),
                parameters=function.get("parameters") or {},
                kind="caller",
                safety="effect",
                approval=False,
            )
            for function in (tool["function"] for tool in self.tools)
        ]

    @property
    def tool_fields(self) -> Json:
        """Without any key of a provider's own, such as one that has it write to its cache."""
        functions = (tool["function"].items() for tool in self.tools)
        kept = ({key: value for key, value in each if key in _OF_A_FUNCTION} for each in functions)
        tools = [{"type": "function", "function": each} for each in kept]
        choice = self.model_dump(include={"tool_choice", "parallel_tool_calls"}, exclude_none=True)
        return {"tools": tools, **choice} if tools else {}

    @model_validator(mode="after")
    def _has_only_functions(self) -> Self:
        for tool in self.tools:
            match tool:
                case {"type": "function", "function": {"name": str(), **others}}:
                    if isinstance(others.get("parameters") or {}, dict):
                        continue
            raise ValueError("tools: only functions can be tools, and none that a provider hosts")
        return self


@dataclass(frozen=True)
class AgentReply:
    id: str
    text: str
    calls: list[ToolCall]
    finish_reason: str
    usage: TokenUsage | None

    @property
    def is_cut(self) -> bool:
        return self.finish_reason in ("length", "content_filter")


def read(body: Json) -> AgentTurn:
    given = {
        name: value
        for name, value in body.items()
        if value is not None and name not in _IGNORED and (name, value) not in _AS_USUAL.items()
    }
    for name in sorted(given.keys() - _TUNING - (AgentTurn.model_fields.keys() - {"tuning"})):
        raise unsupported(name)
    tuning = {name: given.pop(name) for name in sorted(_TUNING & given.keys())}
    return AgentTurn.parse(given | {"tuning": tuning})


def unsupported(name: str) -> PonderError:
    return PonderError(
        "unsupported_parameter",
        f"{name[:60]}: a stage's client does not take this. "
        "A provider's own settings go in the `parameters` of the model's entry.",
    )


def message_of(reply: AgentReply) -> Json:
    calls = list(map(as_function_call, reply.calls))
    message = {"role": "assistant", "content": reply.text or (None if calls else "")}
    return message | ({"tool_calls": calls} if calls else {})


def completion(turn: AgentTurn, reply: AgentReply) -> Json:
    choice = {"index": 0, "message": message_of(reply), "finish_reason": _ending(reply)}
    return _head(turn, reply, "chat.completion") | {"choices": [choice], "usage": _usage(reply)}


def chunks(turn: AgentTurn, reply: AgentReply) -> list[Json]:
    """The reply is on record before the agent sees any of it, so it comes in one piece."""
    head, delta = _head(turn, reply, "chat.completion.chunk"), message_of(reply)
    for index, call in enumerate(delta.get("tool_calls", ())):
        call["index"] = index
    end = {"index": 0, "delta": {}, "finish_reason": _ending(reply)}
    return [
        head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        head | {"choices": [end], "usage": _usage(reply)},
    ]


def _head(turn: AgentTurn, reply: AgentReply, kind: str) -> Json:
    now = int(time.time())
    return {"id": f"chatcmpl-{reply.id}", "object": kind, "created": now, "model": turn.model}


def _ending(reply: AgentReply) -> str:
    return reply.finish_reason if reply.is_cut else "tool_calls" if reply.calls else "stop"


def _usage(reply: AgentReply) -> Json | None:
    return reply.usage.for_chat() if reply.usage else None
