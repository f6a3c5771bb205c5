"""How an eval's file and flags choose its checks, and what its gates make of the grades."""

import csv
import json
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pytest

from ponder.errors import PonderError
from ponder.reasoning.grading.graders import NoVerdict
from ponder.records.reports.offers import Preview
from ponder_service.bulk.eval import gates
from ponder_service.bulk.eval.canned import read_canned
from ponder_service.bulk.eval.marks.checks import Grading
from ponder_service.bulk.eval.marks.grades import Grade
from ponder_service.bulk.eval.marks.judges import Appraisal
from ponder_service.bulk.eval.precedent import PastVariant, read_precedent
from ponder_service.bulk.eval.questions import read_exam
from ponder_service.bulk.eval.report import make_report
from ponder_service.bulk.eval.variants import PinnedVariant, requested
from ponder_service.bulk.files.reader import read_table


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def exam(cells, grader=None, rubric=None, **more):
    """Of one row: in a table if all of its cells are text, and otherwise in JSON."""
    row = {"question": "Q"} | cells
    path = Path("q.csv" if all(isinstance(cell, str) for cell in row.values()) else "q.jsonl")
    with path.open("w", encoding="utf-8", newline="") as stream:
        if path.suffix == ".csv":
            csv.writer(stream).writerows([row, row.values()])
        else:
            json.dump(row, stream)
    return read_exam(read_table(path), None, grading=Grading.checked(grader, rubric, None), **more)


def passes(found, answer):
    return all(check.passes(answer) for check in found.questions[0].checks)


@pytest.mark.parametrize(
    ("cells", "right", "wrong"),
    [
        ({"__expected": "contains: Lima"}, "It is Lima.", "lima"),
        ({"__expected": "equals: Lima"}, "Lima", "It is Lima."),
        ({"__expected": "Lima"}, "Lima", "lima"),
        ({"__expected": "python"}, "python", "ruby"),
        ({"__expected": "Note: a|b"}, "Note: a|b", "b"),
        ({"__expected": "not-icontains:SORRY"}, "Yes", "Sorry"),
        ({"__expected": 'contains-any: a, "b, c"'}, "b, c", "b"),
        ({"__expected": "icontains-all: a,b"}, "B A", "a"),
        ({"__expected": "not-contains-all: a,b"}, "a", "ab"),
        ({"__expected": "starts-with: Yes"}, "Yes.", "Oh, Yes"),
        ({"__expected": r"regex: ^\d{2}|x$"}, "12 a", "a 12"),
        ({"__expected": "is-json"}, "[1]", "See [1]"),
        ({"__expected": "contains-json: {required: [a]}"}, 'See {"a": 1}', 'See {"b": 1}'),
        (
            {"__expected1": "contains: a", "__expected2": "", "__expected3": "contains: b"},
            "ab",
            "a",
        ),
        ({"__expected": "contains: {{ city }}", "city": "Lima", "answer": "x"}, "Lima", "x"),
        ({"__expected": "contains: is", "expected": "4"}, "It is 4", "It is 5"),
        ({"__expected": "not-equals: {{expected}}", "expected": "4"}, "5", "4"),
        ({"__expected": "", "expected": "4"}, "four", "5"),
        ({"assert": [{"type": "equals", "value": {"a": 1}}]}, '{"a":1}', '{"a": 1, "b": 2}'),
        (
            {"assert": [{"type": "assert-set", "assert": [{"type": "contains", "value": 4}]}]},
            "4",
            "5",
        ),
        ({"assert": '[{"type": "contains-any", "value": ["a,b", "c"]}]'}, "a,b", "a"),
        ({"assert": [{"type": "contains", "value": "4"}], "expected": "4"}, "4 or 5", "5"),
        ({"assert": "assert f(1) == 2", "expected": "2"}, "2", "3"),
        ({"expected": "['a']"}, "['a']", "['b']"),
        ({"expected": "['a']", "grader": "Exact"}, "['a']", "a"),
        ({"expected": "n/a | 0,5", "grader": "contains"}, "It is 0,5", "0.5"),
        ({"expected": "200", "grader": "numeric: 1%"}, "About 201", "203"),
        ({"expected": "^a|b$", "grader": "regex"}, "ax", "xa"),
        ({"expected": {"text": "a"}, "grader": "json"}, '{"text": "a", "b": 1}', "a"),
    ],
)
def test_a_row_says_how_it_is_graded(cells, right, wrong):
    found = exam(cells)
    assert passes(found, right)
    assert not passes(found, wrong)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"__expected": "javascript: output.length < 9"}, "'javascript', which Ponder cannot"),
        ({"__expected": "python: open('ran', 'w')"}, "cannot grade"),
        ({"__expected": "file://check.py"}, "cannot grade"),
        ({"__expected": "not-similar(0.8): Lima"}, "cannot grade"),
        ({"__expected": "is-refusal"}, "cannot grade"),
        ({"__expected": "Contains: Lima"}, "nearly the assertion contains"),
        ({"__expected": "contains:"}, "needs text"),
        ({"__expected": "regex: ("}, "not a regular expression"),
        ({"__expected": "contains: {{a | upper}}"}, "template"),
        ({"__expected": "contains: {{city}}"}, "no such cell"),
        ({"__expected": "is-json: file://schema.json"}, "Put the value itself"),
        ({"__expected": "is-json: {a: &a [1], b: *a}"}, "without aliases"),
        ({"__expected": "", "note": "x"}, "'__expected' is empty"),
        ({"assert": [{"type": "python", "value": "True"}]}, "cannot grade"),
        ({"assert": [{"type": "equals", "value": "a", "transform": "x"}]}, "transform"),
        ({"assert": ["contains: a"]}, "list of objects"),
        ({"assert": [{"type": "is-json"}] * 101}, "more than 100"),
        ({"expected": "a", "grader": "exakt"}, "Did you mean 'exact'"),
        ({"expected": "a", "grader": "exact.py:grade"}, "the graders are"),
        ({"expected": "many", "grader": "numeric"}, "needs one number"),
        ({"expected": "{}", "grader": "json"}, "must hold the fields"),
        ({"grader": "judge"}, "The judge needs"),
        ({"expected": "contains: Lima"}, "Name the column __expected"),
    ],
)
def test_what_cannot_be_graded_is_refused_with_its_line(cells, cause):
    with pytest.raises(PonderError, match=r"line [12]: ") as refused:
        exam(cells)
    assert cause in refused.value.message
    assert not Path("ran").exists()


