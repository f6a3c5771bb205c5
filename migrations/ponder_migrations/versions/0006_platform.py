"""End users and their budgets, erasure, the audit, rotated secrets, and more for analysts."""

from pathlib import Path

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for script in sorted(Path(__file__).parent.glob("0006_*.sql")):
        op.get_bind().exec_driver_sql(script.read_text("utf-8"))
