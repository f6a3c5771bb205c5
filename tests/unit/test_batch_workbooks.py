"""Workbooks of queries, as people save them."""

import codecs
from datetime import date, datetime, time, timedelta
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from openpyxl import Workbook

from ponder.errors import PonderError
from ponder_service.bulk.batch import results
from ponder_service.bulk.batch.items import make_items
from ponder_service.bulk.batch.outcome import RowOutcome
from ponder_service.bulk.eval.questions import read_exam
from ponder_service.bulk.files.excel import archive, workbook
from ponder_service.bulk.files.reader import read_table

CLEAN = [["id", "query", "expected"], [1, "Six squared?", 36], [2, "A café?", "Yes"]]
SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(rows=CLEAN, *, merged=(), formats=None, hidden=(), **others):
    book = Workbook()
    book.active.title = "Main"
    for title, cells in ({"Main": rows} | others).items():
        sheet = book[title] if title in book else book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in cells:
            sheet.append(row)
    for span in merged:
        book["Main"].merge_cells(span)
    for place, shape in (formats or {}).items():
        book["Main"][place].number_format = shape
    book.save("b.xlsx")


def rewrite(old, new, part=SHEET):
    """For what Excel saves and openpyxl does not."""
    before = ZipFile(BytesIO(Path("b.xlsx").read_bytes()))
    assert old.encode() in before.read(part)
    with ZipFile("b.xlsx", "w", ZIP_DEFLATED) as after:
        for name in before.namelist():
            data = before.read(name)
            after.writestr(name, data.replace(old.encode(), new.encode()) if name == part else data)


def read(name="b.xlsx", **options):
    return read_table(Path(name), **options)


def cells(table):
    return [list(row.cells.values()) for row in table.rows]


def refusal(name="b.xlsx"):
    with pytest.raises(PonderError) as refused:
        read(name)
    return refused.value.message


def keys(table):
    return [item.key for item in make_items(table, {}, lambda request: request)]


SAVED = {
    "clean": {},
    "title": {"rows": [["Questions"], ["By Ann", "March"], [], *CLEAN], "merged": ["A1:C1"]},
    "margins": {"rows": [[], [None, "Questions"], *([None, *r[:2], None, r[2]] for r in CLEAN)]},
    "gaps": {"rows": [CLEAN[0], [], CLEAN[1], [" ", ""], CLEAN[0], CLEAN[2]]},
    "tall cells": {"rows": [*CLEAN[:2], [], CLEAN[2]], "merged": ["A2:A3", "B2:B3", "C2:C3"]},
    "heading": {"rows": [*CLEAN[:2], ["Food"], CLEAN[2]], "merged": ["A3:C3"]},
    "tall header": {
        "rows": [["id", "query", "Marking"], [None, None, "expected"], *CLEAN[1:]],
        "merged": ["A1:A2", "B1:B2"],
    },
    "grouped header": {
        "rows": [["id", "Exam"], [None, "query", "expected"], *CLEAN[1:]],
        "merged": ["A1:A2", "B1:C1"],
    },
    "second sheet": {"rows": [["Read me"], ["=1+1"]], "Data": CLEAN, "Blank": [["query"]]},
    "hidden draft": {"Old": [["query"], ["Stale?"]], "hidden": ["Old"]},
}


@pytest.mark.parametrize("name", SAVED)
def test_a_workbook_gives_the_rows_and_the_jobs_of_the_clean_csv(name):
    Path("q.csv").write_text("id,query,expected\n1,Six squared?,36\n2,A café?,Yes\n", "utf-8")
    save(**SAVED[name])
    table, clean = read(), read("q.csv")
    assert [row.cells for row in table.rows] == [row.cells for row in clean.rows]
    assert keys(table) == keys(clean)


def test_a_value_reads_as_it_would_be_typed():
    typed = [
        (36.0, "0.00", "36"),
        (0.1 + 0.2, "General", "0.3"),
        (-3.14159, "#,##0.00", "-3.14159"),
        (1e-7, "General", "0.0000001"),
        (123456789012345, "General", "123456789012345"),
        (6.02e23, "0.00E+00", "6.02e+23"),
        (0.07, "0%", "7%"),
        (1, "0%", "100%"),
        (0.125, "0.00%", "12.5%"),
        (12, '0"%"', "12"),
        (501, "00000", "00501"),
        ("007", "@", "007"),
        (True, "General", "TRUE"),
        (date(2024, 2, 1), "m/d/yy", "2024-02-01"),
        (datetime.fromisoformat("2024-02-01 09:30"), "m/d/yy h:mm", "2024-02-01 09:30"),
        (time(9, 30), "h:mm:ss", "09:30:00"),
        (timedelta(hours=26), "[h]:mm", "26:00"),
        ("a_x000D_\nb ", "General", "a\nb"),
        ("#N/A", "General", "#N/A"),
    ]
    save(
        [["query", "value"], *(["Q", value] for value, _, _ in typed)],
        formats={f"B{number}": shape for number, (_, shape, _) in enumerate(typed, 2)},
    )
    assert [value for _, value in cells(read())] == [text for _, _, text in typed]


