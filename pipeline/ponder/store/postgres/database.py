"""Connections to Postgres."""

import select
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import psycopg
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.pool import ConnectionPoolEntry

from ponder.errors import PonderError, Unavailable
from ponder.store.postgres import notifications, sessions
from ponder.store.postgres.commits import Commits
from ponder.store.postgres.statements import driver_of
from ponder.store.postgres.watchdog import limited

# Without these, a half-open connection hangs its thread for many minutes.
_TIMEOUTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
_QUICK_SECONDS = 15
_GREETING_SECONDS = 5
_TRUSTED_SECONDS = 1
"""A connection that has been idle for longer must answer a greeting before it is used."""


class Database:
    def __init__(self, url: str, *, connections: int = 10) -> None:
        self.url = url
        parsed = make_url(url)
        query = _TIMEOUTS | dict(parsed.query) | {"client_encoding": sessions.ENCODING}
        parsed = parsed.set(drivername="postgresql", query=query)
        self.libpq_url = parsed.render_as_string(hide_password=False)
        self.address = parsed.set(query={}).render_as_string(hide_password=True)
        driver_url = parsed.set(drivername="postgresql+psycopg")
        self._pool = _pool_of(driver_url, max(connections - 1, 1))
        # Shared commits keep to one session, which then has their functions compiled and planned.
        self._own = _pool_of(driver_url, 1)
        together = partial(self._using, self._own, _QUICK_SECONDS, as_one=False)
        self._notifier = notifications.Notifier(self.statements)
        most_alone = (connections + 1) // 2
        self.commits = Commits(together, self.statements, self._notifier, most_alone=most_alone)

    def transaction(self, *, seconds: float = 60) -> AbstractContextManager[Connection]:
        """Raises `Unavailable` for a fault of the server or the network, or after `seconds`."""
        return self._using(self._pool, seconds, as_one=True)

    def statements(self) -> AbstractContextManager[Connection]:
        """For quick statements that may each commit alone. It saves two round trips."""
        return self._using(self._pool, _QUICK_SECONDS, as_one=False)

    def close(self) -> None:
        self.commits.close()
        self._notifier.close()
        self._hang_up()

    def _hang_up(self) -> None:
        self._pool.dispose()
        self._own.dispose()

    @contextmanager
    def _using(self, pool: Engine, seconds: float, *, as_one: bool) -> Iterator[Connection]:
        try:
            db = self._connect(pool, min(seconds, _GREETING_SECONDS), as_one)
            with db, limited(driver_of(db), seconds):
                with db.begin():
                    yield db
                db.info["used_at"] = time.monotonic()
                if gathered := db.info["payloads"]:
                    self._notifier.tell(gathered, at_once=True)
                    gathered.clear()
        except PoolTimeout as error:
            raise self._unavailable("every connection is busy") from error
        except (DBAPIError, psycopg.Error) as error:
            # After a connection breaks, the rollback fails too, and says less.
            first = error.__context__ if isinstance(error.__context__, psycopg.Error) else error
            raised = first.orig if isinstance(first, DBAPIError) else first
            cause = str(raised).strip().splitlines()[0].removeprefix("connection failed: ")
            if isinstance(raised, psycopg.errors.InsufficientPrivilege):
                raise PonderError("database_refused", f"Postgres refused: {cause}.") from error
            if isinstance(raised, psycopg.errors.ReadOnlySqlTransaction):
                self._hang_up()  # After a failover, a new connection finds the primary.
                raise self._refusing(cause, "Ponder needs a writable primary.") from error
            if isinstance(raised, psycopg.errors.DiskFull):
                raise self._refusing(cause, "Free some space on its disk.") from error
            broken = isinstance(error, DBAPIError) and error.connection_invalidated
            if broken or isinstance(raised, psycopg.OperationalError):
                raise self._unavailable(cause) from error
            raise

    def _connect(
        self, pool: Engine, seconds: float, as_one: bool, *, may_retry: bool = True
    ) -> Connection:
        """A greeting finds out a connection that has died, before anything depends on it."""
        db = pool.connect()
        try:
            if as_one or not _is_trusted(db):
                with limited(driver_of(db), seconds):
                    begins = as_one or db.info["pooled"]
                    driver_of(db).execute(db.info["begin"] if begins else "SELECT")
        except BaseException as error:
            db.invalidate()
            db.close()
            if may_retry and isinstance(error, psycopg.Error):
                self._hang_up()  # The others have most likely gone the same way.
                return self._connect(pool, seconds, as_one, may_retry=False)
            raise
        return db

    def _unavailable(self, cause: str) -> Unavailable:
        return Unavailable(
            "database_unreachable",
            f"Cannot reach Postgres at {self.address}: {cause}. "
            "Check that it is running, and check PONDER_DATABASE_URL.",
        )

    def _refusing(self, cause: str, advice: str) -> Unavailable:
        message = f"Postgres at {self.address} refuses writes: {cause}. {advice}"
        return Unavailable("database_refuses_writes", message)


def _pool_of(url: URL, size: int) -> Engine:
    pool = create_engine(
        url,
        pool_size=size,
        max_overflow=0,
        pool_use_lifo=True,
        pool_reset_on_return=None,
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
    )
    # Ahead of SQLAlchemy's own first queries, which learn how the session behaves.
    event.listen(pool, "connect", _set_up, insert=True)
    return pool


def _set_up(connection: psycopg.Connection[Any], entry: ConnectionPoolEntry) -> None:
    """A pooler may give each transaction another session, which lacks what the last set up."""
    connection.autocommit = True
    entry.info["payloads"] = notifications.gathered_on(connection)
    with limited(connection, _GREETING_SECONDS):
        query = f"{sessions.BACKEND_PID}, pg_catalog.pg_is_in_recovery()"
        [(pid, is_standby)] = connection.execute(query)
        entry.info["pooled"] = pid != connection.info.backend_pid
        if entry.info["pooled"]:
            connection.prepare_threshold = None
            entry.info["begin"] = sessions.begin_pooled(connection, is_standby=is_standby)
        else:
            connection.execute(sessions.for_session(connection))
            entry.info["begin"] = sessions.begin_direct()


def _is_trusted(db: Connection) -> bool:
    if db.info["pooled"] or time.monotonic() - db.info.get("used_at", 0) > _TRUSTED_SECONDS:
        return False
    # An idle connection has nothing to read, unless the server has hung up.
    waiting = select.poll()
    waiting.register(driver_of(db).fileno(), select.POLLIN)
    return not waiting.poll(0)
