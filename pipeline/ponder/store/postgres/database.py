"""Uses of Postgres, each with a time limit, and with its faults turned into Ponder's errors."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

import psycopg
from sqlalchemy import Connection, make_url
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from ponder.errors import PonderError, Unavailable
from ponder.store.postgres import notifications, sessions
from ponder.store.postgres.commits import Commits
from ponder.store.postgres.connections import Connections, KeptConnection, needs_transaction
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


class Database:
    def __init__(self, url: str, *, connections: int = 10) -> None:
        self.url = url
        parsed = make_url(url)
        query = _TIMEOUTS | dict(parsed.query) | {"client_encoding": sessions.ENCODING}
        parsed = parsed.set(drivername="postgresql", query=query)
        self.libpq_url = parsed.render_as_string(hide_password=False)
        self.address = parsed.set(query={}).render_as_string(hide_password=True)
        driver_url = parsed.set(drivername="postgresql+psycopg")
        self._pool = Connections(driver_url, max(connections - 1, 1))
        # Shared commits keep to one session, which then has their functions compiled and planned.
        self._own = KeptConnection(driver_url)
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
        self._pool.hang_up()
        self._own.hang_up()

    @contextmanager
    def _using(self, pool: Connections, seconds: float, *, as_one: bool) -> Iterator[Connection]:
        try:
            db = pool.lend(seconds, as_one=as_one)
            try:
                transaction = db.begin() if needs_transaction(db, as_one=as_one) else nullcontext()
                with limited(driver_of(db), seconds), transaction:
                    yield db
                if gathered := db.info["payloads"]:
                    self._notifier.tell(gathered, at_once=True)
                    gathered.clear()
            except BaseException:
                pool.salvage(db)
                raise
            pool.take_back(db)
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

    def _unavailable(self, cause: str) -> Unavailable:
        return Unavailable(
            "database_unreachable",
            f"Cannot reach Postgres at {self.address}: {cause}. "
            "Check that it is running, and check PONDER_DATABASE_URL.",
        )

    def _refusing(self, cause: str, advice: str) -> Unavailable:
        message = f"Postgres at {self.address} refuses writes: {cause}. {advice}"
        return Unavailable("database_refuses_writes", message)
