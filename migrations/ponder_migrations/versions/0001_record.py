"""The record's tables and functions, and the analysts' views of them."""

from pathlib import Path

from alembic import op

revision = "0001"
down_revision = None

_SCRIPTS = (
    "0001_tables.sql",
    "0001_functions.sql",
    "0001_analytics_scope.sql",
    "0001_analytics_chains.sql",
    "0001_analytics_costs.sql",
    "0001_analytics_findings.sql",
    "0001_analytics_evals.sql",
    "0001_analytics_passes.sql",
    "0001_analytics_waits.sql",
    "0001_analytics_memories.sql",
    "0001_pgvector.sql",
)


def upgrade() -> None:
    for script in _SCRIPTS:
        op.get_bind().exec_driver_sql(Path(__file__).with_name(script).read_text("utf-8"))
