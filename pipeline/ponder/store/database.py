"""Connections to Postgres."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from sqlalchemy import Connection, create_engine, make_url
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from ponder.errors import PonderError, Unavailable

# Without these, a half-open connection hangs its thread for many minutes.
_TIMEOUTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}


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
            pool_pre_ping=True,
            isolation_level="READ COMMITTED",
            hide_parameters=True,
        )

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Raises `Unavailable` for a fault of the server or the network, and not of the SQL."""
        try:
            with self._engine.begin() as connection:
                yield connection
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

    def _unavailable(self, cause: str) -> Unavailable:
        return Unavailable(
            "database_unreachable",
            f"Cannot reach Postgres at {self.address}: {cause}. "
            "Check that it is running, and check PONDER_DATABASE_URL.",
        )
