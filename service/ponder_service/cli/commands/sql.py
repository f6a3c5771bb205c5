"""Run a read-only query on the analytics views."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.pq import ExecStatus
from psycopg.sql import SQL, Identifier
from psycopg.types.string import TextLoader
from typer import Argument, Option

from ponder.errors import PonderError, Unavailable
from ponder.files import read_file, read_stream
from ponder.store import views
from ponder.store.postgres.database import Database
from ponder.store.postgres.statements import driver_of
from ponder_service.cli import rows
from ponder_service.cli.flags import Json
from ponder_service.deployment import Deployment

MAX_QUERY_BYTES = 1_000_000
MAX_SECONDS = 60

_SETTINGS = SQL("""
    SET TRANSACTION READ ONLY;
    SET LOCAL search_path = {path};
    SET LOCAL statement_timeout = {milliseconds};
    SET LOCAL jit = off;
""")
# Python's own types for these cannot hold every value, such as `infinity` or a month.
_LEFT_AS_TEXT = ("date", "time", "timetz", "interval", "bytea", "record")


class _TimestampLoader(Loader):
    def load(self, data: Buffer) -> str:
        text = bytes(data).decode()
        with suppress(ValueError):
            return datetime.fromisoformat(text).isoformat()
        return text


def command(
    query: Annotated[str | None, Argument(help="One statement, or - for standard input.")] = None,
    file: Annotated[
        Path | None, Option("--file", "-f", metavar="FILE", help="Read the statement from a file.")
    ] = None,
    csv: Annotated[bool, Option("--csv", help="Print CSV, with a header.")] = False,
    json: Json = False,
) -> None:
    if csv and json:
        raise PonderError("invalid_request", "Pass either --csv or --json.")
    statement = _statement(query, file)
    show = rows.print_json if json else rows.print_csv if csv else rows.print_table
    with Deployment() as deployment:
        # An analyst's login may not read the schema's revision, so that is left unchecked.
        database = deployment.database if deployment.embedded else deployment.unchecked_database
        with _executed(database, statement) as cursor:
            if cursor.description is None:
                raise PonderError("invalid_query", "That is not a query. Write a SELECT.")
            try:
                show([column.name for column in cursor.description], cursor)
            except RecursionError:
                raise PonderError(
                    "invalid_query", "A JSON value is nested too deeply. Cast it to text."
                ) from None


def _statement(query: str | None, file: Path | None) -> str:
    if file is not None and query is None:
        text = read_file(file, max_bytes=MAX_QUERY_BYTES)
    elif file is not None or query is None:
        raise PonderError("invalid_request", "Give either a query, - or --file FILE.")
    elif query == "-":
        text = read_stream(sys.stdin.buffer, name="The query", max_bytes=MAX_QUERY_BYTES)
    elif query.endswith(".sql") and len(query.split()) == 1:
        text = read_file(Path(query), max_bytes=MAX_QUERY_BYTES)
    else:
        text = query
    if not text.strip():
        raise PonderError("invalid_query", "The query is empty.")
    # libpq would cut the statement short at a NUL, and run what came before it.
    if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in text):
        raise PonderError("invalid_query", "The query holds NUL, or bytes that are not UTF-8.")
    return text


@contextmanager
def _executed(database: Database, statement: str) -> Iterator[psycopg.Cursor[Any]]:
    """In a read-only transaction that is never committed."""
    # The server's own limit comes first, because it also stops the query.
    with database.transaction(seconds=MAX_SECONDS + 10) as db:
        path = SQL(", ").join(map(Identifier, filter(None, [views.find_schema(db), "public"])))
        driver = driver_of(db)
        driver.execute(_SETTINGS.format(path=path, milliseconds=MAX_SECONDS * 1000))
        cursor = driver.cursor()
        for name in _LEFT_AS_TEXT:
            cursor.adapters.register_loader(name, TextLoader)
        for name in ("timestamp", "timestamptz"):
            cursor.adapters.register_loader(name, _TimestampLoader)
        try:
            # Postgres prepares only a single statement, so none can follow a COMMIT. With no name,
            # it is not left behind in a pooler's session.
            parsed = driver.pgconn.prepare(b"", statement.encode())
            if parsed.status != ExecStatus.COMMAND_OK:
                raise psycopg.errors.error_from_result(parsed)
            cursor.execute(statement)
        except psycopg.Error as error:
            db.invalidate()  # it may be lost, or in the midst of a COPY
            raise _refusal(error, statement) from error
        yield cursor
        db.rollback()


def _refusal(error: psycopg.Error, statement: str) -> PonderError:
    said = error.diag
    cause = " ".join((said.message_primary or str(error)).split())[:300].rstrip(".")
    advice = " ".join((said.message_hint or "").split())
    match error:
        case psycopg.errors.ReadOnlySqlTransaction():
            advice = "`ponder sql` only reads."
        case psycopg.errors.SyntaxError() if said.source_function == "exec_parse_message":
            return PonderError("invalid_query", "Give one statement at a time.")
        case psycopg.errors.QueryCanceled():
            advice = f"`ponder sql` allows {MAX_SECONDS} s."
        case psycopg.errors.UndefinedTable() if not advice:
            advice = "docs/reference/sql.md lists the views, and `ponder migrate` creates them."
        case psycopg.ProgrammingError() if error.sqlstate is None:
            return PonderError(
                "invalid_query", "COPY is not supported. Write a SELECT, with --csv."
            )
        case psycopg.OperationalError() if error.sqlstate is None:
            return Unavailable("database_unreachable", f"Postgres went away: {cause}.")
    if said.statement_position and "\n" in statement.strip():
        line = statement.count("\n", 0, int(said.statement_position) - 1) + 1
        cause += f" (line {line})"
    return PonderError("invalid_query", f"Postgres refused the query: {cause}. {advice}".strip())
