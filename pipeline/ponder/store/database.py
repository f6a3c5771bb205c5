"""Connections to Postgres."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from sqlalchemy import Connection, create_engine, event, make_url
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from ponder.errors import PonderError, Unavailable
from ponder.store.watchdog import limited

# Without these, a half-open connection hangs its thread for many minutes.
_TIMEOUTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
_GREETING_SECONDS = 5
# Otherwise a worker that froze, or lost its network, would hold its locks for hours.
_RELEASE_LOCKS = "SET LOCAL idle_in_transaction_session_timeout = '10s'"


class Database:
    def __init__(self, url: str, *, connections: int = 10) -> None:
        self.url = url
        parsed = make_url(url)
        parsed = parsed.set(drivername="postgresql", query=_TIMEOUTS | dict(parsed.query))
        self.libpq_url = parsed.render_as_string(hide_password=False)
        self.address = parsed.set(query={}).render_as_string(hide_password=True)
        self._engine = create_engine(
            parsed.set(drivername="postgresql+psycopg"),
            pool_size=connections,
            max_overflow=0,
            isolation_level="READ COMMITTED",
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", _prepare_nothing_if_pooled)

    @contextmanager
    def transaction(self, *, seconds: float = 60) -> Iterator[Connection]:
        """Raises `Unavailable` for a fault of the server or the network, or after `seconds`."""
        try:
            with self._begin(min(seconds, _GREETING_SECONDS)) as db, limited(_driver(db), seconds):
                try:
                    yield db
                    db.commit()
                except BaseException:
                    db.rollback()
                    raise
        except PoolTimeout as error:
            raise self._unavailable("every connection is busy") from error
        except DBAPIError as error:
            cause = str(error.orig).strip().splitlines()[0].removeprefix("connection failed: ")
            if isinstance(error.orig, psycopg.errors.InsufficientPrivilege):
                raise PonderError("database_refused", f"Postgres refused: {cause}.") from error
            if error.connection_invalidated or isinstance(error.orig, psycopg.OperationalError):
                raise self._unavailable(cause) from error
            raise

    def close(self) -> None:
        self._engine.dispose()

    def _begin(self, seconds: float, *, may_retry: bool = True) -> Connection:
        """The first statement finds out a pooled connection that has died, and the pool goes."""
        db = self._engine.connect()
        try:
            with limited(_driver(db), seconds):
                db.exec_driver_sql(_RELEASE_LOCKS)
        except BaseException as error:
            db.close()
            if may_retry and isinstance(error, DBAPIError) and error.connection_invalidated:
                return self._begin(seconds, may_retry=False)
            raise
        return db

    def _unavailable(self, cause: str) -> Unavailable:
        return Unavailable(
            "database_unreachable",
            f"Cannot reach Postgres at {self.address}: {cause}. "
            "Check that it is running, and check PONDER_DATABASE_URL.",
        )


def _prepare_nothing_if_pooled(connection: psycopg.Connection[Any], _record: object) -> None:
    """A pooler may give each transaction another session, which lacks what the last prepared.

    It is known by the process ID that it makes up to greet a client with.
    """
    with limited(connection, _GREETING_SECONDS):
        found = connection.execute("SELECT pg_backend_pid()").fetchone()
        connection.rollback()
    if found != (connection.info.backend_pid,):
        connection.prepare_threshold = None


def _driver(db: Connection) -> Any:
    return db.connection.driver_connection
