import asyncio
import json
import socket
import sqlite3
from contextlib import closing
from uuid import uuid4

import psycopg
import pytest

from ponder.records.tools import MAX_RESULT_CHARACTERS
from ponder.settings.tools import SqlConfig
from ponder.tools.sql.query import sql_tool
from ponder.tools.tool import ToolContext, ToolFailed

STOCK = "CREATE TABLE stock (id int, name text); INSERT INTO stock VALUES (1, 'nut'), (2, 'bolt');"
ROWS = [{"id": 1, "name": "nut"}, {"id": 2, "name": "bolt"}]
COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


@pytest.fixture(scope="module")
def postgres(servers):
    """Its role may do anything, so that whatever is refused is refused by the tool."""
    name = f"test_{uuid4().hex}"
    url = f"{servers[0].rpartition('/')[0]}/{name}"
    with psycopg.connect(servers[0], autocommit=True) as admin, pytest.MonkeyPatch.context() as env:
        admin.execute(f"CREATE DATABASE {name}")
        with psycopg.connect(url) as db:
            db.execute(f"{STOCK} CREATE SEQUENCE tickets;")
            db.execute("CREATE FUNCTION wipe() RETURNS void AS 'DELETE FROM stock' LANGUAGE sql")
        env.setenv("STOCK_URL", url)
        yield {"database_url_env": "STOCK_URL"}
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def sqlite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect("stock #1?.db")) as db:
        db.executescript(STOCK)
    return {"sqlite_file": tmp_path / "stock #1?.db"}


@pytest.fixture(params=["postgres", "sqlite"])
def either(request):
    return request.getfixturevalue(request.param)


def ask(database, query, **settings):
    tool = sql_tool("stock", SqlConfig(**database, **settings))
    return asyncio.run(tool.run({"query": query}, ToolContext(uuid4(), "acme", "use-1")))


def failure(database, query, **settings):
    with pytest.raises(ToolFailed) as caught:
        ask(database, query, **settings)
    return caught.value


def test_rows_come_in_order_and_say_whether_there_are_more(either):
    assert ask(either, "SELECT * FROM stock", max_rows=2) == {"rows": ROWS, "truncated": False}
    last = ask(either, "SELECT * FROM stock ORDER BY id DESC", max_rows=1)
    assert last == {"rows": ROWS[1:], "truncated": True}
    assert ask(either, "SELECT * FROM stock WHERE id = 3") == {"rows": [], "truncated": False}
    endless = ask(either, f"{COUNTING} SELECT i FROM n", max_rows=600)
    assert endless == {"rows": [{"i": i} for i in range(1, 601)], "truncated": True}


def test_semicolons_in_text_comments_and_at_the_end_are_one_statement(either):
    query = "-- a; b\n/* c; */ SELECT 'it''s; 100%s {x} --' AS \"a;b\" ; -- done;"
    assert ask(either, query)["rows"] == [{"a;b": "it's; 100%s {x} --"}]
    assert ask(either, "SELECT 1 AS one -- done")["rows"] == [{"one": 1}]


def test_postgres_has_more_ways_to_quote_a_semicolon(postgres):
    query = r"SELECT $x$;$$;$x$ AS a, E'\';' AS b, '\' AS c /* /* ; */ ; */;"
    assert ask(postgres, query)["rows"] == [{"a": ";$$;", "b": "';", "c": "\\"}]


def test_columns_of_one_name_are_all_kept(either):
    rows = ask(either, "SELECT 1 AS id, 2 AS id, 3 AS id_2")["rows"]
    assert rows == [{"id": 1, "id_3": 2, "id_2": 3}]


def test_postgres_values_become_json_without_loss(postgres):
    expected = {
        "12.50": 12.5,
        "1e30 + 0.5": "1000000000000000000000000000000.5",
        "9007199254740993": 9007199254740993,
        "'NaN'::float": "NaN",
        "date '2020-01-02'": "2020-01-02",
        "timestamp 'infinity'": "infinity",
        "'ab'::bytea": "\\x6162",
        "ARRAY[1, NULL]": [1, None],
        """'{"a": [true]}'::jsonb""": {"a": [True]},
    }
    (row,) = ask(postgres, f"SELECT {', '.join(expected)}")["rows"]
    assert list(row.values()) == list(expected.values())


