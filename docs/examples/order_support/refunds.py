"""The shop's `refund` tool. Loading it makes `shop.db`, if that is not there yet."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ponder import tool

SHOP = Path(__file__).with_name("shop.db")
LEFT_TO_REFUND = """
    SELECT total_cents - (
        SELECT coalesce(sum(amount_cents), 0) FROM refunds
        WHERE order_id = orders.id AND idempotency_key != ?
    ) FROM orders WHERE id = ?
"""

with closing(sqlite3.connect(SHOP)) as db:
    db.executescript(SHOP.with_suffix(".sql").read_text())


@tool(safety="idempotent", approval=True)
def refund(
    order_id: int, amount_cents: Annotated[int, Field(gt=0)], reason: str, idempotency_key: str
) -> dict[str, int]:
    """Pay a customer back for an order, in whole or in part. Look the order up first."""
    with closing(sqlite3.connect(SHOP)) as db, db:
        db.execute("BEGIN IMMEDIATE")
        order = db.execute(LEFT_TO_REFUND, (idempotency_key, order_id)).fetchone()
        if order is None:
            raise LookupError(f"There is no order {order_id}.")
        if amount_cents > order[0]:
            raise ValueError(f"Only {order[0]} cents of order {order_id} are left to refund.")
        # After a crash, Ponder runs this again with the same key, which then adds no second row.
        db.execute(
            "INSERT OR IGNORE INTO refunds VALUES (?, ?, ?, ?)",
            (idempotency_key, order_id, amount_cents, reason),
        )
    return {"order_id": order_id, "refunded_cents": amount_cents}
