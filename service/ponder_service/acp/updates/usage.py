"""What a turn used, and what its conversation has cost."""

from collections.abc import Sequence
from decimal import Decimal

from acp.schema import Cost, Usage, UsageUpdate

from ponder.records.reports.evidence import Call


def usage_of(calls: Sequence[Call]) -> Usage:
    read = sum(call.input_tokens or 0 for call in calls)
    written = sum(call.output_tokens or 0 for call in calls)
    return Usage(
        total_tokens=read + written,
        input_tokens=read,
        output_tokens=written,
        thought_tokens=sum(call.reasoning_tokens or 0 for call in calls),
        cached_read_tokens=sum(call.cached_tokens or 0 for call in calls),
    )


def usage_update(calls: Sequence[Call], window: int | None, cost: Decimal | None) -> UsageUpdate:
    """Each call has a context of its own, so what is `used` is that of the largest."""
    sizes = ((call.input_tokens or 0) + (call.output_tokens or 0) for call in calls)
    return UsageUpdate(
        used=max(sizes, default=0),
        size=window or 0,
        cost=None if cost is None else Cost(amount=float(cost), currency="USD"),
    )
