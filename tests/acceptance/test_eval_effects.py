"""An eval runs no tool with side effects unless it is told to, and can give canned results."""

import json
import sys
from pathlib import Path

import pytest

from exams import write
from harness import ROOT, ponder, refusal
from ponder.errors import PonderError

REFUNDS = """
import ponder

@ponder.stage("paying")
def paying(engine, order: str) -> str:
    paid = engine.call_tool("refund", {"order": order})
    return paid.value or paid.error_code

@ponder.strategy("refund", version=1, tools=["refund"])
async def first(task):
    return ponder.Result(answer=await paying(task.query), confidence=None)

@ponder.strategy("refund", version=2)
async def second(task):
    job = await ponder.child(task.query, mode="@".join(["refund", "1"]))
    answer = job.error.code if job.error else job.result.answer + " twice"
    return ponder.Result(answer=answer, confidence=None)
"""


def test_two_versions_are_compared_and_no_side_effect_runs_unless_allowed(site, shop):
    Path("refunds.py").write_text(REFUNDS)
    tables = site.model.config() + shop.table("refund", "approval = true")
    site.config_file.write_text(f'modules = ["refunds"]\n{tables}')
    site.spawn_workers(1)
    write("done", "done")
    Path("c.jsonl").write_text('{"tool": "refund", "arguments": {"order": "Q1"}, "result": "done"}')

    def answers(*flags):
        done = ponder("eval", "q.csv", *flags, "--json")
        assert done.returncode == 0, done.stderr
        rows = json.loads(done.stdout)["results"]
        return [(row["mode"], row["answer"]) for row in rows if row["mode"] != "plain"]

    assert "side effects: refund" in refusal(ponder("eval", "q.csv", "--mode", "refund@1"))
    assert "versions are 1, 2" in refusal(ponder("eval", "q.csv", "--mode", "refund@3"))
    assert site.sql("SELECT FROM analytics.chains") == []
    assert answers("--mode", "refund", "--limit", 1) == [("refund", "side_effects_refused")]
    assert answers("--mode", "refund@1,refund@2", "--canned", "c.jsonl") == [
        ("refund@1", "done"),
        ("refund@2", "done twice"),
        ("refund@1", "no_canned_result"),
        ("refund@2", "no_canned_result twice"),
    ]
    assert (shop.runs, site.sql("SELECT FROM analytics.waits WHERE tool <> ''")) == ([], [])
    [(job_id,)] = site.sql(
        "SELECT request_id FROM analytics.eval_results "
        "WHERE canned_tools = '{refund}' AND strategy_version = 1 AND correct"
    )
    assert site.audit(job_id).canned_tools == ["refund"]
    assert "canned_result" in site.notices(job_id)


def test_canned_results_are_an_admins_to_send_and_a_fork_keeps_them(site, shop, request):
    site.configure(shop.table("refund"))
    evaluate = request.getfixturevalue("evaluate")
    write("done")
    acting = {"thought": "Pay.", "action": "refund", "action_input": {"order": "A7"}}
    site.model.script("react", *[acting, {"thought": "So.", "final_answer": "done"}] * 3)
    canned = {"canned": [{"tool": "refund", "result": "Canned."}]}
    fields = {"mode": "react", "tools": ["refund"], "rehearsal": canned}
    admin, submitter = site.client("acme", "admin"), site.client("acme", "submitter")
    job = admin.run("Q1", **fields)
    fork = admin.wait(admin.fork(job.id).id)
    assert (fork.status, fork.canned_tools, shop.runs) == ("completed", ["refund"], [])
    assert "Canned." in site.asked("react")[-1].prompt
    for send in (lambda: submitter.submit("Q1", **fields), lambda: submitter.fork(job.id)):
        with pytest.raises(PonderError, match="admin's key"):
            send()
    Path("c.jsonl").write_text('{"tool": "Refund", "result": 1}')
    mistyped = ("--tool", "refund", "--allow-side-effects", "--canned", "c.jsonl")
    assert "Did you mean 'refund'" in refusal(evaluate("--mode", "react", *mistyped))
    old = (
        "INSERT INTO ponder.workers (name, queues, concurrency, expires_at) VALUES (%s, %s, 1, %s)"
    )
    site.sql(old, "old", ["other"], "infinity")
    with pytest.raises(PonderError, match="too old"):
        admin.submit("Q1", **fields)
    site.sql("DELETE FROM ponder.workers WHERE name = 'old'")
    assert site.sql("SELECT DISTINCT needs ? 'rehearsals' FROM ponder.jobs") == [(True,)]
    allowed = evaluate("--mode", "react", "--tool", "refund", "--allow-side-effects")
    assert (allowed.returncode, shop.ran("refund")) == (0, [{"order": "A7"}])


@pytest.mark.soak
def test_an_mcp_servers_tools_are_refused_or_canned_alike_directly_and_over_http(
    site, request, monkeypatch
):
    command = json.dumps([sys.executable, "-P", str(ROOT / "tests" / "mcp_server.py")])
    site.configure(f"[tools.shelf]\nmcp_command = {command}\ntrust_hints = true\n")
    evaluate = request.getfixturevalue("evaluate")
    write("done")
    flags = ("--mode", "react", "--tool", "shelf")
    refused = refusal(evaluate(*flags))
    assert "shelf.append" in refused
    assert "shelf.add" not in refused

    acting = {"thought": "So.", "action": "append", "action_input": {"path": "log", "line": "x"}}
    site.model.script("react", acting, {"thought": "So.", "final_answer": "done"})
    Path("c.csv").write_text("tool,result\nshelf,Canned.\n")
    assert evaluate(*flags, "--canned", "c.csv", "--fail-under", 100).returncode == 0
    assert "Canned." in site.asked("react")[-1].prompt
    assert not Path("log").exists()

    paid, keys = len(site.model.requests), [site.key("default", r) for r in ("admin", "submitter")]
    monkeypatch.setenv("PONDER_URL", site.api_url)
    monkeypatch.setenv("PONDER_API_KEY", keys[0])
    assert evaluate(*flags, "--canned", "c.csv").returncode == 0
    monkeypatch.setenv("PONDER_API_KEY", keys[1])
    assert "admin's key" in refusal(evaluate(*flags, "--canned", "c.csv"))
    assert len(site.model.requests) == paid
