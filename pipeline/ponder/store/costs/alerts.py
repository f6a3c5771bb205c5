"""Finds the budgets whose spend has newly passed their tenant's `alert_share`."""

from sqlalchemy import Connection, insert, select

from ponder.records.reports.tenancy import BudgetAlert
from ponder.store.postgres.statements import Statement
from ponder.store.tables import budget_checks, user_spending

_ANY = Statement("SELECT true FROM ponder.budget_checks LIMIT 1")
# A raised budget has an alert of its own, because one with the period `total` has no next period.
_TAKE = Statement("""
    WITH taken AS (
        DELETE FROM ponder.budget_checks WHERE id IN (
            SELECT id FROM ponder.budget_checks ORDER BY id LIMIT %(limit)s FOR UPDATE SKIP LOCKED
        )
        RETURNING tenant_id, end_user
    ),
    budgets AS (
        SELECT id AS tenant_id, '' AS end_user, budget_usd, budget_period AS period, committed
        FROM ponder.tenants, ponder.spent(id, budget_period)
        WHERE id IN (SELECT tenant_id FROM taken)
        UNION ALL
        SELECT tenant_id, end_user, budget_usd, period, committed
        FROM (SELECT DISTINCT * FROM taken) AS each, ponder.user_budget(tenant_id, end_user)
    ),
    passed AS (
        SELECT budgets.*, name, alert_share FROM budgets JOIN ponder.tenants t ON t.id = tenant_id
        WHERE committed > 0 AND committed >= budgets.budget_usd * alert_share::numeric
    ),
    news AS (
        INSERT INTO ponder.budget_alerts (tenant_id, end_user, period_start, budget_usd)
        SELECT tenant_id, end_user, ponder.period_start(period), budget_usd FROM passed
        ORDER BY tenant_id, end_user
        ON CONFLICT DO NOTHING RETURNING tenant_id, end_user
    )
    SELECT tenant_id, name AS tenant, nullif(end_user, '') AS user, budget_usd,
        period AS budget_period, committed AS spent_usd, alert_share
    FROM passed JOIN news USING (tenant_id, end_user)
""")


def any_due(db: Connection) -> bool:
    return bool(_ANY.value(db))


def check_soon(db: Connection, tenant_id: int, user: str | None = None) -> None:
    """For a budget that has changed. `ponder.book` does this for spend."""
    db.execute(insert(budget_checks).values(tenant_id=tenant_id, end_user=user))


def check_users_soon(db: Connection, tenant_id: int) -> None:
    spenders = select(*user_spending.c["tenant_id", "end_user"]).filter_by(tenant_id=tenant_id)
    db.execute(insert(budget_checks).from_select(["tenant_id", "end_user"], spenders.distinct()))


def take_new(db: Connection, *, limit: int) -> list[tuple[int, BudgetAlert]]:
    """Each with its tenant's ID. None is given again, if the caller's transaction commits."""
    return [(row["tenant_id"], BudgetAlert(**row)) for row in _TAKE.records(db, limit=limit)]
