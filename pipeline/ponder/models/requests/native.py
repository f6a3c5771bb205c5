"""Offers tools through a provider's own tool calling, and keeps its reply as text."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from ponder.models.catalog import Model
from ponder.reasoning.move import Exchange
from ponder.reasoning.prompts import Prompt
from ponder.records.lasting import once_each
from ponder.records.messages.message import PromptMessage, PromptPart
from ponder.records.messages.parts import ReasoningState, ToolAnswer, ToolCall
from ponder.records.tools import ToolInfo

_LONGEST_NAME = 64
_PLAIN_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
"""Any other ID of a tool call may hold a signature, which no reader is shown."""


def definitions(tools: Sequence[ToolInfo]) -> list[dict[str, Any]]:
    names = _wire_names(tools)
    return [
        {
            "type": "function",
            "function": tool.model_dump(include={"description", "parameters"})
            | {"name": names[tool.name]},
        }
        for tool in tools
    ]


def trail_turns(prompt: Prompt, model: Model) -> Iterator[PromptMessage]:
    names, number = tuple(_wire_names(prompt.tools).items()), 1
    for exchange, shown in zip(prompt.trail, prompt.shown_with_trail(), strict=True):
        yield from _turns_of(exchange, number, names, model.litellm_name)
        number += len(exchange.actions)
        if shown:  # Few providers take a file in a tool's own message.
            if not model.rules.takes_user_after_tool:
                yield PromptMessage(role="assistant", parts=["Show me the files."])
            yield PromptMessage(role="user", parts=shown)


def suited(turns: Sequence[PromptMessage], model: Model) -> list[PromptMessage]:
    """An agent's own turns, with no other model's reasoning, and nothing that this one refuses."""
    numbers: dict[str, int] = {}

    def parts_of(turn: PromptMessage) -> Iterator[PromptPart]:
        for part in turn.parts:
            if isinstance(part, ToolCall | ToolAnswer) and not model.rules.takes_any_call_id:
                number = numbers.setdefault(part.id, len(numbers) + 1)
                yield part.model_copy(update={"id": _call_id(number)})
            elif not isinstance(part, ReasoningState) or part.model == model.litellm_name:
                yield part

    sent: list[PromptMessage] = []
    for turn in turns:
        follows_a_tool = turn.role == "user" and sent and sent[-1].role == "tool"
        if follows_a_tool and not model.rules.takes_user_after_tool:
            sent.append(PromptMessage(role="assistant", parts=["Go on."]))
        sent.append(PromptMessage(role=turn.role, parts=list(parts_of(turn))))
    return sent


def reply_text(
    content: str, tool_calls: Sequence[Any], tools: Sequence[ToolInfo], *, with_ids: bool = False
) -> str:
    """The whole reply as JSON for the ledger, with each tool under its own name again."""
    names = {wire: name for name, wire in _wire_names(tools).items()}
    functions = [call.function for call in tool_calls]
    calls = [{"name": names.get(f.name, f.name), "arguments": f.arguments} for f in functions]
    if with_ids:
        ids = (call.id if _PLAIN_ID.fullmatch(call.id or "") else None for call in tool_calls)
        calls = [each | {"id": id} for each, id in zip(calls, ids, strict=True)]
    return json.dumps({"content": content, "tool_calls": calls}, ensure_ascii=False)


@once_each
def _turns_of(
    exchange: Exchange, first_number: int, names: tuple[tuple[str, str], ...], model: str
) -> list[PromptMessage]:
    calls = [
        ToolCall(
            id=_call_id(number),
            name=dict(names).get(action.tool) or _plain(action.tool),
            arguments=_object(action.arguments),
        )
        for number, action in enumerate(exchange.actions, first_number)
    ]
    state = exchange.state
    said: list[PromptPart] = [state] if state and state.model == model else []
    said += [exchange.thought] if exchange.thought else []
    results = (
        PromptMessage(role="tool", parts=[ToolAnswer(id=call.id), text or '""'])
        for call, text in zip(calls, exchange.observations, strict=True)
    )
    return [PromptMessage(role="assistant", parts=[*said, *calls]), *results]


def _wire_names(tools: Sequence[ToolInfo]) -> dict[str, str]:
    """Providers take only ASCII letters, digits, `_` and `-` in a name."""
    names = {tool.name: tool.name for tool in tools if tool.name == _plain(tool.name)}
    for tool in tools:
        wire, numbers = _plain(tool.name), count(2)
        while tool.name not in names and wire in names.values():
            wire = f"{_plain(tool.name)[: _LONGEST_NAME - 5]}_{next(numbers)}"
        names.setdefault(tool.name, wire)
    return names


def _call_id(number: int) -> str:
    return f"call{number:05}"  # Mistral takes nine letters and digits.


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_LONGEST_NAME] or "_"


def _object(arguments: dict[str, Any] | str) -> str:
    whole = {"input": arguments} if isinstance(arguments, str) else arguments
    return json.dumps(whole, ensure_ascii=False)