def test_a_rubric_comes_from_the_row_or_else_the_flag():
    def judged(*arguments, **flags):
        [check] = exam(*arguments, **flags).questions[0].checks
        return check.rubric, list(check.references), check.negated

    assert judged({"expected": "4"}, rubric="Is kind") == ("Is kind", ["4"], False)
    assert judged({"rubric": "Is brief"}, rubric="Is kind") == ("Is brief", [], False)
    assert judged({"__expected": "grade: Is brief"}) == ("Is brief", [], False)
    assert judged({"__expected": "not-llm-rubric: Is rude"}) == ("Is rude", [], True)


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ("PASS: it does.", True),
        ("**Fail** - it says PASS.", False),
        ("Verdict: pass", True),
        ("PASS or FAIL", None),
        ("Pass rates are low.", None),
        ("The response says PASS.", None),
    ],
)
def test_only_a_judges_first_word_is_its_verdict(said, verdict):
    appraisal = Appraisal("key", None, SimpleNamespace(result=SimpleNamespace(answer=said)))
    if verdict is None:
        with pytest.raises(NoVerdict, match="neither"):
            appraisal.verdict()
    else:
        assert appraisal.verdict() == (verdict, said)


def test_a_users_function_grades_and_its_faults_give_no_verdict(capsys):
    Path("own.py").write_text(
        "def grade(answer, expected, row):\n"
        "    print('noise')\n"
        "    return {'a': expected == row['twin'], 'b': False, 'c': 0.5}[answer]\n"
        "def unary(answer): ...\n"
    )
    found = exam({"expected": "x|y", "twin": "x|y"}, "own.py:grade")
    assert (passes(found, "a"), passes(found, "b")) == (True, False)
    assert capsys.readouterr().out == ""
    for answer, cause in [("c", "returned 0.5"), ("d", "raised KeyError")]:
        with pytest.raises(NoVerdict, match=cause):
            passes(found, answer)
    for name, cause in [
        ("own.py:unary", "must take"),
        ("own.py:x", "no function"),
        ("no:x", "load"),
    ]:
        with pytest.raises(PonderError, match=cause):
            Grading.checked(name, None, None)


