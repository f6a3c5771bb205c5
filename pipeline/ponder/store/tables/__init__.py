"""The tables. They are private: analysts read the views in schema `analytics`."""

from ponder.store.tables.budgets import budget_alerts, budget_checks, spending, user_spending, users
from ponder.store.tables.chain import calls, events, feedback, prompt_parts, steps
from ponder.store.tables.columns import metadata
from ponder.store.tables.deployment import compatibility, counters, pauses, setbacks, workers
from ponder.store.tables.files import attachments, files
from ponder.store.tables.routing import cascades, routes
from ponder.store.tables.tenancy import (
    analysts,
    api_keys,
    audit,
    memories,
    outbox,
    request_windows,
    tenants,
    webhooks,
)
from ponder.store.tables.work import jobs, stages, waits

__all__ = [
    "DEFAULT_TENANT",
    "analysts",
    "api_keys",
    "attachments",
    "audit",
    "budget_alerts",
    "budget_checks",
    "calls",
    "cascades",
    "compatibility",
    "counters",
    "events",
    "feedback",
    "files",
    "jobs",
    "memories",
    "metadata",
    "outbox",
    "pauses",
    "prompt_parts",
    "request_windows",
    "routes",
    "setbacks",
    "spending",
    "stages",
    "steps",
    "tenants",
    "user_spending",
    "users",
    "waits",
    "webhooks",
    "workers",
]

DEFAULT_TENANT = "default"
