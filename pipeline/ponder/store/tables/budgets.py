"""What tenants and their users have spent, and what they have been told of it."""

from sqlalchemy import BigInteger, Column, Date, Identity, Index, Numeric, Table, Text, text

from ponder.store.tables.columns import Time, metadata, required, tenant_id

# The ledger summed by UTC day, so that checking a budget never reads a tenant's every call.
# A day has a stripe for each transaction that booked on it at once. Only their sum means anything.
spending = Table(
    "spending",
    metadata,
    tenant_id(primary_key=True),
    Column("day", Date, primary_key=True),
    # Costs, and the reservations of calls that ended with no known cost.
    required("committed_usd", Numeric),
    required("in_flight_usd", Numeric),
    Column("stripe", BigInteger, Identity(), primary_key=True),
)

user_spending = Table(
    "user_spending",
    metadata,
    tenant_id(primary_key=True),
    Column("end_user", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    required("committed_usd", Numeric),
    required("in_flight_usd", Numeric),
    Column("stripe", BigInteger, Identity(), primary_key=True),
)

# A user needs no row here to run jobs.
users = Table(
    "users",
    metadata,
    tenant_id(primary_key=True),
    Column("name", Text, primary_key=True),
    # In place of the tenant's cap for each user.
    Column("budget_usd", Numeric),
    # Until then, its calls are taking turns at what is left, and its queued jobs are passed over.
    Column("crowded_until", Time),
    Index("users_crowded", "crowded_until", postgresql_where=text("crowded_until IS NOT NULL")),
)

# Whose spend has grown since upkeep last compared it with the budget.
budget_checks = Table(
    "budget_checks",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("tenant_id", BigInteger),
    Column("end_user", Text),
)

# The alerts that have been sent. One about the tenant itself has an empty user.
budget_alerts = Table(
    "budget_alerts",
    metadata,
    tenant_id(primary_key=True),
    Column("end_user", Text, primary_key=True),
    Column("period_start", Date, primary_key=True),
    Column("budget_usd", Numeric, primary_key=True),
)