def test_sqlite_values_become_json_and_its_tables_can_be_described(sqlite):
    rows = ask(sqlite, "SELECT x'6162' a, 9e999 b, value c FROM json_each('[1.5]')")["rows"]
    assert rows == [{"a": "\\x6162", "b": "Infinity", "c": 1.5}]
    for query in ("SELECT name FROM pragma_table_info('stock')", "PRAGMA table_info(stock)"):
        assert [row["name"] for row in ask(sqlite, query)["rows"]] == ["id", "name"]


def test_nothing_can_be_written(either, tmp_path):
    before = list(tmp_path.iterdir())
    for query in (
        "",
        "-- nothing",
        "DELETE FROM stock",
        "DELETE FROM stock RETURNING id",
        "DROP TABLE stock",
        "CREATE TEMP TABLE copy AS SELECT 1",
        "SELECT 1; DELETE FROM stock",
        "SELECT 1\0; DELETE FROM stock",
        "COMMIT; DELETE FROM stock",
        "WITH gone AS (DELETE FROM stock RETURNING id) SELECT * FROM gone",
        "WITH one AS (SELECT 1) DELETE FROM stock",
        "SELECT * INTO copy FROM stock",
        "SELECT * FROM stock FOR UPDATE",
        "SELECT wipe()",
        "SELECT nextval('tickets')",
        "SELECT set_config('transaction_read_only', 'off', true), wipe()",
        "SELECT 1) AS a, (SELECT 2",
        "SET transaction_read_only = off",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
        "PRAGMA user_version = 7",
        "PRAGMA journal_mode = wal",
    ):
        failed = failure(either, query)
        assert (failed.code, failed.retryable) == ("tool_failed", False), query
    assert ask(either, "SELECT * FROM stock")["rows"] == ROWS
    assert list(tmp_path.iterdir()) == before


def test_a_mistake_is_named(either):
    assert "colour" in failure(either, "SELECT colour FROM stock").message


def test_a_long_query_is_stopped(either):
    failed = failure(either, f"{COUNTING} SELECT count(*) FROM n", timeout_seconds=1)
    assert (failed.code, failed.ran, failed.retryable) == ("tool_timeout", "yes", False)


def test_a_result_is_bounded_in_size(either):
    text = "hex(zeroblob({}))" if "sqlite_file" in either else "repeat('00', {})"
    many = ask(either, f"{COUNTING} SELECT {text.format(50_000)} AS text FROM n")
    assert (len(many["rows"]), many["truncated"]) == (9, True)
    assert len(json.dumps(many)) <= MAX_RESULT_CHARACTERS
    for size in (600_000, 10_000_000):
        assert "too large" in failure(either, f"SELECT {text.format(size)}").message


def test_a_database_that_is_not_there_is_reported_without_its_address(tmp_path, monkeypatch):
    postgres = {"database_url_env": "ABSENT_URL"}
    assert failure(postgres, "SELECT 1").code == "missing_key"
    monkeypatch.setenv("ABSENT_URL", "sesame")
    assert failure(postgres, "SELECT 1").message == "ABSENT_URL does not hold a Postgres URL."
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ABSENT_URL", f"postgresql://a:sesame@127.0.0.1:{deaf.getsockname()[1]}")
        for database in (postgres, {"sqlite_file": tmp_path / "absent.db"}):
            failed = failure(database, "SELECT 1")
            assert (failed.code, failed.ran, failed.retryable) == ("tool_unreachable", "no", True)
            assert not any(word in failed.message for word in ("sesame", "127.", "absent"))
    assert not (tmp_path / "absent.db").exists()


def test_the_description_names_the_dialect():
    assert "SQLite" in sql_tool("a", SqlConfig(sqlite_file="a.db")).description
    described = sql_tool("a", SqlConfig(database_url_env="A", description="Our stock."))
    assert described.description.startswith("Our stock. Takes one read-only PostgreSQL")
