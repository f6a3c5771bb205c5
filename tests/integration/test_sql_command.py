"""`ponder sql`, without the cost of a process for each statement."""

import json

import pytest

from ponder.errors import PonderError
from ponder_service.cli.commands import sql

REFUSALS = {
    "DELETE FROM ponder.tenants": "only reads",
    "WITH gone AS (DELETE FROM ponder.tenants RETURNING id) SELECT * FROM gone": "only reads",
    "COMMIT; DELETE FROM ponder.tenants": "one statement",
    "SELECT 1; SELECT 2": "one statement",
    "SET TRANSACTION READ WRITE": "not a query|read-write",
    "COMMIT": "not a query",
    "-- only a comment": "not a query",
    " \n": "empty",
    "SELECT 1\0 WHERE false": "NUL",
    "SELECT '\udcff'": "not UTF-8",
    "COPY (SELECT 1) TO STDOUT": "--csv",
    "SELECT 1,\n  tennant\nFROM chains": r"\(line 2\).*chains.tenant",
    "SELECT * FROM chain": "lists the views",
    "SELEC 1": "syntax error",
    "SELECT 1 / 0": "division by zero",
    "SELECT $1": "parameter",
    "missing.sql": "Cannot read missing.sql",
}


def test_anything_but_one_sound_query_is_refused_in_a_line(site, capsys):
    for statement, cause in REFUSALS.items():
        with pytest.raises(PonderError, match=cause) as refusal:
            sql.command(statement, None, csv=False, json=True)
        assert "\n" not in refusal.value.message
    assert capsys.readouterr().out == ""
    assert site.sql("SELECT name FROM ponder.tenants") == [("default",)]


def test_values_keep_their_types_in_json(site, capsys):
    statement = """
        SELECT 0.00014 AS usd, '100%s; :x' AS text, NULL AS nothing, ARRAY[1, 2] AS list,
            '{"a": [true]}'::jsonb AS data, timestamptz '2026-01-02 03:00+02' AS time,
            'infinity'::timestamptz AS never, date '2026-01-02' AS day, interval '1 mon' AS span;
        -- A comment may follow.
    """
    sql.command(statement, None, csv=False, json=True)
    assert json.loads(capsys.readouterr().out) == [
        {
            "usd": 0.00014,
            "text": "100%s; :x",
            "nothing": None,
            "list": [1, 2],
            "data": {"a": [True]},
            "time": "2026-01-02T01:00:00+00:00",
            "never": "infinity",
            "day": "2026-01-02",
            "span": "1 mon",
        }
    ]


def test_a_csv_with_no_rows_keeps_its_header(site, capsys):
    sql.command("SELECT tenant, query FROM chains", None, csv=True, json=False)
    assert capsys.readouterr().out == "tenant,query\n"
