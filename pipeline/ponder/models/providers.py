"""Each provider's rules, as data. Nothing else in Ponder asks which provider a model is from."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any

from ponder.records.messages.parts import Attachment


@dataclass(frozen=True)
class Sight:
    """The most tokens that an image can cost: so many for each square of it, within bounds."""

    side: int
    per_square: float
    least: int
    most: int | None
    page: int
    """For the picture of a PDF's page, which comes on top of its text."""

    def tokens(self, attachment: Attachment) -> int:
        if attachment.pages:
            return attachment.pages * self.page + attachment.text_bytes
        sides = (attachment.width or _LINKED_SIDE, attachment.height or _LINKED_SIDE)
        squares = math.prod(math.ceil(side / self.side) for side in sides)
        return min(max(math.ceil(squares * self.per_square), self.least), self.most or 2**62)


_LINKED_SIDE = 8192
"""What an image that only the provider has seen is taken to measure."""


def _flat(tokens: int) -> Sight:
    return Sight(1, 0, tokens, tokens, tokens)


@dataclass(frozen=True)
class Rules:
    """The defaults are the cautious ones, for a provider of which nothing is known."""

    most_temperature: float = 2
    takes_stage_temperature: bool = True
    """False for a model that does best at its default, unless someone has chosen another."""
    takes_temperature_while_thinking: bool = True
    thinks_unasked: bool | None = None
    """None leaves it to LiteLLM's table."""
    least_thinking_budget: int = 0
    """Where it is set, a budget must also be under the output limit."""
    limit_covers_thinking: bool = False
    takes_schemas: bool = True
    """Otherwise it is only asked for some JSON object."""
    takes_open_maps: bool = False
    """Whether a schema may have an object whose keys are free."""
    calls_tools: bool | None = None
    """None leaves it to LiteLLM's table, as for images and PDFs."""
    needs_window: bool = False
    """Whether it must be told the window, and silently cuts a prompt to that."""
    sees: bool | None = None
    reads_pdfs: bool | None = None
    fetches_images: bool = False
    sight: Sight = Sight(16, 1, 4096, None, 16_384)
    takes_user_after_tool: bool = True
    takes_any_call_id: bool = True
    marks_cache: bool = False
    """Whether it caches only what a request marks."""
    cache_read: Decimal = Decimal(1)
    cache_write: Decimal = Decimal(1)
    """These are multiples of the input price, for an entry that has its own prices."""
    sends_its_bill: bool = False
    signs_with: tuple[str, ...] = ()
    """An entry with a parameter that starts so has its requests signed, and sends no key."""
    package: tuple[str, str] | None = None
    """A module that it needs, and the extra that installs it."""


_TABLE: dict[str, dict[str, Any]] = {
    # By route.
    r"^(?:openai|azure|anthropic|bedrock|gemini|vertex_ai)": {"limit_covers_thinking": True},
    r"^(?:openrouter|deepseek|groq|mistral|ollama|hosted_vllm)": {"limit_covers_thinking": True},
    r"^(?:openai|azure|gemini|openrouter|mistral|ollama|hosted_vllm)": {"takes_open_maps": True},
    r"^(?:openai|azure|anthropic|openrouter|groq|mistral)/": {"fetches_images": True},
    r"^bedrock/": {"package": ("boto3", "bedrock"), "signs_with": ("aws_",)},
    r"^vertex_ai": {"package": ("google.auth", "vertex")},
    r"^deepseek/": {
        "takes_schemas": False,
        "calls_tools": True,
        "thinks_unasked": True,
        "sees": False,
    },
    r"^(?:deepseek|groq|ollama|ollama_chat)/": {"reads_pdfs": False},
    r"^mistral/": {
        "most_temperature": 1.5,
        "takes_user_after_tool": False,
        "takes_any_call_id": False,
    },
    r"^ollama(?:_chat)?/": {"needs_window": True},
    r"^openrouter/": {"sends_its_bill": True},
    # By the model's family, on any route.
    r"^anthropic/|claude": {
        "most_temperature": 1,
        "takes_temperature_while_thinking": False,
        "thinks_unasked": False,
        "least_thinking_budget": 1024,
        "takes_open_maps": False,
        "sight": Sight(28, 1, 1, 4784, 4784),
        "cache_read": Decimal("0.1"),
        "cache_write": Decimal("1.25"),
    },
    r"^anthropic/|^(?:bedrock|vertex_ai|azure_ai|openrouter)/.*claude": {"marks_cache": True},
    r"gemini-": {"sight": Sight(768, 258, 3400, None, 3400)},
    r"gemini-(?:[3-9]|\w+-latest)": {
        "takes_stage_temperature": False,
        "thinks_unasked": True,
        "sight": _flat(2240),
    },
    r"[/.](?:gpt-|o\d)": {"sight": Sight(32, 2.46, 1445, 24_600, 24_600)},
    r"/gpt-4o|/gpt-4\.1(?!-[mn])": {"sight": _flat(1445)},
    r"/gpt-4o-mini": {"sight": _flat(48_169)},
    r"[/.]gpt-(?:5\.[6-9]|[6-9])": {
        "sight": Sight(32, 2.46, 1445, None, 24_600),
        "cache_write": Decimal("1.25"),
    },
    r"[/.](?:gpt-[5-9](?!-chat)|o\d)|/(?:gpt5|o)_series/": {"thinks_unasked": True},
}
"""By a pattern for `ROUTE/MODEL`. A later row overrides an earlier one."""

FILTERED_ENDINGS = ("MODEL_ARMOR",)
BROKEN_ENDINGS = (
    *("error", "ERROR", "abort", "network_error", "insufficient_system_resource"),
    *("malformed_tool_use", "malformed_model_output"),
    *("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "MISSING_THOUGHT_SIGNATURE"),
    *("UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS"),
)
"""Reasons for a reply's end that LiteLLM takes for a good one. So does it any that it does not
know, which Ponder takes as broken unless it is among these:"""
WHOLE_ENDINGS = (
    "end",
    "done",
    "complete",
    "completed",
    "finished",
    "normal",
    "stopped",
    "tool_call",
)


@lru_cache(maxsize=256)
def rules_for(name: str) -> Rules:
    rows = [row for pattern, row in _TABLE.items() if re.search(pattern, name.lower())]
    return Rules(**{field: value for row in rows for field, value in row.items()})
