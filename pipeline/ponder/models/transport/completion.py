"""Reads LiteLLM's response: what the model said and thought, how it ended, and what it cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from ponder.models import library
from ponder.models.catalog import Model
from ponder.models.pricing import usd
from ponder.models.replies.reader import FAULT, MAX_REPLY_CHARACTERS, OVERLONG
from ponder.models.requests import native
from ponder.records.messages.parts import ReasoningState
from ponder.records.text import storable
from ponder.records.tokens import TokenUsage
from ponder.records.tools import ToolInfo

_STATE = ("thinking_blocks", "reasoning_content", "reasoning_items", "reasoning_details")
_INNER_STATE = ("thought_signatures", "reasoning_details")
_CUT = ("length", "content_filter", library.BROKEN)


@dataclass(frozen=True)
class Completion:
    text: str
    finish_reason: str
    usage: TokenUsage | None
    cost_usd: Decimal | None
    thinking: str = ""
    """What the provider shows of the model's reasoning."""
    state: ReasoningState | None = None
    cache_saving_usd: Decimal | None = None
    """What it would have cost with no provider's cache, less what it cost."""


def read(
    response: Any, model: Model, tools: Sequence[ToolInfo], *, with_ids: bool = False
) -> Completion:
    usage = usage_of(response)
    cost = cost_of(response, model, usage)
    if not response.choices:
        return Completion("", "stop", usage, cost)
    choice = response.choices[0]
    message = choice.message
    refusal = getattr(message, "refusal", None) or _inner(message).get("refusal")
    text = message.content or refusal or ""
    if tools:
        text = native.reply_text(text, message.tool_calls or (), tools, with_ids=with_ids)
    thinking = thinking_of(message)
    if len(text) + len(thinking) > MAX_REPLY_CHARACTERS:
        return Completion(storable(text[:MAX_REPLY_CHARACTERS]), OVERLONG, usage, cost)
    return Completion(
        text=storable(text),
        finish_reason="content_filter" if refusal else _ending(choice),
        usage=usage,
        cost_usd=cost,
        thinking=storable(thinking).strip(),
        state=_state(message, model, usage) if tools and message.tool_calls else None,
    )


def usage_of(response: Any) -> TokenUsage | None:
    usage = getattr(response, "usage", None)
    # LiteLLM fills in zeros when the provider reports nothing.
    if not usage or not (usage.prompt_tokens or usage.completion_tokens):
        return None
    prompt = usage.prompt_tokens_details
    written = getattr(prompt, "cache_creation_token_details", None)
    return TokenUsage(
        input_tokens=usage.prompt_tokens,
        output_tokens=usage.completion_tokens or 0,
        cached_tokens=_count(prompt, "cached_tokens") or _count(usage, "num_cached_tokens"),
        reasoning_tokens=_count(usage.completion_tokens_details, "reasoning_tokens"),
        cache_write_tokens=_count(prompt, "cache_creation_tokens")
        or _count(prompt, "cache_write_tokens"),
        hour_write_tokens=_count(written, "ephemeral_1h_input_tokens"),
    )


def cost_of(response: Any, model: Model, usage: TokenUsage | None) -> Decimal | None:
    """The provider's own bill comes before any price."""
    said = getattr(response, "usage", None)
    if model.rules.sends_its_bill and isinstance(bill := getattr(said, "cost", None), int | float):
        # With the customer's own key, the bill is only a fee, and the model's maker sends another.
        details = getattr(said, "is_byok", False) and getattr(said, "cost_details", None)
        return usd(bill + ((details or {}).get("upstream_inference_cost") or 0))
    listed = response._hidden_params.get("response_cost")
    return model.price.cost(usage, listed) if model.price else None


def thinking_of(message: Any) -> str:
    said = getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None)
    return said if isinstance(said, str) else ""


def _count(details: object, name: str) -> int:
    return getattr(details, name, 0) or 0


def _inner(holder: object) -> dict[str, Any]:
    return getattr(holder, "provider_specific_fields", None) or {}


def _ending(choice: Any) -> str:
    """A tool call makes LiteLLM report a good end, even where the provider gave a bad one."""
    own = _inner(choice).get("native_finish_reason")
    reason = choice.finish_reason
    if reason not in _CUT and own and library.ending(own) in _CUT:
        reason = library.ending(own)
    return FAULT if reason == library.BROKEN else str(reason)


def _state(message: Any, model: Model, usage: TokenUsage | None) -> ReasoningState | None:
    whole = message.model_dump(exclude_none=True, warnings=False)
    fields = {name: value for name in _STATE if (value := whole.get(name))}
    if inner := {name: value for name in _INNER_STATE if (value := _inner(message).get(name))}:
        fields["provider_specific_fields"] = inner
    if details := inner.get("reasoning_details"):
        fields["reasoning_details"] = details
    calls = [
        {name: value for name, value in call.items() if name not in ("type", "function", "index")}
        for call in whole["tool_calls"]
    ]
    if not fields and all(call.keys() <= {"id"} for call in calls):
        return None
    tokens = usage.output_tokens if usage else 0
    return ReasoningState(model=model.litellm_name, fields=fields, calls=calls, tokens=tokens)
