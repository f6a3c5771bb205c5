import json
import sys
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel

from harness import ROOT, eventually, ponder, refusal
from ponder import PonderError, ToolContext, tool
from ponder.testing import ToolCalls
from shop import Gate

FIND = ToolCalls(("find", {"order": "7"}))


class Parcel(BaseModel):
    kilos: float
    due: date


@tool(safety="read")
def quote(parcel: Parcel, context: ToolContext, express: bool = False) -> dict:
    """Price a parcel."""
    return {"usd": Decimal(parcel.due.day), "tenant": context.tenant, "express": express}


@tool(name="track.async", safety="read")
async def track(code: str):
    if code == "exit":
        sys.exit(3)
    raise LookupError(f"No parcel {code}.")


def observed(site, job):
    """What the model was told of its actions, on its last turn."""
    messages = [r for r in site.asked("react") if r.request_id == str(job.id)][-1].body["messages"]
    return [message["content"] for message in messages if message["role"] == "tool"]


def react(site, *replies, tools=("find",), **fields):
    site.model.script("react", *replies)
    return site.run(mode="react", tools=list(tools), **fields)


def tool_calls(site, job):
    return [call for call in site.calls(job.id) if call.kind == "tool"]


def test_a_run_is_a_row_two_steps_and_a_cost(site, shop, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "Bearer sesame")
    more = 'cost_usd = 0.25\nheaders_env = { Authorization = "SHOP_KEY" }'
    site.configure(shop.table("find", more))
    shop.script("find", {"status": "shipped", "echo": "Bearer sesame"})
    job = react(site, FIND)

    [run], [call] = shop.runs, tool_calls(site, job)
    assert (run.arguments, run.headers["Authorization"]) == ({"order": "7"}, "Bearer sesame")
    assert (call.tool, call.status, call.cost_usd) == ("find", "settled", Decimal("0.25"))
    asked, told = (s for s in site.steps(job.id) if s.correlation_id == call.correlation_id)
    assert (asked.type, asked.data["arguments"]) == ("tool_call", {"order": "7"})
    assert (told.type, told.data["value"]["status"]) == ("tool_result", "shipped")
    assert (job.metrics.tool_calls, job.metrics.llm_calls) == (1, 2)
    assert "sesame" not in site.client().evidence(job.id).model_dump_json()


def test_a_python_tool_gets_typed_arguments_and_its_context(site):
    parcel = {"kilos": 1, "due": "2026-01-09"}
    calls = [("quote", {"parcel": parcel}), *(("track_async", {"code": c}) for c in ("9", "exit"))]
    job = react(site, ToolCalls(*calls), tools=["quote", "track.async"])
    assert observed(site, job) == [
        '{"usd": "9", "tenant": "default", "express": false}',
        "Error: LookupError: No parcel 9.",
        "Error: SystemExit: 3",
    ]
    offered = site.asked("react")[0].body["tools"][0]["function"]
    assert offered["description"] == "Price a parcel."
    assert list(offered["parameters"]["properties"]) == ["parcel", "express"]


def test_whatever_goes_wrong_goes_back_to_the_model(site, shop):
    site.configure(shop.table("find") + shop.table("refund"))
    shop.script("find", 404, 302, 501)
    wrong = [("refund", {"order": "7"}), ("find", {"id": 1}), ("find", '{"order": "7')]
    job = react(site, ToolCalls(*wrong), FIND, FIND, FIND)
    causes = [
        "no tool 'refund'",
        '"order" is a required',
        "whole JSON",
        "404",
        "not followed",
        "501",
    ]
    for cause, said in zip(causes, observed(site, job), strict=True):
        assert said.startswith("Error: ")
        assert cause in said
    assert (job.status, [run.tool for run in shop.runs]) == ("completed", ["find"] * 3)


