"""Lends connections that are set up for Ponder, and known to be alive."""

import select
import time
from contextlib import suppress
from typing import Any

import psycopg
from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.pool import ConnectionPoolEntry

from ponder.store.postgres import notifications, sessions
from ponder.store.postgres.statements import driver_of
from ponder.store.postgres.watchdog import limited

_GREETING_SECONDS = 5
_TRUSTED_SECONDS = 1
"""A connection that has been idle for longer must answer a greeting before it is used."""


class Connections:
    def __init__(self, url: URL, size: int) -> None:
        self._engine = create_engine(
            url,
            pool_size=size,
            max_overflow=0,
            pool_use_lifo=True,
            pool_reset_on_return=None,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
        )
        # Ahead of SQLAlchemy's own first queries, which learn how the session behaves.
        event.listen(self._engine, "connect", _set_up, insert=True)

    def lend(self, seconds: float, *, as_one: bool, may_retry: bool = True) -> Connection:
        """Give it to `take_back` after a use that went well, and otherwise to `salvage`.

        A greeting finds out a connection that has died, before anything depends on it. Where the
        use `needs_transaction`, the greeting also begins that.
        """
        db = self._check_out()
        try:
            begins = needs_transaction(db, as_one=as_one)
            if begins or not _is_trusted(db):
                with limited(driver_of(db), min(seconds, _GREETING_SECONDS)):
                    driver_of(db).execute(db.info["begin"] if begins else "SELECT")
        except BaseException as error:
            _discard(db)
            if may_retry and isinstance(error, psycopg.Error):
                self.hang_up()  # The others have most likely gone the same way.
                return self.lend(seconds, as_one=as_one, may_retry=False)
            raise
        return db

    def take_back(self, db: Connection) -> None:
        db.info["used_at"] = time.monotonic()
        self._check_in(db)

    def salvage(self, db: Connection) -> None:
        """SQLAlchemy does not see a `Statement` break a connection, and would lend it again."""
        if not db.invalidated and driver_of(db).closed:
            db.invalidate()
        db.close()

    def hang_up(self) -> None:
        """Close the connections that are idle. The next use opens a new one."""
        self._engine.dispose()

    def _check_out(self) -> Connection:
        return self._engine.connect()

    def _check_in(self, db: Connection) -> None:
        db.close()


class KeptConnection(Connections):
    """One connection, for users that take turns.

    It stays checked out between uses, which saves about a third of a quick statement's time.
    """

    def __init__(self, url: URL) -> None:
        super().__init__(url, size=1)
        self._idle: list[Connection] = []
        """Whichever thread pops it has it."""
        self._hung_up = False
        """Since the connection was opened. It may have been in use at the time."""

    def hang_up(self) -> None:
        super().hang_up()
        self._hung_up = True
        self._drop_idle()

    def _check_out(self) -> Connection:
        if self._hung_up:
            self._hung_up = False
            self._drop_idle()
        with suppress(IndexError):
            return self._idle.pop()
        return super()._check_out()

    def _check_in(self, db: Connection) -> None:
        self._idle.append(db)
        if self._hung_up:
            self._drop_idle()

    def _drop_idle(self) -> None:
        with suppress(IndexError):
            _discard(self._idle.pop())


def needs_transaction(db: Connection, *, as_one: bool) -> bool:
    """Behind a pooler, Ponder's settings last only for a transaction."""
    return as_one or db.info["pooled"]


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
    if time.monotonic() - db.info.get("used_at", 0) > _TRUSTED_SECONDS:
        return False
    # An idle connection has nothing to read, unless the server has hung up.
    waiting = select.poll()
    waiting.register(driver_of(db).fileno(), select.POLLIN)
    return not waiting.poll(0)


def _discard(db: Connection) -> None:
    db.invalidate()
    db.close()
