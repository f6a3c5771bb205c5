"""The tools that the three agents share. A refund is a line in the file `refunds.log`."""

from pathlib import Path

import ponder


@ponder.tool(safety="read")
def find_order(order_id: int) -> dict[str, object]:
    """Look up an order."""
    return {"order_id": order_id, "item": "teapot", "total_cents": 3400}


@ponder.tool(approval=True)
def refund_order(order_id: int, amount_cents: int) -> str:
    """Pay an amount back to the customer of an order."""
    with Path("refunds.log").open("a") as log:
        print(order_id, amount_cents, file=log)
    return "Refunded."
