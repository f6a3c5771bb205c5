"""What a call cost, and the most that it could cost."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from ponder.settings import ModelConfig

_MILLION = 1_000_000


@dataclass(frozen=True)
class TokenUsage:
    input_tokens: int
    """Includes the cached tokens."""
    output_tokens: int
    """Includes the reasoning tokens."""
    cached_tokens: int
    reasoning_tokens: int


@dataclass(frozen=True)
class Price:
    """US dollars a token."""

    input: Decimal
    output: Decimal
    cached_input: Decimal
    listed: bool = False
    """Whether these are the highest of LiteLLM's rates. It then prices each reply itself."""

    def at_most(self, input_tokens: int, output_tokens: int) -> Decimal:
        return input_tokens * max(self.input, self.cached_input) + output_tokens * self.output

    def cost(self, usage: TokenUsage | None, litellm_cost: float | None) -> Decimal | None:
        """None where the provider did not say enough to know."""
        if self == FREE:
            return Decimal(0)
        if usage is None:
            return None
        if self.listed:
            return None if litellm_cost is None else Decimal(f"{litellm_cost:.12f}")
        return (
            (usage.input_tokens - usage.cached_tokens) * self.input
            + usage.cached_tokens * self.cached_input
            + usage.output_tokens * self.output
        )


FREE = Price(Decimal(0), Decimal(0), Decimal(0))


def price_of(entry: ModelConfig, info: dict[str, Any]) -> Price | None:
    """The operator's price, or else LiteLLM's, or else None."""
    if entry.input_usd_per_mtok is not None and entry.output_usd_per_mtok is not None:
        cached = entry.cached_input_usd_per_mtok
        return Price(
            input=entry.input_usd_per_mtok / _MILLION,
            output=entry.output_usd_per_mtok / _MILLION,
            cached_input=(entry.input_usd_per_mtok if cached is None else cached) / _MILLION,
        )
    inputs = _highest(info, "input_cost_per_token", "cache_creation_input_token_cost")
    outputs = _highest(info, "output_cost_per_token", "output_cost_per_reasoning_token")
    if inputs is None or outputs is None:
        return None
    return Price(inputs, outputs, inputs, listed=True)


def _highest(info: dict[str, Any], *prefixes: str) -> Decimal | None:
    """A listed rate varies with the prompt's size and the service tier."""
    tables = [info, *(info.get("tiered_pricing") or ())]
    rates = [
        Decimal(str(rate))
        for table in tables
        for name, rate in table.items()
        if name.startswith(prefixes) and isinstance(rate, int | float)
    ]
    return max(rates, default=None)