def test_a_safe_tool_is_retried_under_one_key_up_to_its_limit(site, shop):
    site.configure(shop.table("find", 'safety = "idempotent"\ntimeout_seconds = 0.5'))
    shop.script("find", 503, Gate(), ...)
    job = react(site, FIND, ToolCalls(("find", {"order": "8"})))
    statuses = [call.status for call in tool_calls(site, job)]
    assert statuses == ["unknown", "aborted", "unknown", "settled"]
    keys = [run.headers["Idempotency-Key"] for run in shop.runs]
    assert keys[0] == keys[1] == keys[2] != keys[3]
    assert "connection to the tool broke" in observed(site, job)[0]


def test_a_huge_result_is_stored_to_a_limit_and_shortened_for_the_prompt(site, shop):
    site.configure(shop.table("find"))
    shop.script("find", "start " + "x" * 3_000_000)
    job = react(site, FIND)
    [said] = observed(site, job)
    assert len(said) <= 12_000
    assert said.startswith("start x")
    assert "shortened from 1,000,0" in said
    [stored] = [json.loads(c.reply) for c in site.client().evidence(job.id).calls if c.tool]
    assert stored[1_000_000:] == "\n[… cut at 1,000,000 characters …]"


def test_a_get_tool_keeps_the_operators_own_parameters(site, shop):
    site.configure(shop.table("find", 'method = "GET"').replace('/find"', '/find?shop=1"'))
    react(site, ToolCalls(("find", {"order": "7&x=/../", "shop": "2"})))
    assert shop.ran("find") == ["order=7%26x%3D%2F..%2F&shop=1"]


def test_a_get_tool_repeats_the_name_of_a_list(site, shop):
    site.configure(shop.table("find", 'method = "GET"'))
    more = {"ids": ["a", "b"], "none": [], "all": True, "owner": None, "at": [{"x": 1}]}
    react(site, ToolCalls(("find", {"order": "7", **more})))
    assert shop.ran("find") == ["order=7&ids=a&ids=b&all=true&owner=&at=%7B%22x%22%3A+1%7D"]


def test_a_rate_limit_holds_across_jobs(site, shop):
    site.configure(shop.table("find", "requests_per_minute = 2"))
    assert [react(site, FIND).status for _ in range(2)] == ["completed"] * 2
    site.model.script("react", FIND)
    job_id = site.submit(mode="react", tools=["find"])
    eventually(lambda: site.sql("SELECT FROM ponder.stages WHERE not_before > now() + '9 s'"))
    assert len(shop.runs) == 2
    site.sql("UPDATE ponder.calls SET started_at = started_at - interval '1 minute'")
    site.sql("UPDATE ponder.stages SET not_before = now(), due_at = now()")
    assert (site.finish(job_id).status, len(shop.runs)) == ("completed", 3)


@pytest.mark.parametrize(("on_budget", "status"), [("fail", "failed"), ("adapt", "completed")])
def test_a_tool_that_would_pass_the_budget_is_not_run(site, shop, on_budget, status):
    site.configure(shop.table("find", "cost_usd = 1"))
    job = react(site, FIND, budget_usd=0.5, on_budget=on_budget)
    assert (job.status, shop.runs) == (status, [])
    assert (job.error or job.result.dropped[0]).code == "budget_exceeded"


def test_a_tool_may_be_kept_to_some_tenants_and_roles(site, shop):
    site.configure(
        shop.table("find", 'tenants = ["acme"]') + shop.table("refund", 'roles = ["admin"]')
    )

    def listed(*who):
        return {each.name for each in site.client(*who).tools().data} & {"find", "refund"}

    assert listed("acme", "admin") == {"find", "refund"}
    assert listed("acme", "submitter") == {"find"}
    assert listed("other", "admin") == {"refund"}
    assert listed("acme", "viewer") == set()
    submitter = site.client("other", "submitter")
    for name, code in [("find", "tool_forbidden"), ("refund", "tool_forbidden"), ("x", "unknown")]:
        with pytest.raises(PonderError) as refused:
            submitter.submit("q", tools=[name])
        assert refused.value.code.startswith(code)
    with pytest.raises(PonderError, match="may not use 'refund'"):
        submitter.fork(site.submit(tenant="other", tools=["refund"]))


