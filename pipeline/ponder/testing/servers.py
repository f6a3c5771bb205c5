"""Throwaway servers, and throwaway databases in them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import psycopg
from psycopg.rows import namedtuple_row

import ponder_migrations
from ponder.settings import Settings
from ponder.store.postgres.database import Database
from ponder_service.local.postgres import Postgres
from ponder_service.local.valkey import Valkey


@contextmanager
def running_servers(folder: Path) -> Iterator[tuple[Postgres, Valkey]]:
    settings = Settings(home=folder / "servers")
    with Postgres(settings).running() as postgres, Valkey(settings).running() as valkey:
        yield postgres, valkey


def execute(url: str, query: str, *values: object) -> Any:
    """On a connection of its own. Gives the rows as named tuples, if the query has any."""
    with psycopg.connect(url, autocommit=True, row_factory=namedtuple_row) as db:
        cursor = db.execute(query, values or None)
        return cursor.fetchall() if cursor.description is not None else None


def migrated(url: str) -> str:
    with closing(Database(url)) as database, database.transaction() as db:
        ponder_migrations.upgrade(db)
    return url


@contextmanager
def fresh_database(server_url: str, template: str = "template1") -> Iterator[str]:
    name = f"ponder_{uuid4().hex}"
    execute(server_url, f"CREATE DATABASE {name} TEMPLATE {template}")
    try:
        yield f"{server_url.rpartition('/')[0]}/{name}"
    finally:
        execute(server_url, f"DROP DATABASE {name} WITH (FORCE)")


@cache
def migrated_template(server_url: str) -> str:
    """To copy a database takes far less time than to migrate one."""
    execute(server_url, "CREATE DATABASE migrated")
    migrated(f"{server_url.rpartition('/')[0]}/migrated")
    return "migrated"
