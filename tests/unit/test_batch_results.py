"""The keys of a batch's jobs, and its file of results."""

import csv
import json
from decimal import Decimal
from pathlib import Path

import pytest

from ponder.errors import PonderError
from ponder_service.bulk.batch import results
from ponder_service.bulk.batch.items import make_items, unapplied_settings
from ponder_service.bulk.batch.outcome import RowOutcome
from ponder_service.bulk.batch.tally import BatchTally
from ponder_service.bulk.files.reader import read_table


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(text, name="q.csv", encoding="utf-8"):
    Path(name).write_text(text, encoding)
    return read_table(Path(name))


def keys(table, **flags):
    return [item.key for item in make_items(table, flags, lambda request: request)]


def written(table, *outcomes):
    results.write(Path("out.csv"), table, outcomes)
    with Path("out.csv").open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def test_a_key_follows_the_request_and_not_the_file():
    first, second, again = keys(table("id,query\n1,Café?\n2,Why?\n3,Café?\n"))
    edited = table("Question;note;id\nWhy? ;x;1\nNew;y;2\nCafé?;z;3\n", "other.csv", "cp1252")
    assert keys(edited)[::2] == [second, first]
    assert again != first
    assert not set(keys(edited)) & set(keys(edited, options={"passes": 2}))


def test_a_key_is_the_same_in_every_release():
    assert keys(table("query\nWhy?\n"), model="main") == [
        "batch-3dfd71f358054a15a961ef282f2abe88f046ccf07aea85749663fb87d2e22e05-1"
    ]


def test_a_column_that_looks_like_a_setting_is_pointed_out():
    [note] = unapplied_settings(table("query,Budget USD,note\nWhy?,1,a\n"))
    assert "'Budget USD' sets nothing" in note


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+A1", "@SUM(A1)", "＝A1", " \n=A1"])
def test_text_never_becomes_a_formula(text):
    [row] = written(table("query,=name\n=A1,-5\n"), RowOutcome(answer=text))
    assert (row["query"], row["'=name"], row["answer"]) == ("'=A1", "-5", f"'{text}")


def test_text_is_no_formula_even_where_cells_are_split_at_semicolons():
    assert written(table("query\na\n"), RowOutcome(answer="a;=A1"))[0]["answer"] == "a;'=A1"


def test_text_never_controls_a_terminal_that_shows_the_file():
    outcomes = [RowOutcome(answer="\x1b[2J\x9b\u202e")]
    assert written(table("query\na\n"), *outcomes)[0]["answer"] == "\ufffd[2J\ufffd\ufffd"
    results.write(Path("out.jsonl"), table("query\na\n"), outcomes)
    assert Path("out.jsonl").read_text().strip().isprintable()
    assert json.loads(Path("out.jsonl").read_text())["answer"] == outcomes[0].answer


def test_the_files_own_answer_is_kept_beside_the_jobs():
    outcome = RowOutcome(answer="b", cost_usd=Decimal("0.00001"))
    [row] = written(table("query,answer\nWhy?,a\n"), outcome)
    assert (row["input_answer"], row["answer"], row["cost_usd"]) == ("a", "b", "0.00001")


def test_results_for_a_file_from_windows_have_the_mark_that_excel_needs():
    assert "\ufeffquery" in written(table("query\nCafé?\n", encoding="cp1252"), RowOutcome())[0]


def test_a_write_that_fails_leaves_the_earlier_results():
    rows = table("query\na\nb\n")
    Path("out.csv").write_text("earlier")
    with pytest.raises(ValueError, match="shorter"):
        written(rows, RowOutcome())
    assert Path("out.csv").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "q.csv"]


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("q.csv", "is the input"),
        ("link.csv", "is the input"),
        ("out.xlsx", "must end in .csv"),
        ("absent/out.csv", "No such file or directory"),
    ],
)
def test_an_output_that_will_not_do_is_refused(output, cause):
    Path("link.csv").symlink_to("q.csv")
    with pytest.raises(PonderError, match=cause):
        results.choose_path(table("query\na\n"), Path(output))


def test_a_job_that_ends_as_it_is_submitted_is_not_an_earlier_runs():
    tally = BatchTally(2)
    for index in range(2):
        tally.record(index, RowOutcome(status="completed", cost_usd=Decimal(1)))
    tally.count_as_earlier(0)
    assert (tally.cost_usd, tally.earlier_cost_usd, tally.reused) == (2, 1, 1)
