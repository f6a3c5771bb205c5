"""What calls used, in tokens."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class TokenUsage:
    input_tokens: int
    """Includes the tokens that were read from a cache, or written to one."""
    output_tokens: int
    """Includes the reasoning tokens."""
    cached_tokens: int
    reasoning_tokens: int
    cache_write_tokens: int = 0
    hour_write_tokens: int = 0
    """Those of the written tokens that are kept for an hour."""

    @property
    def uncached(self) -> "TokenUsage":
        """As it would have been with no cache."""
        return replace(self, cached_tokens=0, cache_write_tokens=0, hour_write_tokens=0)

    def for_chat(self) -> dict[str, Any]:
        """As the `usage` of OpenAI's Chat Completions."""
        return {
            "prompt_tokens": self.input_tokens,
            "completion_tokens": self.output_tokens,
            "total_tokens": self.input_tokens + self.output_tokens,
            "prompt_tokens_details": {"cached_tokens": self.cached_tokens},
            "completion_tokens_details": {"reasoning_tokens": self.reasoning_tokens},
        }

    def for_responses(self) -> dict[str, Any]:
        """As the `usage` of OpenAI's Responses."""
        cache = {"cached_tokens": self.cached_tokens, "cache_write_tokens": self.cache_write_tokens}
        return {
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "total_tokens": self.input_tokens + self.output_tokens,
            "input_tokens_details": cache,
            "output_tokens_details": {"reasoning_tokens": self.reasoning_tokens},
        }
