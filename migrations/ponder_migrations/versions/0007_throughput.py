"""Shared commits, and spending and notifications that make no call wait for another's commit."""

from pathlib import Path

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for script in sorted(Path(__file__).parent.glob("0007_*.sql")):
        op.get_bind().exec_driver_sql(script.read_text("utf-8"))
