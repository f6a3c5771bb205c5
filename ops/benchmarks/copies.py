"""Fills a database by copying real jobs' rows, spread over the last 30 days."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

import psycopg
from sqlalchemy import Table

from ponder.store import tables

AGE = "(1 - n::float / %(copies)s) * interval '29 days'"


def copy_rows(
    db: psycopg.Connection[Any],
    changes: Mapping[Table, Mapping[str, str]],
    copies: int,
    *,
    job: UUID | None = None,
    **parameters: object,
) -> None:
    """Copy one job's rows, or every job's. `changes` has the SQL for a column of copy `n`."""
    db.execute("SET session_replication_role = replica")  # skips the checks of foreign keys
    for table, changed in changes.items():
        names = [column.name for column in table.columns]
        values = [f"{n} - {AGE}" if n.endswith("_at") else changed.get(n, n) for n in names]
        only = f"WHERE {'id' if table is tables.jobs else 'job_id'} = %(job)s" if job else ""
        db.execute(
            f"INSERT INTO {table} ({', '.join(names)}) SELECT {', '.join(values)} "
            f"FROM generate_series(1, %(copies)s) AS n, {table} {only} ORDER BY n",
            {"copies": copies, "job": job, **parameters},
        )
