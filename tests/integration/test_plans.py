import pytest

from harness import eventually
from shop import Gate

TOOLS = ["find", "stock", "refund"]


def step(id, tool, order="7", *after):
    parameters = [{"name": "order", "value": order}] if tool else []
    return {
        "id": id,
        "description": f"Step {id}",
        "tool": tool,
        "parameters": parameters,
        "dependencies": list(after),
    }


def plan(*steps, **more):
    return {"goal": "Refund", "steps": list(steps), **more}


def statuses(job):
    return {each["id"]: each["status"] for each in job.result.plan["steps"]}


@pytest.fixture(autouse=True)
def _tools(site, shop):
    site.configure("".join(map(shop.table, TOOLS)))


@pytest.mark.parametrize("mode", ["quick", "deliberate"])
def test_a_plan_runs_in_dependency_order_and_the_answer_cites_it(site, model, shop, mode):
    shop.script("find", {"items": [{"id": 41}]})
    shop.script("stock", slow := Gate("plenty"))
    steps = [step("1", "find"), step("2", "stock"), step("3", "refund", "$1.items[0].id$")]
    last = step("4", "", "", "2", "3")
    model.script("planner", plan(*steps, last, result={"receipt": "$3.done$"}))
    site.start_worker()
    job_id = site.submit(mode=mode, tools=TOOLS)

    slow.wait()
    live = "SELECT status FROM analytics.plan_steps ORDER BY position"
    expected = ["completed", "in_progress", "completed", "pending"]
    eventually(lambda: [row.status for row in site.sql(live)] == expected)
    slow.opened.set()
    job = site.finish(job_id)
    assert shop.ran("refund") == [{"order": "41"}]
    assert set(statuses(job).values()) == {"completed"}
    assert job.result.outputs == {"receipt": "refund"}
    seen = [entry.step_number for entry in job.result.path if entry.type == "observation"]
    assert (len(seen), job.result.citations) == (3, sorted(seen))
    assert "plenty" in site.asked("answer")[0].prompt
    for kind in ("thought", "planner"):
        assert '"required": ["order"]' in site.asked(kind)[0].prompt


def test_a_failure_skips_its_dependants_and_the_new_plan_keeps_what_was_done(site, model, shop):
    shop.script("find", {"id": "41"})
    shop.script("stock", 404)
    first = plan(step("1", "find"), step("2", "stock"), step("3", "refund", "7", "2"))
    model.script("planner", first, plan(step("4", "find"), step("5", "refund", "$1.id$")))
    job = site.run(mode="quick", tools=TOOLS)
    assert statuses(job) == dict.fromkeys("145", "completed")
    assert (len(shop.ran("find")), shop.ran("refund")) == (1, [{"order": "41"}])
    asked = site.asked("planner")[1].prompt
    assert all(said in asked for said in ("1 (completed)", "2 (failed)", "3 (skipped)", "HTTP 404"))


def test_a_new_plan_reads_again_after_an_effect(site, model, shop):
    site.configure(
        shop.table("find", 'safety = "read"') + shop.table("stock") + shop.table("refund")
    )
    shop.script("find", "before", "after")
    shop.script("stock", 404)
    again = plan(step("3", "refund"), step("4", "find", "7", "3"), result={"now": "$4$"})
    model.script("planner", plan(step("1", "find"), step("2", "stock")), again)
    assert site.run(mode="quick", tools=TOOLS).result.outputs == {"now": "after"}


def test_planning_again_is_bounded_and_the_answer_is_told_of_the_failure(site, model, shop):
    model.script("planner", *[plan(step("1", "find"), step("2", "refund", "$1.absent$"))] * 3)
    job = site.run(mode="quick", tools=TOOLS, options={"max_replans": 2})
    assert statuses(job) == {"1": "completed", "2": "failed"}
    assert (len(site.asked("planner")), [run.tool for run in shop.runs]) == (3, ["find"])
    assert "finds no absent" in site.asked("answer")[0].prompt
    assert job.result.confidence < 0.8


@pytest.mark.parametrize(("proceed", "refunds"), [(True, [{"order": "41"}]), (False, [])])
def test_a_step_with_no_tool_is_the_models_and_can_stop_those_after_it(
    site, model, shop, proceed, refunds
):
    model.script(
        "planner", plan(step("1", "find"), step("2", "", "", "1"), step("3", "refund", "$2$"))
    )
    model.script("plan_step", {"result": "41", "proceed": proceed})
    site.run(mode="quick", tools=TOOLS, options={"max_replans": 0})
    assert '{"done": "find"}' in site.asked("plan_step")[0].prompt
    assert shop.ran("refund") == refunds


@pytest.mark.parametrize(
    ("defective", "said"),
    [
        (plan(step("1", "refund"), step("2", "fnid")), "Did you mean 'find'?"),
        (plan(step("1", "refund"), step("1", "find")), "Several steps have the ID 1"),
        (plan(step("1", "refund"), step("2", "find", "$9.id$")), "depends on 9"),
        (plan(step("1", "refund", "$2$"), step("2", "find", "$1$")), "cycle"),
        (plan(step("1", "refund"), result={"x": "$2$"}), "result refers to 2"),
        (plan(step("1", "refund") | {"parameters": []}), "without order"),
        (plan(step("1", "refund") | {"parameters": {"order": []}}), "bad arguments"),
        (plan(step("1", "find"), step("2", "refund", "$1.id")), "not a reference"),
    ],
)
def test_a_plan_that_stays_unsound_fails_before_any_tool_runs(site, model, shop, defective, said):
    model.script("planner", *[defective] * 4)
    job = site.run(mode="quick", tools=TOOLS)
    assert (job.error.code, shop.runs) == ("reply_unsound", [])
    assert said in job.error.message
    assert said in site.asked("planner")[1].prompt


def test_a_plan_can_be_returned_without_running_it(site, model, shop):
    model.script("planner", plan(step("1", "refund")))
    job = site.run(mode="quick", tools=TOOLS, options={"execute": False})
    assert (statuses(job), shop.runs) == ({"1": "pending"}, [])
    assert job.result.plan["steps"][0]["tool"] == "refund"


def test_an_approval_holds_up_only_the_steps_that_need_it(site, model, shop):
    site.configure(
        shop.table("find") + shop.table("stock") + shop.table("refund", "approval = true")
    )
    model.script(
        "planner", plan(step("1", "refund"), step("2", "find"), step("3", "stock", "7", "2"))
    )
    job = site.run(mode="quick", tools=TOOLS)
    assert (job.waiting_for, [run.tool for run in shop.runs]) == ("approval", ["find", "stock"])
    site.client().approve(job.id, job.waits[0].id)
    assert set(statuses(site.finish(job.id)).values()) == {"completed"}
    marks = [s.data for s in site.steps(job.id) if s.type == "plan_status" and s.data["id"] == "1"]
    assert [mark["status"] for mark in marks] == ["in_progress", "completed"]
