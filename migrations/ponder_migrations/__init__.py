"""The database's revisions, and the means to apply them."""

from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select, text

from ponder.errors import PonderError

SCHEMA = "ponder"
OLDEST_POSTGRES = 15

_LOCK = int.from_bytes(b"ponder")
"""The advisory lock under which migrations take turns."""


def upgrade(db: Connection) -> bool:
    """Apply what is missing, in the caller's transaction. Returns whether anything was."""
    if _is_current(db):
        return False
    if (version := int((db.dialect.server_version_info or (0,))[0])) < OLDEST_POSTGRES:
        raise PonderError(
            "unsupported_database",
            f"Ponder needs Postgres {OLDEST_POSTGRES} or later, and this server is {version}.",
        )
    db.execute(select(func.pg_advisory_xact_lock(_LOCK)))
    db.execute(text(f"CREATE SCHEMA IF NOT EXISTS {SCHEMA}"))
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", __name__ + ":")
    command.upgrade(config, "head")
    return True


def require_current(db: Connection) -> None:
    if not _is_current(db):
        raise PonderError(
            "schema_outdated",
            "The database's schema is missing or out of date. Run `ponder migrate`.",
        )


def _is_current(db: Connection) -> bool:
    context = MigrationContext.configure(db, opts={"version_table_schema": SCHEMA})
    found = context.get_current_revision()
    if found and found not in _revisions():
        raise PonderError(
            "schema_unknown",
            f"The database's schema is at revision {found}, which this release does not know. "
            "Upgrade Ponder to the release that last ran `ponder migrate` on it.",
        )
    return found == _revisions()[0]


@cache
def _revisions() -> list[str]:
    """Newest first."""
    scripts = ScriptDirectory(Path(__file__).parent)
    return [script.revision for script in scripts.walk_revisions()]
