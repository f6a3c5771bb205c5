"""The database's revisions, and the means to apply them while the last release still runs.

A revision adds what its release needs, and removes only what the release before no longer used.
One that removes something raises the revision in the table `compatibility`.
"""

import re
import time
from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from psycopg import errors
from sqlalchemy import Connection, func, select
from sqlalchemy.exc import DBAPIError

from ponder.errors import PonderError
from ponder.store.tables import compatibility, metadata
from ponder_migrations.schemas import (
    SCHEMA,
    SchemaPlan,
    check_choice,
    damaged,
    is_installed,
    require_tables,
)

OLDEST_POSTGRES = 15

_REVISION = re.compile("[0-9]{4}")
_LOCK = int.from_bytes(b"ponder")
"""The advisory lock under which migrations take turns."""
_LOCK_TIMEOUT = "500ms"
"""Workers queue behind a wait for a table. This is under the second after which Postgres would
break a deadlock, perhaps at a worker's cost."""
_MOST_TRIES = 60
_BUSY = (errors.LockNotAvailable, errors.DeadlockDetected)
_NAMED_ELSEWHERE = (errors.InsufficientPrivilege, errors.ReadOnlySqlTransaction, errors.DiskFull)
"""`Database` has errors of its own for these, and for a lost connection."""


def upgrade(db: Connection, analytics_schema: str | None = None) -> bool:
    """Apply what is missing, in the caller's transaction. Returns whether anything was.

    A new database gets its views in `analytics_schema`. Any other keeps them where they are.
    """
    if _is_usable(db):
        check_choice(db, analytics_schema)
        return False
    if (version := int((db.dialect.server_version_info or (0,))[0])) < OLDEST_POSTGRES:
        raise PonderError(
            "unsupported_database",
            f"Ponder needs Postgres {OLDEST_POSTGRES} or later, and this server is {version}.",
        )
    db.execute(select(func.pg_advisory_xact_lock(_LOCK)))
    if _is_usable(db):  # Another process has had its turn.
        check_choice(db, analytics_schema)
        return False
    plan = SchemaPlan.of(db, _revision_of(db), analytics_schema)
    db.execute(select(func.set_config("lock_timeout", _LOCK_TIMEOUT, True)))
    for _ in range(_MOST_TRIES):
        if _applied(db, plan):
            return True
        time.sleep(1)
    raise PonderError(
        "schema_busy",
        "Another session has kept Ponder's tables locked for over a minute, so nothing was "
        "changed. Look in pg_stat_activity for a backup or a long query, then run this again.",
    )


def require_usable(db: Connection) -> None:
    if not _is_usable(db):
        raise PonderError(
            "schema_outdated",
            "The database's schema is missing or out of date. Run `ponder migrate`.",
        )


def _applied(db: Connection, plan: SchemaPlan) -> bool:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", __name__ + ":")
    try:
        with db.begin_nested(), plan.applied(db):
            command.upgrade(config, "head")
    except DBAPIError as error:
        if isinstance(error.orig, _BUSY):
            return False
        if error.connection_invalidated or isinstance(error.orig, _NAMED_ELSEWHERE):
            raise
        raise _refused(error.orig) from error
    return True


def _refused(error: BaseException | None) -> PonderError:
    """The details of any other error might quote a row."""
    cause = str(error).partition("\n")[0]
    advice = "If Ponder's schemas were altered by hand, undo that"
    if isinstance(error, errors.DependentObjectsStillExist):
        cause += f" ({'; '.join((error.diag.message_detail or '').splitlines())})"
        advice = "Drop those for now"
    return PonderError(
        "migration_failed",
        f"Postgres refused the migration, so nothing was changed: {cause}. "
        f"{advice}, then run this again.",
    )


def _is_usable(db: Connection) -> bool:
    """Whether the schema is this release's own, or a later one that still has all that it needs."""
    found, (newest, *older) = _revision_of(db), _revisions()
    if found is None or found in older:
        return False
    if found == newest:
        require_tables(db, {table.name for table in metadata.tables.values()})
        return True
    require_tables(db, {compatibility.name})
    if db.scalar(select(compatibility.c.revision)) in _revisions():
        return True
    raise PonderError(
        "schema_unknown",
        f"The database's schema is at revision {found}, which is too new for this release. "
        "Upgrade Ponder to the release that last ran `ponder migrate` on it.",
    )


def _revision_of(db: Connection) -> str | None:
    if not is_installed(db):
        return None
    context = MigrationContext.configure(db, opts={"version_table_schema": SCHEMA})
    try:
        found = context.get_current_heads()
    except DBAPIError as error:
        if not isinstance(error.orig, errors.UndefinedColumn):
            raise
        found = ()
    if len(found) != 1 or not _REVISION.fullmatch(found[0]):
        said = ", ".join(map(repr, sorted(found))) or "none"
        raise damaged(f"{SCHEMA}.alembic_version should name one revision, and names {said}")
    return found[0]


@cache
def _revisions() -> list[str]:
    """Newest first."""
    scripts = ScriptDirectory(Path(__file__).parent)
    return [script.revision for script in scripts.walk_revisions()]
