"""Tells a Postgres that answers, but refuses writes, from one that works."""

import psycopg
from sqlalchemy import Connection

from ponder.store.postgres.database import Database
from ponder.store.postgres.statements import Statement

_IS_STANDBY = Statement("SELECT pg_is_in_recovery()")
_STANDBY = "it is a standby, and Ponder needs the primary"
# The empty name stands for the database's own.
_TABLESPACES = Statement("""
    SELECT '' UNION
    SELECT spcname FROM pg_class JOIN pg_tablespace AS space ON space.oid = reltablespace
    WHERE relnamespace = 'ponder'::regnamespace AND has_tablespace_privilege(space.oid, 'CREATE')
""")
_SPILL_TO = Statement("""
    SELECT set_config('temp_tablespaces', quote_ident(%(name)s), true),
           set_config('work_mem', '64kB', true)
""")
_SPILL = Statement("SELECT count(*) FROM unnest(array_fill(repeat('x', 1000), ARRAY[500]))")
"""Postgres cannot say how much space is free, and a trial row would leave a dead one behind.
This needs half a megabyte for a temporary file, which is gone when it ends."""


def write_refusal(database: Database) -> str | None:
    """The sentence that says why Postgres refuses writes, if it does. It has no address."""
    with database.transaction() as db:
        is_standby = _IS_STANDBY.value(db)
        why = _STANDBY if is_standby else _full_disk(db)
    if is_standby:
        database.close()  # After a failover, a new connection finds the primary.
    return why and f"Postgres refuses writes: {why}."


def _full_disk(db: Connection) -> str | None:
    for name in sorted(_TABLESPACES.column(db)):
        try:
            _SPILL_TO.run(db, name=name)
            _SPILL.run(db)
        except psycopg.errors.DiskFull:
            return f"the disk of its tablespace {name} is full" if name else "its disk is full"
        except psycopg.errors.ConfigurationLimitExceeded:  # `temp_file_limit` forbids the trial.
            break
    return None
