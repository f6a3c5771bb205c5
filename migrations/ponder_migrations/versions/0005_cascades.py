"""Routes and the outcomes of cascades, webhooks about no job, and more of each eval's grades."""

from pathlib import Path

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for script in sorted(Path(__file__).parent.glob("0005_*.sql")):
        op.get_bind().exec_driver_sql(script.read_text("utf-8"))
