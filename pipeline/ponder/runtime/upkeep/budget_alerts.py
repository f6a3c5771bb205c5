"""Tells a tenant when its spend, or a user's, passes a share of the budget."""

from collections import Counter

from ponder.runtime.context import Runtime
from ponder.store.costs import alerts
from ponder.store.deployment import vitals
from ponder.store.tenancy import outbox

_CALLS = 10_000
"""In one round. Most share their budget with others, so they cost little each."""


def send(runtime: Runtime) -> None:
    with runtime.database.statements() as db:
        if not alerts.any_due(db):
            return
    with runtime.database.transaction() as db:
        news = alerts.take_new(db, limit=_CALLS)
        for tenant_id, alert in news:
            outbox.announce(db, tenant_id, "budget.alert", alert)
        if scopes := Counter("user" if alert.user else "tenant" for _, alert in news):
            vitals.add_counts(db, {("budget_alerts", (scope,)): n for scope, n in scopes.items()})
