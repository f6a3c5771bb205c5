"""What Ponder needs of a Postgres session, whatever the server, database or role has by default.

A URL's startup options cannot carry these, because a pooler refuses them.
"""

from collections.abc import Mapping
from typing import Any

from psycopg import BaseConnection

ENCODING = "utf8"
"""A parameter of the connection itself, which poolers pass on."""
BACKEND_PID = "SELECT pg_catalog.pg_backend_pid()"
"""A pooler is known by this differing from the process ID that it greets a client with."""

_OWN = {
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "bytea_output": "hex",
    "extra_float_digits": "1",
    "standard_conforming_strings": "on",
    "array_nulls": "on",
    "TimeZone": "'UTC'",
    # Ponder names the schema of everything of its own.
    "search_path": "pg_catalog, pg_temp",
    # The watchdog keeps the time, and a migration may take as long as it needs.
    "statement_timeout": "0",
    "lock_timeout": "0",
    # Compiling a query would take longer than any of those that run often.
    "jit": "off",
    # The process sends its notifications itself, after the commit.
    "ponder.notifications": "own",
}
_BETWEEN_TRANSACTIONS = {
    "default_transaction_isolation": "'read committed'",
    "default_transaction_read_only": "off",
    "idle_session_timeout": "0",
}
# Without it, a worker that froze or lost its network would hold its locks for hours.
_IDLE = {"idle_in_transaction_session_timeout": "'10s'"}
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"


def for_session(connection: BaseConnection[Any]) -> str:
    """Run once, on a connection that has a session to itself."""
    return _set("SESSION", _OWN | _BETWEEN_TRANSACTIONS | _untimed(connection))


def begin_direct() -> str:
    return f"{_BEGIN}; {_set('LOCAL', _IDLE)}"


def begin_pooled(connection: BaseConnection[Any], *, is_standby: bool) -> str:
    """Each transaction may get another session, and must leave it as it was for other clients."""
    # A standby would refuse even to begin, and it can still serve those who only read.
    access = "" if is_standby else " READ WRITE"
    return f"{_BEGIN}{access}; {_set('LOCAL', _OWN | _IDLE | _untimed(connection))}"


def _untimed(connection: BaseConnection[Any]) -> dict[str, str]:
    """Lifts the limit on a whole transaction, which servers before Postgres 17 do not have."""
    return {"transaction_timeout": "0"} if connection.info.server_version >= 170000 else {}


def _set(scope: str, settings: Mapping[str, str]) -> str:
    return "; ".join(f"SET {scope} {name} = {value}" for name, value in settings.items())
