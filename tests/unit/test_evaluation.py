"""What an eval reads, works out and draws."""

from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from ponder.errors import PonderError
from ponder.reasoning.grading.statistics import estimates
from ponder.records.reports.offers import Preview
from ponder_service.bulk.charts.chart import in_characters
from ponder_service.bulk.eval import display
from ponder_service.bulk.eval.display import chart_of, image_of
from ponder_service.bulk.eval.marks.grades import Grade, busy_ms
from ponder_service.bulk.eval.questions import read_exam
from ponder_service.bulk.eval.report import make_report
from ponder_service.bulk.eval.variants import PinnedVariant, requested
from ponder_service.bulk.files.reader import read_table
from ponder_service.cli.inputs import mode_options


def exam(folder, text, column=None):
    path = folder / ("q.jsonl" if text.startswith("{") else "q.csv")
    path.write_text(text, "utf-8")
    return read_exam(read_table(path), column)


@pytest.mark.parametrize(
    ("text", "accepted"),
    [
        ("Question;Ground Truth\nQ;Oslo", ["Oslo"]),
        ("query,answer,expected\nQ,no,yes", ["yes"]),
        ("problem,solution,answer\nQ,Add them.,4", ["4"]),
        ("query,gold\nQ,USA | United States", ["USA", "United States"]),
        ("query,gold\nQ,P(A|B)", ["P(A|B)"]),
        ("query,gold\nQ,|x|", ["|x|"]),
        ("query,gold\nQ,3.142", ["3.142"]),
        ("query;gold\nQ;['3.142']", ["3.142"]),
        ('{"query": "Q", "gold": "a\\u0000"}', ["a"]),
        ('query\tgold\nQ\t["a|b", "c"]', ["a|b", "c"]),
        ("query\tgold\nQ\t['a', 'b']", ["a", "b"]),
        ("query\tgold\nQ\t[1, 2]", ["[1, 2]"]),
        ("query;gold\nQ;1\u00a0234.5", ["1234.5"]),
        ('{"query": "Q", "target": 0}', ["0"]),
        ('{"query": "Q", "label": false}', ["false"]),
        ('{"query": "Q", "answers": {"text": ["a", "a", "b"], "answer_start": [1]}}', ["a", "b"]),
    ],
)
def test_accepted_answers_are_read_as_people_write_them(tmp_path, text, accepted):
    [check] = exam(tmp_path, text).questions[0].checks
    assert check.expected == accepted


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("query,note\nQ,x", None, "no 'expected' column among 'query', 'note'"),
        ("query,note\nQ,x", "nope", "no column 'nope'"),
        ("query,gold,label\nQ,x,y", None, "Choose one with --expected-column"),
        ("query,gold\nQ,x", "query", "both the query and its expected answer"),
        ("query,gold\nQ,x\nR,", None, "line 3: 'gold' is empty"),
        ("query,gold\nQ,#REF!", None, "spreadsheet error"),
        ("query;gold\nQ;0,5", None, "decimal point"),
        ("query;gold\nQ;12.000", None, "may be in thousands"),
        ("query,gold\nQ,(5.25)", None, "may be negative"),
        ("query,gold\nQ,NaN", None, "missing value"),
        ('{"query": "Q", "gold": 1}\n{"query": "R"}', None, "line 2: 'gold' is empty"),
        ('{"query": "Q", "gold": {"a": 1}}', None, "is an object"),
    ],
)
def test_a_file_without_usable_answers_is_refused_with_the_cause(tmp_path, text, column, cause):
    with pytest.raises(PonderError, match=cause):
        exam(tmp_path, text, column)


def test_a_question_keeps_its_key_whatever_else_its_row_says(tmp_path):
    first, twin = exam(tmp_path, "query,gold\nQ,1\nQ,1").questions
    [edited] = exam(tmp_path, "id,mode,query,gold\n7,quick,Q,2").questions
    assert edited.key == first.key != twin.key


