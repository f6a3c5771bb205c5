"""Reads Postgres through a cursor, in a read-only transaction that is never committed.

The server does the refusing: a cursor is declared for exactly one query, and none that writes.
"""

import asyncio
import json
import math
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from decimal import Decimal
from typing import Any

import psycopg
from psycopg import errors

from ponder.concurrency import in_thread
from ponder.settings.tools import SqlConfig
from ponder.tools.sql.rows import MAX_BYTES, ONLY_READS, result_of, timed_out, unreachable
from ponder.tools.tool import ToolFailed, from_environment

MAX_CONNECTIONS = 8
"""For one tool in one worker. Each query has its own, so no setting or lock outlives it."""
_BATCH_ROWS = 250

# The login keeps its search path, time zone and order of day and month, which give a query its
# meaning. The server keeps the time too, in case the worker dies.
_SETTINGS = """
    SET LOCAL statement_timeout = {milliseconds};
    SET LOCAL idle_in_transaction_session_timeout = {milliseconds};
    SET LOCAL lock_timeout = 0;
    SET LOCAL standard_conforming_strings = on;
    SET LOCAL DateStyle = ISO;
    SET LOCAL IntervalStyle = postgres;
    SET LOCAL bytea_output = hex;
    SET LOCAL extra_float_digits = 1;
"""
# Rows past the allowance arrive as NULL, so a huge value never leaves the server.
_BOUNDED = """
    SELECT CASE WHEN pg_catalog.sum(pg_catalog.octet_length(line)) OVER (ROWS UNBOUNDED PRECEDING)
        OPERATOR(pg_catalog.<=) {room} THEN line END
    FROM (SELECT pg_catalog.row_to_json(found)::pg_catalog.text AS line FROM (
        {query}
    ) AS found {aliases} LIMIT {rows}) AS lines
"""
_TOKEN = re.compile(
    r"""
      (?P<blank> \s+ | --[^\n\r]* )
    | [eE]'(?: [^'\\] | \\. | '' )*+'
    | '[^']*' | "[^"]*"
    | (?P<tag> \$(?:[^\W\d]\w*)?\$ ) .*? (?: (?P=tag) | \Z )
    | \w[\w$]* | /\* | .
    """,
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_CAUSES = {
    "authentication failed": "it refused the user or the password",
    "does not exist": "the database or the user does not exist",
    "too many": "it has no connection to spare",
}


class PostgresReader:
    dialect = "PostgreSQL"
    catalog = "information_schema.columns"

    def __init__(self, config: SqlConfig) -> None:
        self._config = config
        self._slots = asyncio.Semaphore(MAX_CONNECTIONS)

    async def read(self, query: str) -> dict[str, Any]:
        statement = await in_thread(lambda: _only_statement(query))
        seconds = self._config.timeout_seconds
        try:
            async with asyncio.timeout(seconds), self._connection() as db:
                columns, lines = await self._fetch(statement, db)
        except (TimeoutError, errors.QueryCanceled):
            raise timed_out(seconds) from None
        except psycopg.Error as error:
            raise _failure(error) from error
        try:
            rows = map(_values_in, lines)
            return await in_thread(lambda: result_of(columns, rows, self._config.max_rows))
        except (RecursionError, ArithmeticError):
            message = "A JSON value is too deeply nested or out of range. Select it as text."
            raise ToolFailed("tool_failed", message) from None

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[psycopg.AsyncConnection]:
        assert self._config.database_url_env
        variable = self._config.database_url_env
        url = from_environment(variable).replace("postgresql+psycopg://", "postgresql://", 1)
        async with AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(self._config.timeout_seconds / 2):
                    await stack.enter_async_context(self._slots)
                    db = await psycopg.AsyncConnection.connect(
                        url, client_encoding="utf8", fallback_application_name="ponder-sql-tool"
                    )
            except TimeoutError:
                raise unreachable("it is busy, or did not answer in time") from None
            # The driver's messages quote the address, and may quote the password.
            except psycopg.ProgrammingError:
                message = f"{variable} does not hold a Postgres URL."
                raise ToolFailed("tool_failed", message, ran="no") from None
            except psycopg.Error as error:
                known = (cause for sign, cause in _CAUSES.items() if sign in str(error))
                raise unreachable(next(known, "no connection could be made")) from None
            stack.push_async_callback(db.close)
            yield db

    async def _fetch(
        self, statement: str, db: psycopg.AsyncConnection
    ) -> tuple[list[str], list[str | None]]:
        await db.set_read_only(True)
        await db.set_isolation_level(psycopg.IsolationLevel.READ_COMMITTED)
        milliseconds = math.ceil(self._config.timeout_seconds * 1000)
        settings = _SETTINGS.format(milliseconds=milliseconds)
        if db.info.server_version >= 170000:
            settings += "SET LOCAL transaction_timeout = 0;"
        await db.execute(settings)
        async with db.cursor("query") as cursor:
            # Declaring runs nothing, and proves that the text is whole: it cannot end its wrapper.
            await cursor.execute(statement)
            columns = [column.name for column in cursor.description or ()]
            aliases = ", ".join(f"c{number}" for number in range(len(columns)))
            bounded = _BOUNDED.format(
                query=statement,
                aliases=f"({aliases})" if aliases else "",
                rows=self._config.max_rows + 1,
                room=2 * MAX_BYTES,
            )
            await cursor.execute(bounded)
            lines: list[str | None] = []
            while (not lines or lines[-1]) and (batch := await cursor.fetchmany(_BATCH_ROWS)):
                lines += (line for (line,) in batch)
        return columns, lines


def _only_statement(query: str) -> str:
    """The query without the semicolon that may end it, which a subquery cannot have."""
    words: list[re.Match[str]] = []
    position = 0
    while token := _TOKEN.match(query, position):
        position = token.end()
        if token[0] == "/*":
            position = _end_of_comment(query, position)
        elif not token["blank"]:
            words.append(token)
    end = len(query)
    while words and words[-1][0] == ";":
        end = words.pop().start()
    texts = [word[0].lower() for word in words]
    if not texts or texts[0] not in ("select", "with", "values", "table", "(") or ";" in texts:
        raise ToolFailed("tool_failed", ONLY_READS, ran="no")
    return query[:end]


def _end_of_comment(query: str, position: int) -> int:
    depth = 1
    for mark in _COMMENT_MARK.finditer(query, position):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(query)


def _values_in(line: str | None) -> list[Any] | None:
    if line is None:
        return None
    return list(json.loads(line, parse_float=Decimal, parse_int=Decimal).values())


def _failure(error: psycopg.Error) -> ToolFailed:
    state = error.sqlstate or ""
    if isinstance(error, psycopg.OperationalError) and (not state or state[:2] in ("08", "57")):
        message = "The connection to the database was lost during the query."
        return ToolFailed("tool_unreachable", message, ran="maybe", retryable=True)
    cause = (error.diag.message_primary or type(error).__name__)[:2000]
    if isinstance(error, errors.ReadOnlySqlTransaction) or "DECLARE CURSOR" in cause:
        return ToolFailed("tool_failed", ONLY_READS, ran="no")
    hint = (error.diag.message_hint or "")[:500]
    conflict = state.startswith("40")
    return ToolFailed(
        "tool_failed", f"The query failed: {cause}. {hint}".strip(), retryable=conflict
    )
