"""What a call cost, and the most that it could cost."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from ponder.models.providers import Rules
from ponder.records.tokens import TokenUsage
from ponder.settings import ModelConfig

_MILLION = 1_000_000
_HOUR_WRITE = 2
"""A write that a cache keeps for an hour costs this multiple of the input price."""


@dataclass(frozen=True)
class Price:
    """US dollars a token."""

    input: Decimal
    output: Decimal
    cached_input: Decimal
    cache_write: Decimal
    listed: bool = False
    """Whether these are the highest of LiteLLM's rates. It then prices each reply itself."""

    def at_most(self, input_tokens: int, output_tokens: int, *, hour: bool = False) -> Decimal:
        """With `hour`, the input may be written to a cache for that long."""
        rates = (self.input * (_HOUR_WRITE if hour else 1), self.cached_input, self.cache_write)
        return input_tokens * max(rates) + output_tokens * self.output

    def cost(self, usage: TokenUsage | None, litellm_cost: float | None) -> Decimal | None:
        """None where the provider did not say enough to know."""
        if self == FREE:
            return Decimal(0)
        if usage is None:
            return None
        if self.listed:
            return None if litellm_cost is None else usd(litellm_cost)
        return (
            max(usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens, 0) * self.input
            + usage.cached_tokens * self.cached_input
            + (usage.cache_write_tokens - usage.hour_write_tokens) * self.cache_write
            + usage.hour_write_tokens * self.input * _HOUR_WRITE
            + usage.output_tokens * self.output
        )


FREE = Price(Decimal(0), Decimal(0), Decimal(0), Decimal(0))


def usd(amount: float) -> Decimal:
    return Decimal(f"{amount:.12f}")


def own_price(entry: ModelConfig, rules: Rules) -> Price | None:
    if entry.input_usd_per_mtok is None or entry.output_usd_per_mtok is None:
        return None
    plain, read, write = (
        entry.input_usd_per_mtok,
        entry.cached_input_usd_per_mtok,
        entry.cache_write_usd_per_mtok,
    )
    return Price(
        input=plain / _MILLION,
        output=entry.output_usd_per_mtok / _MILLION,
        cached_input=(plain * rules.cache_read if read is None else read) / _MILLION,
        cache_write=(plain * rules.cache_write if write is None else write) / _MILLION,
    )


def listed_price(info: dict[str, Any], parameters: dict[str, Any]) -> Price | None:
    """From LiteLLM's table, where a rate varies with the prompt's size and the service tier."""
    tables = [info, parameters, *(info.get("tiered_pricing") or ())]
    surcharges = (info.get("provider_specific_entry") or {}).items()
    factor = math.prod(max(by, 1) for name, by in surcharges if name in parameters.values())

    def highest(*prefixes: str, unless: Collection[str] = ()) -> Decimal | None:
        rates = [
            Decimal(str(rate)) * Decimal(str(factor))
            for table in tables
            for name, rate in table.items()
            if name.startswith(prefixes) and isinstance(rate, int | float)
            if not any(word in name for word in unless)
        ]
        return max(rates, default=None)

    inputs = highest("input_cost_per_token")
    outputs = highest("output_cost_per_token", "output_cost_per_reasoning_token")
    if inputs is None or outputs is None:
        return None
    writes = highest("cache_creation_input_token_cost", unless=["1hr"])
    return Price(inputs, outputs, inputs, writes or inputs, listed=True)
