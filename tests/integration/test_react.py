import pytest

from harness import eventually
from ponder.testing import Failure, Hold, ToolCalls
from shop import Gate

FIND = ToolCalls(("find", {"order": "7"}), content="Look it up.")
WRITTEN = 'Thought: Look it up.\nAction: find\nAction Input: {"order": "7"}'


def test_native_calls_run_side_by_side_and_come_back_as_tool_messages(site, model, shop):
    site.configure(shop.table("find") + shop.table("stock"))
    shop.script("find", first := Gate("shipped"))
    shop.script("stock", second := Gate("none left"))
    both = ToolCalls(("find", {"order": "7"}), ("stock", {"order": "7"}), content="Look.")
    model.script("react", both, "It has shipped.\nConfidence: 0.9")
    site.start_worker()
    job_id = site.submit(mode="react", tools=["find", "stock"])
    for gate in (first, second):
        gate.wait()
    for gate in (second, first):
        gate.opened.set()
    job = site.finish(job_id)

    assert (job.result.answer, job.result.confidence) == ("It has shipped.", 0.9)
    assert [stage.kind for stage in job.stages] == ["react", "tool", "tool", "react"]
    steps = {step.number: step for step in site.steps(job_id)}
    assert [(e.type, e.content) for e in job.result.path] == [
        ("thought", "Look."),
        ("action", 'find({"order": "7"})'),
        ("observation", "shipped"),
        ("action", 'stock({"order": "7"})'),
        ("observation", "none left"),
    ]
    assert all(steps[entry.step_number].content == entry.content for entry in job.result.path)
    before, after = (request.body["messages"] for request in site.asked("react"))
    *prefix, called, found, stocked = after
    assert prefix == before
    assert [c["id"] for c in called["tool_calls"]] == [m["tool_call_id"] for m in (found, stocked)]
    assert site.client().evidence(job_id).calls[-1].prompt == after


@pytest.mark.parametrize("refuses", [False, True])
def test_a_model_without_native_tools_is_asked_in_text(site, model, shop, refuses):
    site.configure(("" if refuses else "native_tools = false") + shop.table("find"))
    refusal = [Failure(400, "This model does not support tools.")] * refuses
    model.script("react", *refusal, WRITTEN, *refusal, "Final Answer: Done.")
    job = site.run(mode="react", tools=["find"])
    assert (job.result.answer, job.result.confidence, job.result.confidence_derived) == (
        "Done.",
        0.8,
        True,
    )
    last = site.asked("react")[-1]
    assert "tools" not in last.body
    assert '"required": ["order"]' in last.prompt
    assert f'{WRITTEN}\nObservation: {{"done": "find"}}' in last.prompt


def test_at_the_limit_the_job_fails_with_its_trail_and_repeats_are_pointed_out(site, model, shop):
    site.configure(shop.table("find", 'safety = "read"'))
    model.script("react", FIND, FIND, FIND)
    job = site.run(mode="react", tools=["find"], options={"max_iterations": 3})
    assert (job.status, job.error.code) == ("failed", "iteration_limit")
    assert [step.content for step in site.steps(job.id)].count("Look it up.") == 3
    prompts = [request.prompt for request in site.asked("react")]
    assert ["repeated an identical action" in prompt for prompt in prompts] == [False, False, True]
    assert ["last turn" in prompt for prompt in prompts] == [False, False, True]


def test_a_repeated_effect_is_not_run_again(site, model, shop):
    site.configure(shop.table("find"))
    twice = ToolCalls(("find", {"order": "7"}), ("Find", {"order": 7}))
    model.script("react", twice, "Action: FIND[7]")
    assert site.run(mode="react", tools=["find"]).status == "completed"
    assert len(shop.runs) == 1
    assert "not run again" in site.asked("react")[-1].prompt


def test_a_reply_with_no_move_is_asked_for_again_and_then_fails(site, model):
    model.script("react", *["Thought: No tool is needed.\nAction: None"] * 3)
    job = site.run(mode="react")
    assert (job.status, job.metrics.llm_calls) == ("failed", 3)
    assert "no action or answer" in job.error.message


def test_an_abort_is_an_event_and_stops_a_tool_that_only_reads(site, model, shop):
    site.configure(shop.table("find", 'safety = "read"'))
    shop.script("find", gate := Gate())
    model.script("react", FIND, Hold())
    site.start_worker(concurrency=1)
    job_id = site.submit(mode="react", tools=["find"])
    gate.wait()
    site.client().cancel(job_id)
    assert site.events(job_id)[-1].type == "reasoning.aborted"
    assert site.calls(job_id, "tool.1")[0].status == "aborted"
    eventually(lambda: site.run(mode="complexity").result)  # The worker's one thread is free.
    assert site.audit(job_id).status == "cancelled"
