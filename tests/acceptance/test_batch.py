"""`ponder batch`, run as a process against the user's own servers."""

import csv
import json
import re
import signal
from pathlib import Path

import pytest

from harness import ROOT, eventually, in_background, ponder, ponder_json, refusal
from ponder.testing import Failure, Hold

QUICK = ("--mode", "quick")


def results(name="q.results.csv"):
    with Path(name).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def statuses(site):
    return sorted(job.status for job in site.sql("SELECT status FROM analytics.chains"))


def echo(request):
    return {"answer": re.search(r"Q\d", request.prompt)[0].replace("Q", "A")}


def test_results_keep_the_order_of_the_rows_and_an_edited_file_pays_only_for_new_ones(site, model):
    site.start_worker()
    held = Hold(echo)
    model.script("answer", *[lambda request: held if "Q1" in request.prompt else echo] * 4)
    Path("q.csv").write_text("id,query,note\na,Q1 café,x\nb,Q2,y\nc,Q2,z\n", "utf-8")
    with in_background("batch", "q.csv", *QUICK) as batch:
        eventually(lambda: statuses(site) == ["completed", "completed", "running"])
        held.release()
        printed, said = batch.communicate()
    assert (batch.returncode, printed) == (0, ""), said
    assert "3 of 3 completed · cost $0.001260" in said
    first = results()
    assert [(row["note"], row["answer"]) for row in first] == [
        ("x", "A1"),
        ("y", "A2"),
        ("z", "A2"),
    ]

    Path("q.csv").write_text("Mine\nID;Question\n1;Q3\n2;Q2\n3;Q1 café\n4;Q2\n", "utf-16")
    again = ponder_json("batch", "q.csv", *QUICK, "--output", "out.jsonl")
    assert [row["answer"] for row in again["results"]] == ["A3", "A2", "A1", "A2"]
    assert (again["cost_usd"], again["earlier_cost_usd"]) == (0.00168, 0.00126)
    assert list(map(json.loads, Path("out.jsonl").read_text().splitlines())) == again["results"]
    assert len(model.requests) == 4 * 3


def test_a_failed_row_shows_its_cause_and_is_resumed_once_by_each_run(site, model):
    site.start_worker()
    model.script("answer", *[lambda r: Failure(401) if "Q2" in r.prompt else None] * 3)
    Path("q.txt").write_text("Q1\nQ2\n")
    for runs in (1, 2):
        done = ponder("batch", "q.txt", *QUICK)
        assert (done.returncode, len(site.asked("answer"))) == (1, 1 + runs)
        assert "Line 2: bad_key" in done.stderr
    assert [(row["status"], row["error_code"]) for row in results()] == [
        ("completed", ""),
        ("failed", "bad_key"),
    ]
    assert ponder_json("batch", "q.txt", *QUICK)["statuses"] == {"completed": 2}
    assert len(site.asked("thought")) == 2


def test_ctrl_c_stops_the_spending_and_writes_what_there_is(site, model):
    site.start_worker()
    model.script("planner", None, first := Hold(), second := Hold())
    Path("q.txt").write_text("Q1\nQ2\nQ3\nQ4\n")
    with in_background("batch", "q.txt", *QUICK, "--concurrency", 2) as batch:
        first.wait()
        second.wait()
        batch.send_signal(signal.SIGINT)
        _, said = batch.communicate()
    assert batch.returncode == 130, said
    assert statuses(site) == ["completed", "waiting", "waiting"]
    assert [row["status"] for row in results()][2:] == ["waiting", "not_started"]

    assert ponder_json("batch", "q.txt", *QUICK)["statuses"] == {"completed": 4}
    assert len(site.asked("thought")) == 4


def test_a_killed_batch_with_no_worker_is_carried_on_by_the_next_run(site, model):
    model.script("planner", held := Hold())
    Path("q.txt").write_text("Q1\nQ2\n")
    with in_background("batch", "q.txt", *QUICK, "--concurrency", 1):
        held.wait()
    for row in ponder_json("batch", "q.txt", *QUICK)["results"]:
        assert site.audit(row["request_id"]).status == "completed"
    assert len(site.asked("thought")) == 2


def test_a_higher_budget_finishes_the_rows_that_ran_out_and_repeats_none(site):
    site.start_worker()
    Path("q.txt").write_text("Q1\n" + "A long one. " * 2000)
    assert ponder("batch", "q.txt", *QUICK, "--budget-usd", 0.02).returncode == 1
    assert ponder_json("batch", "q.txt", *QUICK, "--budget-usd", 1)["statuses"] == {"completed": 2}
    assert len(site.asked("answer")) == len(site.sql("SELECT FROM ponder.jobs")) == 2


