"""`ponder eval`, against real servers and workers."""

import csv
import json
import re
import signal
import sys
from decimal import Decimal
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from harness import eventually, in_background, refusal
from ponder.testing import Failure, Hold
from ponder_service.backend import Remote
from ponder_service.cli import main

QUICK = ("--mode", "quick")
SPENT = "SELECT coalesce(sum(coalesce(cost_usd, reserved_usd)), 0) FROM analytics.calls"


@pytest.fixture
def evaluate(site, monkeypatch, capsys):
    """Runs the command in this process, which spares each run the start of an interpreter."""
    site.start_worker()
    monkeypatch.setattr(Remote, "poll_seconds", 0.05)

    def run(*flags):
        monkeypatch.setattr(sys, "argv", ["ponder", "eval", "q.csv", *map(str, flags)])
        handlers = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
        with pytest.raises(SystemExit) as ended:
            main()
        for number, handler in handlers.items():
            signal.signal(number, handler)
        out, err = capsys.readouterr()
        report = json.loads(out) if out and "--json" in flags else None
        return SimpleNamespace(returncode=ended.value.code, stdout=out, stderr=err, report=report)

    return run


def write(*expected):
    rows = [f"r{number},Q{number},{answer}\n" for number, answer in enumerate(expected, 1)]
    Path("q.csv").write_text("id,question,gold\n" + "".join(rows), "utf-8")


def answering(*replies):
    """A script that gives question N the Nth reply, however often it is asked."""
    return [lambda request: replies[int(re.search(r"Q(\d+)", request.prompt)[1]) - 1]] * 100


def test_modes_are_scored_beside_plain_and_a_corrected_answer_is_regraded_free(site, evaluate):
    sure = "So it is $7,001.00.\nConfidence: 90%"
    site.model.script("plain", *answering(sure, "=1+1", {"answer": ""}))
    site.model.script("answer", *answering("7001", "The answer is Oslo.", "Wombat"))
    write(7001, "Kristiania|Oslo", "Numbat")
    done = evaluate(*QUICK, "--json", "--svg", "q.svg")
    assert done.returncode == 0, done.stderr
    plain, quick = done.report["variants"]
    assert (plain["mode"], plain["correct"], quick["correct"]) == ("plain", 1, 2)
    assert plain["failures"] == {"reply_malformed": 1}
    assert plain["calibration"] == {"answers": 1, "brier": 0.01, "ece": 0.1}
    assert (quick["difference_from_plain"]["value"], quick["cost_usd"]) == (0.333333, 0.00126)
    assert not re.search("7001|Kristiania|Numbat", str([r.prompt for r in site.model.requests]))
    assert "quick on scripted: 66.7%" in ElementTree.parse("q.svg").getroot().itertext()
    with Path("q.eval.csv").open(encoding="utf-8") as stream:
        rows = [(r["id"], r["mode"], r["answer"], r["correct"]) for r in csv.DictReader(stream)]
    assert rows[2:4] == [
        ("r2", "plain", "'=1+1", "false"),
        ("r2", "quick", "The answer is Oslo.", "true"),
    ]

    for row, score in zip(
        site.sql("TABLE analytics.evals ORDER BY mode"), (plain, quick), strict=True
    ):
        interval = [row.accuracy, row.accuracy_low, row.accuracy_high]
        assert interval == pytest.approx(list(score["accuracy"].values()), abs=1e-6)
        assert row.brier == pytest.approx(score["calibration"]["brier"])
        assert row.p95_latency_ms == pytest.approx(score["latency"]["p95_ms"], abs=1)
        assert (float(row.cost_usd), row.failed) == (score["cost_usd"], len(score["failures"]))

    paid = len(site.model.requests)
    write(7001, "Kristiania|Oslo", "Wombat")
    done = evaluate(*QUICK)
    assert "100.0% (44% to 100%)" in done.stdout
    assert "failures counted as wrong: 1 reply_malformed" in done.stdout
    assert len(site.model.requests) == paid
    assert len(site.sql("SELECT FROM analytics.feedback")) == 5 + 1
    assert site.sql(
        "SELECT mode, expected, correct, plain_correct FROM analytics.eval_results "
        "WHERE row_id = 'r3' ORDER BY mode"
    ) == [("plain", None, False, False), ("quick", '["Wombat"]', True, False)]


