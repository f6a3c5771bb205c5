from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually
from ponder import PonderError, ReasoningEngine, Result, Task, parallel, stage, strategy
from ponder.runtime.jobs import control
from ponder.testing import Hold, ToolCalls
from shop import Gate

REFUND = ToolCalls(("refund", {"order": "7"}))
DEFINED = {"name": "refund", "parameters": {"properties": {"order": {"type": "string"}}}}


@stage("aside")
def aside(engine: ReasoningEngine) -> str:
    return engine.call_llm("Say something.")


@stage("try_refund")
def try_refund(engine: ReasoningEngine) -> bool:
    return engine.call_tool("refund", {"order": "7"}).success


@strategy("refund_beside")
async def refund_beside(task: Task) -> Result:
    refunded, _ = await parallel([try_refund(), aside()])
    return Result(answer=str(refunded), confidence=None)


def waiting(site, for_what, tools=("refund",), reply=REFUND):
    site.model.script("react", reply)
    job = site.run(mode="react", tools=list(tools))
    assert (job.status, job.waiting_for) == ("waiting", for_what)
    assert not [stage for stage in job.stages if stage.status in ("pending", "running")]
    return job, job.waits[0]


def told(site, job):
    assert site.finish(job.id).status == "completed"
    return site.asked("react")[-1].body["messages"][-1]["content"]


def code_of(act, *arguments, **options):
    with pytest.raises(PonderError) as refused:
        act(*arguments, **options)
    return refused.value.code


def test_two_approvals_at_once_run_the_tool_once_and_the_decider_is_recorded(site, shop):
    site.configure(shop.table("refund", "approval = true"))
    job, wait = waiting(site, "approval")
    assert (wait.tool, wait.arguments, shop.runs) == ("refund", {"order": "7"}, [])
    site.client().resume(job.id)
    assert (site.finish(job.id).waits, shop.runs) == ([wait], [])

    http, path = site.http(), f"/v1/jobs/{job.id}/approvals/{wait.id}"
    with ThreadPoolExecutor(8) as pool:
        body = {"decision": "approve", "by": "support"}
        statuses = pool.map(lambda _: http.post(path, json=body).status_code, range(8))
    assert sorted(statuses) == [200] + [409] * 7
    assert (told(site, job), len(shop.runs)) == ('{"done": "refund"}', 1)
    [row] = site.sql("SELECT decision, person, decided_by FROM analytics.waits")
    assert row == ("approved", "support", "key " + http.headers["Authorization"].split("_")[1])
    assert site.notices(job.id)["approved"].startswith("support (key ")


def test_an_approver_may_edit_the_arguments_within_the_schema(site, shop):
    site.configure(shop.table("refund", 'approval = "admin"'))
    (job, wait), admin = waiting(site, "approval"), site.client()
    assert code_of(site.client(role="submitter").approve, job.id, wait.id) == "forbidden"
    assert code_of(admin.approve, job.id, wait.id, arguments={"order": []}) == "invalid_request"
    assert code_of(admin.tool_result, job.id, wait.id, "done") == "wait_not_found"
    assert code_of(admin.approve, site.submit(), wait.id) == "wait_not_found"
    admin.approve(job.id, wait.id, arguments={"order": "8"})
    assert 'changed this to refund({"order": "8"})' in told(site, job)
    assert shop.ran("refund") == [{"order": "8"}]


def test_the_model_sees_why_it_was_rejected(site, shop):
    site.configure(shop.table("refund", "approval = true"))
    job, wait = waiting(site, "approval")
    site.client().reject(job.id, wait.id, "It was refunded last week.")
    assert (told(site, job), shop.runs) == (
        "Error: A person rejected this: It was refunded last week.",
        [],
    )


def test_an_approval_that_expires_is_a_rejection(site, shop):
    site.configure(shop.table("refund", "approval = true\napproval_expiry_seconds = 3600"))
    job, wait = waiting(site, "approval")
    site.sql("UPDATE ponder.waits SET expires_at = expires_at - interval '1 hour'")
    assert code_of(site.client().approve, job.id, wait.id) == "already_decided"
    eventually(lambda: site.job(job.id).status != "waiting")
    assert (told(site, job), shop.runs) == ("Error: Nobody approved this in time.", [])


def test_an_interrupted_job_stays_as_it_was_left_when_its_approval_expires(site, model, shop):
    site.configure(shop.table("refund", "approval = true\napproval_expiry_seconds = 3600"))
    model.script("aside", held := Hold("An aside."), "An aside.")
    site.start_worker()
    job_id = site.submit(mode="refund_beside", tools=["refund"])
    held.wait()
    eventually(lambda: site.job(job_id).waits)
    control.interrupt(site.runtime, job_id)
    site.sql("UPDATE ponder.waits SET expires_at = now()")
    eventually(lambda: "expired" in site.notices(job_id))
    job = site.job(job_id)
    assert (job.status, job.error.code, len(model.requests)) == ("waiting", "interrupted", 1)
    control.resume(site.runtime, job_id)
    assert (site.finish(job_id).result.answer, shop.runs) == ("False", [])