def test_rights_are_checked_again_when_the_tool_is_to_run(site, shop):
    site.configure(shop.table("find", 'roles = ["admin"]'))
    site.model.script("react", "Action: find\nAction Input: 7")
    job_id = site.submit(mode="react", tools=["find"])
    site.sql("UPDATE ponder.jobs SET role = 'submitter'")
    site.start_worker()
    job = site.finish(job_id)
    assert ([call.error_code for call in tool_calls(site, job)], shop.runs) == (
        ["tool_forbidden"],
        [],
    )


def test_a_hidden_tools_arguments_and_results_reach_only_admins(site, shop):
    site.configure(shop.table("find", "approval = true") + '[visibility.tools]\nfind = "hidden"')
    shop.script("find", "secret result")
    job = react(site, ToolCalls(("find", {"order": "secret order"})))
    viewer, admin = site.http(role="viewer"), site.client()
    assert "secret" not in viewer.get(f"/v1/jobs/{job.id}").raise_for_status().text
    admin.approve(job.id, job.waits[0].id, arguments={"order": "secret edit"})
    site.finish(job.id)
    for route in ("", "/steps", "/events", "/evidence"):
        assert "secret" not in viewer.get(f"/v1/jobs/{job.id}{route}").raise_for_status().text
    assert "secret result" in admin.get(job.id).model_dump_json()


def test_mcp_sql_and_the_sandbox_work_beside_a_server_that_is_down(site, monkeypatch):
    monkeypatch.setenv("SHOP_DATABASE", site.url)
    command = json.dumps([sys.executable, str(ROOT / "tests/mcp_server.py")])
    site.configure(
        f"[tools.sums]\nmcp_command = {command}\n"
        f"[tools.gone]\nmcp_command = {json.dumps([sys.executable, '-c', ''])}\n"
        '[tools.db]\ndatabase_url_env = "SHOP_DATABASE"\n[tools.python]\nsandbox = true\n'
    )
    calls = [
        ("sums_add", {"a": 2, "b": 3}),
        ("db", {"query": "SELECT 6 AS n"}),
        ("python", {"code": "6 * 7"}),
    ]
    job = react(site, ToolCalls(*calls), tools=["sums", "gone", "db", "python"])
    total, rows, program = map(json.loads, observed(site, job))
    assert (total, rows["rows"], program["value"]) == (5, [{"n": 6}], 42)
    [down] = [step for step in site.steps(job.id) if step.type == "notice"]
    assert (down.data["code"], "gone" in down.content) == ("tool_unreachable", True)
    listing = site.client().tools()
    assert "sums.add" in [each.name for each in listing.data]
    assert [fault.code for fault in listing.unavailable] == ["tool_unreachable"]


def test_tools_load_from_modules_and_entry_points(site, monkeypatch):
    for name in ("beside", "installed"):
        code = f"from ponder import tool\n@tool\ndef {name}(n: int):\n    return n\n"
        (site.folder / f"{name}.py").write_text(code)
    (info := site.folder / "packages/installed-1.dist-info").mkdir(parents=True)
    (site.folder / "installed.py").rename(info.parent / "installed.py")
    (info / "METADATA").write_text("Name: installed\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[ponder.plugins]\nmine = installed\n")
    monkeypatch.setenv("PYTHONPATH", str(info.parent))
    config = site.folder / "ponder.toml"
    config.write_text('modules = ["beside"]\n[tools.beside]\nsafety = "read"')
    listed = json.loads(ponder("tools", "--json").stdout)
    assert {t["name"]: t["safety"] for t in listed} == {"installed": "effect", "beside": "read"}
    config.write_text('modules = ["absent"]')
    assert "'absent' did not load" in refusal(ponder("tools"))