def test_a_mode_that_remembers_by_default_leaves_no_expected_answer_in_memory(site, evaluate):
    write("Numbat")
    evaluate("--mode", "reflexion")
    assert (
        site.sql("SELECT status, correct FROM analytics.eval_results") == [("completed", False)] * 2
    )
    assert site.sql("SELECT FROM ponder.memories") == []


def test_one_ceiling_holds_over_concurrent_jobs_and_over_runs(site, evaluate):
    write(*"12345678")
    compared = []
    for budget in ("0.004", "0.004", "0.0058"):
        done = evaluate(*QUICK, "--budget-usd", budget, "--concurrency", 4, "--json")
        [(spent,)] = site.sql(SPENT)
        assert (done.returncode, done.report["out_of_budget"]) == (1, True), done.stderr
        assert done.report["spent_usd"] == float(spent) <= float(budget)
        assert "Raise --budget-usd" in done.stderr
        plain, quick = done.report["variants"]
        assert quick["not_run"] == 8 - done.report["compared"]
        assert plain["cost_usd"] == pytest.approx(0.00014 * done.report["compared"])
        assert plain["failures"] == quick["failures"] == {}
        compared.append(done.report["compared"])
    assert 0 < compared[0] == compared[1] < compared[2] < 8

    assert evaluate(*QUICK, "--json").report["compared"] == 8
    assert len(site.model.requests) == 8 * (1 + 3)


def test_jobs_for_questions_that_were_deleted_still_count_against_the_ceiling(site, evaluate):
    write(1)
    assert evaluate("--mode", "plain").returncode == 0
    Path("q.csv").write_text("query,expected\nAnother,1\n")
    done = evaluate("--mode", "plain", "--budget-usd", "0.0001")
    assert "$0.000140 of $0.000100" in done.stderr
    assert "compared on 0 of 1 question" in done.stdout
    assert site.sql(SPENT) == [(Decimal("0.00014"),)]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda how: how.name)
def test_a_stopped_eval_carries_on_without_paying_twice(site, evaluate, how):
    site.model.script("planner", held := Hold())
    write(1, 2)
    with in_background("eval", "q.csv", *QUICK, "--concurrency", 1, "--budget-usd", 9) as process:
        held.wait()
        process.send_signal(how)
        assert process.wait() == (130 if how == signal.SIGINT else -how)
    # The job that a kill leaves running has a cap above the new ceiling, until it is reined in.
    above = "SELECT FROM analytics.chains WHERE status = 'running' AND budget_usd > 1"
    Thread(target=lambda: eventually(lambda: not site.sql(above)) and held.release()).start()
    assert evaluate(*QUICK, "--budget-usd", 1, "--json").report["compared"] == 2
    assert [len(site.asked(kind)) for kind in ("plain", "thought", "answer")] == [2, 2, 2]


def test_over_http_each_tenant_has_its_own_eval_and_an_outage_is_tried_again(
    site, evaluate, monkeypatch
):
    write("A scripted answer")
    site.model.script("plain", Failure(401))
    with monkeypatch.context() as remote:
        remote.setenv("PONDER_URL", site.api_url)
        remote.setenv("PONDER_API_KEY", site.key("acme", "submitter"))
        first = evaluate(*QUICK, "--budget-usd", 1, "--json")
        assert (first.returncode, first.report["variants"][0]["failures"]) == (1, {"bad_key": 1})
        again = evaluate(*QUICK, "--budget-usd", 1, "--json").report
        assert [(v["model"], v["correct"]) for v in again["variants"]] == [("scripted", 1)] * 2
        assert "Unknown mode 'quik'" in evaluate("--mode", "quik").stderr
    assert evaluate("--mode", "plain", "--json").report["spent_usd"] == 0.00014
    assert site.sql("SELECT tenant, mode, correct FROM analytics.evals ORDER BY 1, 2") == [
        ("acme", "plain", 1),
        ("acme", "quick", 1),
        ("default", "plain", 1),
    ]


def test_a_bad_flag_is_refused_before_any_job_is_submitted(site, evaluate):
    write(1)
    for flags, cause in [
        (["--mode", "quik"], "Unknown mode 'quik'"),
        (["--model", "scripted", "--model", "scriptd"], "scriptd"),
        ([*QUICK, "--option", "quick.pases=2"], "pases"),
        (["--budget-usd", "-1"], "budget_usd"),
        (["--svg", "chart.png"], "--svg must end in .svg"),
        (["--output", "q.csv"], "is the input"),
        (["--name", " "], "--name"),
    ]:
        assert cause in refusal(evaluate(*flags))
    assert site.sql("SELECT FROM analytics.chains") == []
