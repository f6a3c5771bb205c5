"""A tenant's end users: their own caps, and whether their calls are taking turns at one."""

from decimal import Decimal

from sqlalchemy import Connection, select, union
from sqlalchemy.dialects.postgresql import insert

from ponder.store.postgres.clock import after
from ponder.store.tables import user_spending, users

CROWDED = """
    SELECT tenant_id, name FROM ponder.users WHERE crowded_until > statement_timestamp()
"""
"""In SQL: the users whose queued jobs are passed over."""


def own_budget(db: Connection, tenant_id: int, user: str) -> Decimal | None:
    budget: Decimal | None = db.scalar(
        select(users.c.budget_usd).filter_by(tenant_id=tenant_id, name=user)
    )
    return budget


def set_budget(db: Connection, tenant_id: int, user: str, budget_usd: Decimal | None) -> None:
    _upsert(db, tenant_id, user, budget_usd=budget_usd)


def note_crowded(db: Connection, tenant_id: int, user: str, seconds: float) -> None:
    _upsert(db, tenant_id, user, crowded_until=after(seconds))


def names(db: Connection, tenant_id: int, *, after: str, limit: int) -> list[str]:
    """Those that have made a call or have a cap of their own."""
    known = [
        select(column.label("name"))
        .distinct()
        .where(column.table.c.tenant_id == tenant_id, column > after, *conditions)
        .order_by(column)
        .limit(limit)
        for column, conditions in (
            (user_spending.c.end_user, []),
            (users.c.name, [users.c.budget_usd.is_not(None)]),
        )
    ]
    return list(db.scalars(union(*known).order_by("name").limit(limit)))


def _upsert(db: Connection, tenant_id: int, user: str, **values: object) -> None:
    row = insert(users).values(tenant_id=tenant_id, name=user, **values)
    db.execute(row.on_conflict_do_update(users.primary_key, set_=values))
