"""What a provider's cache saved on a call."""

from collections.abc import Callable
from decimal import Decimal

from ponder.models.pricing import FREE, Price
from ponder.models.transport.completion import Completion

_ROUNDING = Decimal("1e-8")
"""How far a provider's bill may be from the rates that it was worked out from."""


def of_cache(
    reply: Completion, price: Price | None, quote: Callable[..., float | None] | None = None
) -> Decimal | None:
    """The cost with no cache, less the cost. `quote` gives LiteLLM's price, `cached` or not.

    None unless the known rates explain the cost: a bill at other rates hides the cache's part.
    """
    usage, cost = reply.usage, reply.cost_usd
    if cost is None:
        return None
    if usage is None:
        return Decimal(0) if price == FREE else None
    if usage == usage.uncached:
        return Decimal(0)
    if price is None:
        return None
    cached = uncached = None
    if price.listed and quote:
        cached, uncached = quote(cached=True), quote(cached=False)
    expected, without = price.cost(usage, cached), price.cost(usage.uncached, uncached)
    if expected is None or without is None or abs(expected - cost) > _ROUNDING:
        return None
    return without - expected