def test_a_caller_may_accept_a_file_with_no_answers():
    assert exam({"note": "x"}, may_lack_answers=True).questions[0].checks == []


def test_canned_results_read_alike_from_a_table_and_from_json():
    Path("c.csv").write_text(
        'tool,arguments,result,error\na,"{""n"": 1}","{""b"": 2}",\na,,,Down\n'
    )
    Path("c.jsonl").write_text(
        '{"tool": "a", "arguments": {"n": 1}, "result": {"b": 2}}\n{"tool": "a", "error": "Down"}'
    )
    first, second = read_canned(Path("c.csv"))[0]
    assert (first.arguments, first.result, second.error) == ({"n": 1}, {"b": 2}, "Down")
    assert read_canned(Path("c.jsonl"))[0] == [first, second]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"tool": "a", "results": 1}', "line 1: .* Did you mean 'result'"),
        ('{"tool": "a"}', "either a 'result' or an 'error'"),
        ('{"tool": "a", "result": 1, "error": "x"}', "either a 'result' or an 'error'"),
        ('{"tool": "a", "result": 1}\n{"tool": "a", "result": 2}', "line 2: 'a' already has"),
        ('{"tool": "a", "arguments": [1], "result": 1}', "arguments"),
        (json.dumps({"tool": "a", "result": "x" * 400_000}), "over 400,000"),
    ],
    ids=lambda text: text[:30],
)
def test_an_unclear_canned_result_is_refused(text, cause):
    Path("c.jsonl").write_text(text)
    with pytest.raises(PonderError, match=cause):
        read_canned(Path("c.jsonl"))


def rulings(marks, fail_under=None, before=None, max_drop=0):
    """For a mode with these marks, beside a baseline that is always wrong."""
    asked, preview = requested(["quick"], ["m"], {}, []), Preview.model_construct(version=1)
    variants = [PinnedVariant(**dict(each), preview=preview) for each in asked]
    grades = [
        Grade(mode="", model="m", correct=mark, status="running" if mark is None else "completed")
        for own in marks
        for mark in (False, own)
    ]
    held = gates.held_to_it(variants, baseline_named=False)
    past = {1: PastVariant("quick", "m", before)} if before else {}
    gate = gates.Gate(held, gates.percentage(fail_under, ""), Decimal(max_drop), "old", past)
    found = gate.rulings(make_report("q", variants, grades), "abc"[: len(marks)], grades)
    return [each.passed for each in found]


def test_a_gate_compares_exactly_and_never_passes_an_unfinished_eval():
    assert rulings([True, False], "50") == [True]
    assert rulings([True, True, False], "66.7") == [False]
    assert rulings([True, None], "0") == [False]
    assert rulings([True, False, False], before={"b": True, "a": False, "z": True}) == [True]
    assert rulings([True, False], before={"a": True, "b": True}) == [False]
    assert rulings([True, False], before={"a": True, "b": True}, max_drop=50) == [True]
    for text in ("101", "nan", "0.9", "1e-999", "most"):
        with pytest.raises(PonderError, match="--fail-under"):
            gates.percentage(text, "--fail-under")


def test_a_mode_is_compared_with_itself_or_with_what_it_replaced():
    def counterpart(mode, *earlier):
        past = [PastVariant(*each.split()) for each in ("plain m", *earlier)]
        found = gates.counterparts(requested([mode], ["m"], {}, []), [1], past)[1]
        return f"{found.mode} {found.model}"

    assert counterpart("a", "b m", "a n", "a m") == "a m"
    assert counterpart("a@2", "b m", "a@1 m") == "a@1 m"
    assert counterpart("a", "b n") == "b n"
    with pytest.raises(PonderError, match="any of b on m, c on m"):
        counterpart("a", "b m", "c m")


def test_saved_output_with_no_keys_is_paired_by_the_questions_text():
    [question] = questions = exam({"expected": "4"}).questions
    results = [{"question": "R", "correct": False}, {"question": "Q", "correct": True}]
    saved = {"variants": [{"mode": "plain", "model": "m"}], "results": results}
    Path("old.json").write_text(json.dumps(saved))
    [past] = read_precedent("old.json", None, "q", questions, [])
    assert past.correct[question.key] is True
    Path("old.json").write_text("[]")
    with pytest.raises(PonderError, match="is not what"):
        read_precedent("old.json", None, "q", questions, [])
