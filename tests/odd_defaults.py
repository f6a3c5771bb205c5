"""Defaults that a server, a database or a role may have, and what must work in spite of them."""

import asyncio
import json
from contextlib import closing
from uuid import uuid4

import pytest
from sqlalchemy import make_url

from harness import EASY, ponder, ponder_json
from ponder.errors import PonderError
from ponder.settings.tools import SqlConfig
from ponder.store.postgres.database import Database
from ponder.tools.sql.query import sql_tool
from ponder.tools.tool import ToolContext
from ponder_service.cli.commands import sql

ODD = {
    "DateStyle": "'SQL, DMY'",
    "IntervalStyle": "sql_standard",
    "TimeZone": "'Pacific/Chatham'",
    "search_path": "shadow, pg_catalog",
    "default_transaction_isolation": "serializable",
    "default_transaction_read_only": "on",
    "standard_conforming_strings": "off",
    "bytea_output": "escape",
    "extra_float_digits": "-14",
    "array_nulls": "off",
    "client_encoding": "LATIN1",
    "statement_timeout": "'250ms'",
    "lock_timeout": "'1ms'",
    "idle_in_transaction_session_timeout": "'250ms'",
    "idle_session_timeout": "'2s'",
}
OTHERS = {
    "DateStyle": "German",
    "IntervalStyle": "iso_8601",
    "search_path": "''",
    "default_transaction_isolation": "'repeatable read'",
    "client_encoding": "SQL_ASCII",
}
SHADOWS = """
    CREATE SCHEMA shadow;
    CREATE TABLE shadow.chains ();
    CREATE TABLE shadow.pg_class ();
    CREATE DOMAIN shadow.jsonb AS integer;
    CREATE FUNCTION shadow.pg_backend_pid() RETURNS integer RETURN 0;
    CREATE FUNCTION shadow.statement_timestamp() RETURNS timestamptz RETURN NULL::timestamptz;
    CREATE FUNCTION shadow.clock_timestamp() RETURNS timestamptz RETURN NULL::timestamptz;
    CREATE FUNCTION shadow.octet_length(text) RETURNS integer RETURN NULL::integer;
"""
QUERY = f"{EASY} in 東京, under C:\\new"
VALUES = r"""
    SELECT date '2026-01-02' AS day, interval '1 mon 2 days' AS span, 'a\n東' AS text,
        '\x00ff'::bytea AS bytes, 1.2345::float AS ratio FROM pg_sleep(0.3)
"""
READ = [
    {
        "day": "2026-01-02",
        "span": "1 mon 2 days",
        "text": "a\\n東",
        "bytes": "\\x00ff",
        "ratio": 1.2345,
    }
]


def database_with(site, defaults):
    url = site.new_database()
    site.sql(SHADOWS, url=url)
    for name, value in defaults.items():
        site.sql(f"ALTER DATABASE {make_url(url).database} SET {name} = {value}")
    return url


def check_everything_works(site, url, monkeypatch, capsys):
    monkeypatch.setenv("PONDER_DATABASE_URL", url)
    assert ponder("migrate").stderr == ""
    site.database = site.enter_context(closing(Database(url)))
    site.start_worker()
    assert ponder_json("run", QUERY, "--mode", "plain")["status"] == "completed"
    client = site.client()
    for job in [client.submit(QUERY) for _ in range(3)]:
        assert list(client.stream(job.id))[-1].type == "reasoning.completed"
        done = client.get(job.id)
        assert (done.query, done.created_at.utcoffset().total_seconds()) == (QUERY, 0)
    assert [check for check in ponder_json("doctor") if check["status"] == "error"] == []

    for using in (site.database.transaction, site.database.statements):
        with using() as db:
            shown = db.exec_driver_sql(
                "SELECT current_setting('transaction_isolation'), current_setting('lock_timeout') "
                "FROM pg_sleep(0.3)"
            )
            assert shown.one() == ("read committed", "0")

    for statement, rows in {VALUES: READ, "SELECT count(*) FROM chains": [{"count": 4}]}.items():
        sql.command(statement, None, csv=False, json=True)
        assert json.loads(capsys.readouterr().out) == rows
    with pytest.raises(PonderError, match="one statement"):
        sql.command("COMMIT; SELECT 1", None, csv=False, json=True)

    tool = sql_tool("own", SqlConfig(database_url_env="PONDER_DATABASE_URL"))
    found = asyncio.run(tool.run({"query": VALUES}, ToolContext(uuid4(), "acme", "use-1")))
    assert found["rows"] == READ
