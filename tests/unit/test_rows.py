import csv
import io
import json
from decimal import Decimal

import pytest
from rich.console import Console

from ponder.errors import PonderError
from ponder_service.cli import rows


def as_csv(capsys, value, name="value"):
    rows.print_csv([name], [[value]])
    [[head], [cell]] = csv.reader(io.StringIO(capsys.readouterr().out))
    return head, cell


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "  =1", "\n=1", "＝1"])
def test_text_that_a_spreadsheet_would_run_is_marked_as_text(capsys, text):
    assert as_csv(capsys, text, name="=A1") == ("'=A1", f"'{text}")


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (-1, "-1"),
        (-0.5, "-0.5"),
        (Decimal("-1E-8"), "-0.00000001"),
        (float("-inf"), "'-inf"),
        ("a;=1+1", "a;'=1+1"),
        ("\r=1", "\ufffd=1"),
        ('a = "b",\n- c', 'a = "b",\n- c'),
        (["é", None], '["é", null]'),
        (True, "true"),
        (None, ""),
    ],
)
def test_a_csv_cell_changes_no_more_than_it_must(capsys, value, cell):
    assert as_csv(capsys, value) == ("value", cell)


@pytest.mark.parametrize("show", [rows.print_table, rows.print_csv, rows.print_json])
def test_text_never_controls_the_terminal(capsys, show):
    text = "\x1b[2J\x9b\u202e[bold]x"
    show([text, "nested"], [[text, {"key": text}]])
    printed = capsys.readouterr().out
    assert "[bold]x" in printed
    assert not set("\x1b\x9b\u202e") & set(printed)


def test_json_is_valid_with_no_rows_and_with_numbers_that_it_lacks(capsys):
    rows.print_json(["n"], [])
    assert json.loads(capsys.readouterr().out) == []
    rows.print_json(["n"], [[Decimal("NaN")], [Decimal(2**70 + 1)], [[Decimal("0.5")]]])
    assert json.loads(capsys.readouterr().out) == [{"n": "NaN"}, {"n": 2**70 + 1}, {"n": [0.5]}]


def test_json_loses_no_column_to_another_of_the_same_name():
    with pytest.raises(PonderError, match="named 'count'"):
        rows.print_json(["count", "count"], [[1, 2]])


def test_a_long_table_says_that_it_was_cut(capsys):
    rows.print_table(["n"], ([n] for n in range(rows.MAX_TABLE_ROWS + 1)))
    printed = capsys.readouterr()
    assert len(printed.out.splitlines()) == 1 + rows.MAX_TABLE_ROWS
    assert "--csv" in printed.err


def test_a_table_too_wide_for_the_terminal_lists_each_rows_values(capsys, monkeypatch):
    monkeypatch.setattr(rows, "out", Console(force_terminal=True, color_system=None, width=40))
    rows.print_table(["first", "second"], [["a" * 30, "b" * 30]])
    lines = capsys.readouterr().out.splitlines()
    assert [line.split() for line in lines] == [["first", "a" * 30], ["second", "b" * 30]]