@pytest.mark.parametrize(
    ("saved", "text"),
    [
        ("><f>X</f><v>36</v>", "36"),
        ("><f>X</f><v>9.9999999999994316E-2</v>", "0.1"),
        ("><f>X</f><v>0.33333333333333331</v>", "0.333333333333333"),
        (' t="str"><f>X</f><v>Lima</v>', "Lima"),
        (' t="str"><f>X</f><v></v>', ""),
    ],
)
def test_a_formula_reads_as_its_saved_value(saved, text):
    save([["query", "value"], ["Q", "=X"]])
    assert "sheet 'Main', row 2: The cell B2 is a formula with no saved value" in refusal()
    rewrite("><f>X</f><v />", saved)
    assert cells(read()) == [["Q", text]]


def test_a_zero_is_no_value_until_the_workbook_has_been_calculated():
    save([["query", "value"], ["Q", "=X"]])
    rewrite("<v />", "<v>0</v>")
    assert "The cell B2 is a formula with no saved value" in refusal()
    rewrite('fullCalcOnLoad="1"', "", "xl/workbook.xml")
    assert cells(read()) == [["Q", "0"]]


def test_a_cell_that_is_merged_down_is_in_each_row():
    save([["team", "query"], ["ops", "A?"], [None, "B?"], [None, "C?"]], merged=["A2:A3"])
    assert cells(read()) == [["ops", "A?"], ["ops", "B?"], ["", "C?"]]


def test_a_heading_in_the_column_of_queries_is_left_out_with_a_note():
    save([["query", "expected"], ["Geography"], ["Peru?", "Lima"]], merged=["A2:B2"])
    table = read()
    assert cells(table) == [["Peru?", "Lima"]]
    assert table.notes[0].endswith("left out: 2.")


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ({"rows": [*CLEAN, [3, "#REF!"]]}, "sheet 'Main', row 4: The cell B4 holds the error"),
        ({"rows": [*CLEAN, [], [3]]}, "sheet 'Main', row 5: 'query' is empty"),
        ({"rows": [["a", "b"], [1, 2]]}, "row 1: There is no 'query' column among 'a', 'b'"),
        ({"rows": [["question", "prompt"], ["a", "b"]]}, "row 1: Any of 'question', 'prompt'"),
        ({"rows": [*CLEAN, {"XFD": "x"}]}, "The cell XFD4 is beyond the limit of 200 columns"),
        ({"rows": []}, "has no queries"),
        ({"More": CLEAN}, "several sheets: 'Main', 'More'. Choose one, as in 'b.xlsx#Main'"),
        ({"rows": [], "Old": CLEAN, "hidden": ["Old"]}, "hidden sheets only: 'Old'"),
    ],
)
def test_a_fault_is_named_with_its_sheet_and_row(saved, cause):
    save(**saved)
    assert cause in refusal()


def test_an_eval_names_the_sheet_and_row_too():
    save([*CLEAN, [3, "Why?", "#DIV/0!"]])
    with pytest.raises(PonderError, match=r"b\.xlsx, sheet 'Main', row 4: 'expected' holds the"):
        read_exam(read(), None)


def test_a_sheet_is_chosen_by_name_or_number_and_keeps_its_own_results():
    save(Old=[["query"], ["Stale?"]], hidden=["Old"])
    assert cells(read("b.xlsx#old")) == cells(read("b.xlsx#2")) == [["Stale?"]]
    assert results.choose_path(read("b.xlsx#Old"), None) == Path("b.Old.results.csv")
    assert "has no sheet 'New' among 'Main', 'Old'" in refusal("b.xlsx#New")


def test_the_results_are_a_csv_that_excel_reads_as_utf_8():
    save()
    path = results.choose_path(table := read(), None)
    results.write(path, table, [RowOutcome(answer="=1")] * 2)
    assert path == Path("b.results.csv")
    assert path.read_bytes().startswith(codecs.BOM_UTF8)
    assert "2,A café?,Yes,'=1," in path.read_text("utf-8")


@pytest.mark.parametrize("claim", ["A1:XFD1048576", "A1:A1"])
def test_the_size_that_a_sheet_claims_is_not_believed(claim):
    save()
    rewrite('<dimension ref="A1:C3"', f'<dimension ref="{claim}"')
    far = '<row r="1048576"><c r="XFD1048576" s="0"/></row></sheetData>'
    rewrite("</sheetData>", f'{far}<mergeCells><mergeCell ref="D9:XFD1048576"/></mergeCells>')
    assert [row.line for row in read().rows] == [2, 3]


@pytest.mark.parametrize(
    ("module", "limit", "cause"),
    [
        (archive, "MAX_UNPACKED_BYTES", "unpacks to over 10 bytes"),
        (archive, "MAX_ELEMENTS", "over 10 XML elements"),
        (workbook, "MAX_BYTES", "row 1: There are over 10 characters"),
    ],
)
def test_a_workbook_has_limits(monkeypatch, module, limit, cause):
    save()
    monkeypatch.setattr(module, limit, 10)
    assert cause in refusal()


def test_a_file_that_is_no_whole_workbook_is_refused_with_the_cause():
    save()
    rewrite("</sheetData>", "")
    assert "is damaged" in refusal()
    for data, cause in [
        (Path("b.xlsx").read_bytes()[:-100], "is damaged"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "is encrypted, or in the old .xls format"),
        (b"query\nWhy?\n", "is not a workbook. If it is text, give its --format"),
    ]:
        Path("b.xlsx").write_bytes(data)
        assert cause in refusal()
    assert cells(read(format="csv")) == [["Why?"]]