def test_a_cancelled_job_takes_no_approval(site, shop):
    site.configure(shop.table("refund", "approval = true"))
    (job, wait), client = waiting(site, "approval"), site.client()
    assert client.cancel(job.id).waits == []
    assert code_of(client.approve, job.id, wait.id) == "wrong_status"
    assert (site.audit(job.id).status, shop.runs) == ("cancelled", [])


def test_the_caller_runs_its_own_tools_and_posts_each_result(site):
    calls = ToolCalls(("refund", {"order": "7"}), ("refund", {"order": "8"}))
    job, _ = waiting(site, "tool_result", [DEFINED], calls)
    client = site.client(role="submitter")
    waits = {wait.arguments["order"]: wait.id for wait in job.waits}
    assert code_of(client.tool_result, job.id, waits["7"], retry=True) == "invalid_request"
    client.tool_result(job.id, waits["8"], error="No such order.")
    assert [wait.id for wait in site.finish(job.id).waits] == [waits["7"]]
    client.tool_result(job.id, waits["7"], None)
    assert code_of(client.tool_result, job.id, waits["7"], 1) == "already_decided"
    assert told(site, job) == "Error: No such order."
    assert site.asked("react")[-1].body["messages"][-2]["content"] == "null"


@pytest.mark.parametrize(
    ("reply", "decision", "said", "runs"),
    [
        (Gate, {"value": {"usd": 5}}, '{"usd": 5}', 1),
        (lambda: ..., {"error": "The bank has none."}, "Error: The bank has none.", 1),
        (lambda: 504, {"retry": True}, '{"done": "refund"}', 2),
    ],
)
def test_an_effect_with_a_hidden_outcome_waits_for_the_operator(
    site, shop, reply, decision, said, runs
):
    site.configure(shop.table("refund", "timeout_seconds = 1\ncost_usd = 0.5"))
    shop.script("refund", reply())
    job, wait = waiting(site, "operator")
    assert (job.error.code, job.metrics.reserved_usd) == ("outcome_unknown", 0.5)
    site.client().resume(job.id)
    assert (site.finish(job.id).waits, len(shop.runs)) == ([wait], 1)
    assert code_of(site.client(role="submitter").tool_result, job.id, wait.id, 1) == "forbidden"
    site.client().tool_result(job.id, wait.id, **decision)
    assert (told(site, job), len(shop.runs)) == (said, runs)


def test_an_interrupted_effect_is_left_to_finish_and_its_result_ends_the_wait(site, shop):
    site.configure(shop.table("refund"))
    shop.script("refund", gate := Gate("refunded"))
    site.model.script("react", REFUND)
    site.start_worker()
    job_id = site.submit(mode="react", tools=["refund"])
    gate.wait()
    control.interrupt(site.runtime, job_id)
    control.resume(site.runtime, job_id)
    job = site.finish(job_id)
    assert job.error.code == "outcome_unknown"
    gate.opened.set()
    eventually(lambda: site.job(job_id).status != "waiting")
    assert (told(site, job), len(shop.runs)) == ("refunded", 1)


def test_a_fork_repeats_no_effect_without_approval(site, shop):
    site.configure(shop.table("refund"))
    site.model.script("react", REFUND, None, None, REFUND)
    parent, client = site.run(mode="react", tools=["refund"]), site.client()

    later = site.finish(client.fork(parent.id, stage="react.2").id)
    steps = {step.number: step for step in site.steps(later.id)}
    assert [steps[entry.step_number].content for entry in later.result.path[:2]] == [
        'refund({"order": "7"})',
        '{"done": "refund"}',
    ]
    whole = site.finish(client.fork(parent.id).id)
    assert (whole.waiting_for, len(shop.runs)) == ("approval", 1)
    assert str(parent.id) in site.notices(whole.id)["approval_needed"]


@stage("fickle")
def fickle(engine: ReasoningEngine, varies: str) -> bool:
    first_time = not engine.get_steps()
    if first_time:
        engine.add_thinking("Only the first run says this.")
    engine.call_tool("refund", {"order": "7"})
    changed = varies == "tool" and not first_time
    return engine.call_tool("wipe" if changed else "credit", {"order": "7"}).success


@strategy("fickle")
async def fickle_mode(task: Task) -> Result:
    return Result(answer=str(await fickle(task.query)), confidence=None)


@pytest.mark.parametrize(
    ("varies", "code", "ran"),
    [("steps", None, ["refund", "credit"]), ("tool", "stage_changed", ["refund"])],
)
def test_a_stage_that_runs_differently_neither_repeats_an_effect_nor_borrows_an_approval(
    site, shop, varies, code, ran
):
    tools = {"refund": "", "credit": "approval = true", "wipe": 'approval = "admin"'}
    site.configure("".join(shop.table(*each) for each in tools.items()))
    job = site.run(varies, mode="fickle", tools=list(tools))
    site.client().approve(job.id, job.waits[0].id)
    job = site.finish(job.id)
    assert (job.error and job.error.code, [run.tool for run in shop.runs]) == (code, ran)
