"""SQL that runs for every stage or every job, where building it would cost more than running it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import psycopg
from psycopg.rows import dict_row
from pydantic_core import PydanticSerializationError, to_json
from sqlalchemy import Connection

from ponder.records.text import storable


@dataclass(frozen=True)
class Statement:
    """Goes straight to the driver, which prepares it on each connection."""

    sql: str

    def run(self, db: Connection, **values: Any) -> psycopg.Cursor[tuple[Any, ...]]:
        return driver_of(db).execute(self.sql, values, prepare=True)

    def records(self, db: Connection, **values: Any) -> list[dict[str, Any]]:
        cursor = driver_of(db).cursor(row_factory=dict_row)
        return cursor.execute(self.sql, values, prepare=True).fetchall()

    def column(self, db: Connection, **values: Any) -> list[Any]:
        return [row[0] for row in self.run(db, **values).fetchall()]

    def value(self, db: Connection, **values: Any) -> Any:
        """The first column of the first row, or None if there is no row."""
        row = self.run(db, **values).fetchone()
        return row[0] if row else None


def as_json(value: Any) -> str:
    """With whatever Postgres would refuse replaced, which is seldom needed."""
    with suppress(PydanticSerializationError):
        if b"\\u0000" not in (encoded := to_json(value, inf_nan_mode="null")):
            return encoded.decode()
    return to_json(storable(value)).decode()


def driver_of(db: Connection) -> psycopg.Connection[Any]:
    return cast("psycopg.Connection[Any]", db.connection.driver_connection)