def test_each_model_gets_a_baseline_and_each_mode_its_own_options():
    variants = requested(["multi-agent,Vote"], ["a", "b"], {"multi_agent.rounds": "2"}, ["sql"])
    assert [(v.mode, v.model, v.options, v.tools) for v in variants[3:]] == [
        ("plain", "b", {}, []),
        ("multi-agent", "b", {"rounds": "2"}, ["sql"]),
        ("vote", "b", {}, ["sql"]),
    ]
    assert requested(["vote"], [], {"samples": "9"}, [])[1].options == {"samples": "9"}
    versions = requested(["a@1", "a@2"], [], {"a@2.n": "2", "a.n": "1"}, [])
    assert [v.options for v in versions[1:]] == [{"n": "1"}, {"n": "2"}]
    for option, cause in [
        ("samples=9", "Say which mode"),
        ("tot.width=2", "no mode of this"),
        ("vote.memory=on", "memory off"),
    ]:
        with pytest.raises(PonderError, match=cause):
            requested(["vote", "quick"], [], mode_options(None, [option]), [])


def test_the_statistics_agree_with_worked_examples():
    wilson = estimates.accuracy([True] * 8 + [False] * 2)
    assert (wilson.low, wilson.high) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert estimates.accuracy([False] * 7).low == 0
    # 9 gained and 1 lost in 98: 0.08 ± 1.96 * sqrt((0.12 - 0.0064) / 100).
    gain = estimates.paired_difference([True] * 9 + [False] * 89, [False] * 97 + [True])
    assert (gain.low, gain.high) == pytest.approx((0.01394, 0.14606), abs=1e-5)
    found = estimates.calibration([(1, True), (0.9, False), (0.2, False), (0.2, True)])
    assert (found.brier, found.ece) == (0.3725, 0.375)
    assert dict(estimates.latency(range(101))) == {"median_ms": 50, "p95_ms": 95}
    assert estimates.latency([7]).p95_ms == 7


def test_latency_counts_overlapping_calls_once_and_pauses_not_at_all():
    def call(start, end, error_code=None):
        start, end = (datetime.fromtimestamp(second, UTC) for second in (start, end))
        return SimpleNamespace(started_at=start, finished_at=end, error_code=error_code)

    calls = [call(0, 4), call(1, 2), call(3, 5), call(5, 60, "worker_lost"), call(90, 91)]
    assert busy_ms(calls) == 6000


def report_of(*costs, name="q", model="m"):
    asked = requested([f"mode{n}" for n in range(1, len(costs))], [model], {}, [])
    preview = Preview.model_construct(version=1)
    variants = [PinnedVariant(**dict(each), preview=preview) for each in asked]
    grades = [
        Grade(mode="", model=model, correct=True, tokens=50, cost_usd=cost and Decimal(cost))
        for cost in costs
    ]
    return make_report(name, variants, grades)


@pytest.mark.parametrize(
    ("costs", "axis"),
    [
        (["0.001", "0.004"], "cost per question"),
        (["0", "0.004"], "cost per question"),
        (["0.00001", "3"], "cost per question (log scale)"),
        (["0", "0", "0"], "tokens per question"),
        ([None, "1"], "tokens per question"),
    ],
)
def test_every_variant_has_a_place_on_the_chart(costs, axis):
    chart = chart_of(report_of(*costs))
    assert chart.axis == axis
    assert all(0 <= point.across <= 1 for point in chart.points)
    top = in_characters(chart).splitlines()[1]
    assert [letter for letter in top if letter.isalpha()] == list("ABC"[: len(costs)])


def test_names_stay_text_in_the_terminal_and_the_image(capsys):
    name = "</text><script>[red]&\x1b[2J\uffff"
    report = report_of("1", "2", name=name, model=name)
    display.show(report)
    printed = capsys.readouterr().out
    assert "[red]" in printed
    assert "\x1b" not in printed
    image = ElementTree.fromstring(image_of(report))
    assert "</text><script>[red]&\ufffd[2J\ufffd" in image.itertext()