def test_over_http_a_row_that_the_api_refuses_fails_alone(site, monkeypatch):
    site.start_worker()
    monkeypatch.setenv("PONDER_URL", site.api_url)
    monkeypatch.setenv("PONDER_API_KEY", site.key("acme", "submitter"))
    Path("q.csv").write_text("query,model\nQ1,\nQ2,scriptd\n")
    for _ in range(2):
        assert ponder("batch", "q.csv", *QUICK, "--budget-usd", 1).returncode == 1
        assert [row["error_code"] for row in results()] == ["", "unknown_model"]
    assert len(site.asked("thought")) == 1

    monkeypatch.setenv("PONDER_API_KEY", "revoked")
    assert "key" in refusal(ponder("batch", "q.csv", *QUICK))
    assert results()[0]["status"] == "completed"


def test_a_rows_unknown_route_or_tool_fails_that_row_but_a_flags_stops_the_batch(site, monkeypatch):
    site.start_worker()
    monkeypatch.setenv("PONDER_URL", site.api_url)
    monkeypatch.setenv("PONDER_API_KEY", site.key())
    bodies = [
        {"model": "ponder/route/typo"},
        {"model": "ponder/react", "ponder": {"tools": ["typo"]}},
        {"model": "ponder/plain"},
    ]
    lines = [
        {"custom_id": str(place), "url": "/v1/responses", "body": body | {"input": "Why?"}}
        for place, body in enumerate(bodies)
    ]
    Path("q.jsonl").write_text("\n".join(map(json.dumps, lines)))
    rows = json.loads(ponder("batch", "q.jsonl", "--json").stdout)["results"]
    assert [(row["status"], row["error_code"]) for row in rows] == [
        ("failed", "route_not_found"),
        ("failed", "unknown_tool"),
        ("completed", None),
    ]

    Path("q.csv").write_text("query\nQ1\nQ2\n")
    routed = ("--mode", "cascade", "--option", "route=typo")
    assert "no route 'typo'" in refusal(ponder("batch", "q.csv", *routed))
    assert "no tool 'typo'" in refusal(ponder("batch", "q.csv", "--tool", "typo"))
    assert not Path("q.results.csv").exists()


@pytest.mark.parametrize(
    ("row", "flags", "cause"),
    [
        ("Q2,quik", [], "q.csv, line 3: Unknown mode 'quik'"),
        ("Q2,", ["--budget-usd", "-1"], "Error: budget_usd"),
    ],
)
def test_a_bad_row_or_flag_is_refused_before_any_job_is_submitted(site, row, flags, cause):
    Path("q.csv").write_text(f"query,mode\nQ1,quick\n{row}\n")
    assert cause in refusal(ponder("batch", "q.csv", *flags, "--json"))
    assert statuses(site) == []


def test_the_example_in_the_docs_runs(site):
    site.start_worker()
    page = (ROOT / "docs/how-to/developers/batch.md").read_text("utf-8")
    Path("queries.csv").write_text(re.search(r"```csv\n(.*?)```", page, re.DOTALL)[1])
    done = ponder(*re.search(r"```sh\nponder (.*)\n", page)[1].split())
    assert done.returncode == 0, done.stderr
    page += (ROOT / "docs/reference/files.md").read_text("utf-8")
    assert all(f"`{name}`" in page for name in results("queries.results.csv")[0])


def test_a_file_for_openais_batch_api_gets_the_answers_that_its_routes_would_give(site, model):
    site.start_worker()
    model.script("plain", *[{"answer": "Lima is the capital. END Or is it?"}] * 3)
    model.script("output", {"city": "Lima"})
    ask = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Peru?"}]}
    shaped = {
        "model": "ponder/plain",
        "input": "Peru?",
        "text": {"format": {"type": "json_object"}},
    }
    lines = [
        {"custom_id": "a", "url": "/v1/chat/completions", "body": ask | {"stop": " END"}},
        {"custom_id": "b", "url": "/v1/chat/completions", "body": ask | {"max_tokens": 3}},
        {"custom_id": "c", "url": "/v1/responses", "body": shaped},
    ]
    Path("q.jsonl").write_text("\n".join(json.dumps(line | {"method": "POST"}) for line in lines))
    done = ponder_json("batch", "q.jsonl", "--mode", "plain", "--model", "scripted")
    assert [(row["custom_id"], row["answer"]) for row in done["results"]] == [
        ("a", "Lima is the capital."),
        ("b", "Lima is"),
        ("c", '{"city": "Lima"}'),
    ]
