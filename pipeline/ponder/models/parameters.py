"""Reads an entry's `parameters`, so that none of them can spend what was not reserved."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from ponder.settings import ModelConfig

_NESTS = {"extrabody", "options", "generationconfig", "inferenceconfig"}
_NESTS |= {"additionalmodelrequestfields"}
"""Tables whose keys reach the provider as if they stood at the top."""
_LIMITS = {"maxtokens", "maxcompletiontokens", "maxoutputtokens", "maxnewtokens", "maxgenlen"}
_LIMITS |= {"maxtokenstosample", "numpredict", "npredict"}
_READ = {*_LIMITS, "temperature", "numctx"}
"""Ponder sends these itself, under the name that the provider takes."""
_DROPPED = {"n", "bestof", "candidatecount", "messages", "stream"}
_UNBOUNDED = {"tools", "websearchoptions", "searchparameters", "plugins", "mcpservers", "container"}
_UNBOUNDED |= {"fallbacks", "contextwindowfallbackdict", "modellist", "retrypolicy", "models"}
_UNBOUNDED |= {"model", "prediction", "audio", "cachedcontent", "previousresponseid", "prompt"}
_UNBOUNDED |= {"vectorstoreids", "contextmanagement", "speed"}
"""With one of these a call can do work, or be billed at a rate, that its request does not show."""
_NEVER_SENT = ("aws_", "vertex_", "azure_", "api_", "extra_headers", "base_model")

_ROOM = {"minimal": 2048, "low": 4096, "medium": 16_384, "high": 32_768}
_MOST_ROOM = 65_536
USUAL_ROOM = _ROOM["medium"]
"""Tokens for the thinking of a model that has no budget for it."""


@dataclass(frozen=True)
class Parameters:
    passed: dict[str, Any] = field(default_factory=dict)
    """What goes to LiteLLM as it is."""
    max_tokens: int | None = None
    temperature: float | None = None
    window: int | None = None

    @classmethod
    def of(cls, entry: ModelConfig) -> Self:
        named = entry.model_dump(include={"max_tokens", "max_completion_tokens", "temperature"})
        numbers = [
            (name, value)
            for name, value in _flattened(named) + _flattened(entry.parameters)
            if name in _READ and isinstance(value, int | float)
        ]
        limits = [int(value) for name, value in numbers if name in _LIMITS and value >= 1]
        first = dict(reversed(numbers))
        passed = _without_owned(entry.parameters)
        # Ollama's `options`, sent whole, would replace those that hold the limit and the window.
        passed |= passed.get("extra_body", {}).pop("options", {})
        if entry.base_model:
            passed["base_model"] = entry.base_model
        window = entry.context_tokens or int(first.get("numctx", 0)) or None
        return cls(passed, min(limits, default=None), first.get("temperature"), window)

    @property
    def unbounded(self) -> str | None:
        """A parameter under which nobody can say beforehand what a call will cost."""
        for key, value in _items(self.passed):
            drops_limit = key == "additional_drop_params" and _LIMITS & {*map(_folded, value or ())}
            if drops_limit or (_folded(key) in _UNBOUNDED and value not in (None, [], False)):
                return key
        return None

    @property
    def size(self) -> int:
        """In bytes. Any of it, such as a `system` text, may become part of the prompt."""
        sent = {key: value for key, value in self.passed.items() if not key.startswith(_NEVER_SENT)}
        return len(json.dumps(sent)) if sent else 0

    @property
    def marks_cache(self) -> bool:
        return any(key.startswith("cache_control") for key, _ in _items(self.passed))

    @property
    def thinking_budget(self) -> int | None:
        for _, value in _items(self.passed):
            match value:
                case {"type": "disabled"}:
                    continue
                case {"budget_tokens": int(tokens)} | {"thinkingBudget": int(tokens)}:
                    return tokens if tokens >= 0 else None
                case {"max_tokens": int(tokens)}:  # as in OpenRouter's `reasoning`
                    return tokens
        return None

    @property
    def thinking_room(self) -> int | None:
        """The tokens to allow for the thinking that it asks for. None if it does not say."""
        if (budget := self.thinking_budget) is not None:
            return budget
        room = None
        for name, value in _flattened(self.passed):
            match name, value:
                case ("reasoningeffort", str(effort)) | (_, {"effort": str(effort)}):
                    return 0 if effort in ("none", "disable") else _ROOM.get(effort, _MOST_ROOM)
                case ("thinking", {"type": "disabled"}) | ("think", False):
                    return 0
                case ("thinking" | "reasoning" | "thinkingconfig", dict()) | ("think", _):
                    room = USUAL_ROOM
        return room


def _folded(key: object) -> str:
    return str(key).replace("_", "").lower()


def _items(table: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if _folded(key) in _NESTS and isinstance(value, dict):
            yield from _items(value)
        else:
            yield key, value


def _flattened(table: dict[str, Any]) -> list[tuple[str, Any]]:
    return [(_folded(key), value) for key, value in _items(table)]


def _without_owned(table: dict[str, Any]) -> dict[str, Any]:
    kept = {}
    for key, value in table.items():
        if _folded(key) in _NESTS and isinstance(value, dict):
            if inner := _without_owned(value):
                kept[key] = inner
        elif _folded(key) not in _READ | _DROPPED:
            kept[key] = value
    return kept
