"""Reads a SQLite file, which is opened read-only and guarded by an authorizer."""

import asyncio
import sqlite3
import threading
from contextlib import closing
from typing import Any

from ponder.concurrency import in_thread
from ponder.settings.tools import SqlConfig
from ponder.tools.sql.rows import ONLY_READS, result_of, timed_out, too_large, unreachable
from ponder.tools.tool import ToolFailed

MAX_ROW_BYTES = 16 * 2**20
"""Shared equally among a query's columns, as the longest value that it may handle."""

_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_DESCRIBING = (
    "data_version",  # which full-text search asks for
    "foreign_key_list",
    "index_info",
    "index_list",
    "table_info",
    "table_list",
    "table_xinfo",
)


class SqliteReader:
    dialect = "SQLite"
    catalog = "sqlite_master"

    def __init__(self, config: SqlConfig) -> None:
        self._config = config

    async def read(self, query: str) -> dict[str, Any]:
        abandoned = threading.Event()
        try:
            async with asyncio.timeout(self._config.timeout_seconds):
                return await in_thread(lambda: self._read(query, abandoned))
        except TimeoutError:
            raise timed_out(self._config.timeout_seconds) from None
        except sqlite3.Error as error:
            raise _failure(error) from error
        finally:
            abandoned.set()

    def _read(self, query: str, abandoned: threading.Event) -> dict[str, Any]:
        assert self._config.sqlite_file
        address = f"{self._config.sqlite_file.absolute().as_uri()}?mode=ro"
        patience = self._config.timeout_seconds / 2
        with closing(sqlite3.connect(address, patience, isolation_level=None, uri=True)) as db:
            db.text_factory = lambda text: text.decode(errors="replace")
            db.set_authorizer(_authorize)
            db.set_progress_handler(abandoned.is_set, 10_000)
            db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_ROW_BYTES // _width_of(query, db))
            cursor = db.execute(query)
            columns = [column[0] for column in cursor.description]
            return result_of(columns, cursor, self._config.max_rows)


def _width_of(query: str, db: sqlite3.Connection) -> int:
    """How many columns a query gives, found without running it."""
    for _, operation, _, width, *_ in db.execute(f"EXPLAIN {query}"):
        if operation == "ResultRow":
            return int(width)
    raise ToolFailed("tool_failed", ONLY_READS, ran="no")


def _authorize(action: int, subject: str | None, *_: str | None) -> int:
    allowed = (
        action in _READING
        or (action == sqlite3.SQLITE_PRAGMA and (subject or "").lower() in _DESCRIBING)
        # Opening a virtual table such as json_each asks for this, though it writes nothing.
        or (action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _failure(error: sqlite3.Error) -> ToolFailed:
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_CANTOPEN:
            return unreachable("its file is missing or may not be read")
        case sqlite3.SQLITE_BUSY:
            return unreachable("a writer has locked it")
        case sqlite3.SQLITE_TOOBIG:
            return too_large()
        case sqlite3.SQLITE_AUTH | sqlite3.SQLITE_READONLY:
            return ToolFailed("tool_failed", ONLY_READS, ran="no")
        case _:
            return ToolFailed("tool_failed", f"The query failed: {str(error)[:2000]}")
