"""The two modes and their stages, on a real worker."""

from decimal import Decimal

import pytest

from harness import HARD

REVISE = {"verdict": "revise", "issues": ["Step 2 has no rollback"]}


def plan_of(*steps, **fields):
    steps = [{"id": id, "description": f"Do {id}", "dependencies": after} for id, after in steps]
    return {"goal": "Move", "steps": steps, **fields}


def kinds(job):
    return [stage.kind for stage in job.stages]


def test_deliberate_runs_every_stage_and_records_it(site):
    job = site.run(HARD, task_id="t-1", metadata={"order": 7})

    assert kinds(job) == [
        *("complexity", "thought", "thought", "thought", "planner"),
        *("critic", "critic", "critic", "metacognition", "answer"),
    ]
    assert {stage.status for stage in job.stages} == {"completed"}
    assert job.result.answer == "A scripted answer."
    assert [c["lens"] for c in job.result.critiques] == ["feasibility", "completeness", "risk"]
    assert (
        (job.metrics.llm_calls, job.metrics.tool_calls) == (len(site.model.requests), 0) == (8, 0)
    )
    assert (job.metrics.total_tokens, job.metrics.total_cost_usd) == (960, Decimal("0.00112"))
    steps = site.steps(job.id)
    assert all(steps[entry.step_number - 1].content == entry.content for entry in job.result.path)

    [chain] = site.sql("SELECT * FROM analytics.chains")
    assert (chain.tenant, chain.task_id, chain.metadata) == ("default", "t-1", {"order": 7})
    assert (chain.passes, chain.complexity_score) == (3, job.result.complexity["score"])
    [day] = site.sql("SELECT * FROM analytics.tenant_costs_daily")
    assert (day.model, day.calls, day.cost_usd) == ("scripted", 8, Decimal("0.00112"))
    [sums] = site.sql("SELECT sum(tokens) tokens, sum(cost_usd) cost FROM analytics.steps")
    assert sums == (960, Decimal("0.00112"))


def test_quick_is_one_thought_one_plan_and_the_answer(site):
    job = site.run(HARD, mode="quick")
    assert kinds(job) == ["thought", "planner", "answer"]
    assert job.result.thoughts[0]["complexity_score"] > 0.7
    assert job.result.confidence == 0.8


def test_later_passes_build_on_earlier_ones_and_run_cooler(site, model):
    first = {"reasoning": "R-one", "uncertainties": ["U-one"], "assumptions": ["A-one"]}
    model.script("thought.1", first)
    job = site.run(options={"passes": 3})

    asked = site.asked("thought")
    assert [request.body["temperature"] for request in asked] == [0.8, 0.6, 0.5]
    assert "pass 2 of 3" in asked[1].prompt
    assert asked[1].prompt.count("U-one") == asked[1].prompt.count("Resolve what you can") == 1
    assert asked[1].prompt.count("A-one") == asked[1].prompt.count("Challenge the last pass") == 1
    assert "R-one" in asked[2].prompt
    assert [(t["pass_number"], t["passes_planned"]) for t in job.result.thoughts] == [
        (number, 3) for number in (1, 2, 3)
    ]


def test_the_models_assessment_is_averaged_in_only_when_asked_for(site, model):
    assert site.run().result.complexity["passes"] == 1
    assert not site.asked("complexity")
    model.script("complexity", {"score": "90%"})
    complexity = site.run(options={"assess_with_model": True}).result.complexity
    assert (complexity["passes"], complexity["factors"]["model_assessment"]) == (2, 0.45)


@pytest.mark.parametrize("mode", ["quick", "deliberate"])
def test_a_conversation_reaches_every_call(site, model, mode):
    messages = [
        {"role": "system", "content": "Answer in Dutch."},
        {"role": "user", "content": "We run MySQL."},
        {"role": "assistant", "content": "Noted."},
        {"role": "user", "content": "What now?"},
    ]
    assert site.run(None, messages=messages, mode=mode).query == "What now?"
    for request in model.requests:
        system, *history, last = request.body["messages"]
        assert system["content"].endswith("Answer in Dutch.")
        assert history == messages[1:3]
        assert last["content"].startswith("What now?")


def test_a_missing_confidence_is_derived_and_marked_without_asking_again(site, model):
    model.script("thought", {"reasoning": "Hmm.", "uncertainties": ["a", "b"]})
    model.script("planner", plan_of(("1", [])))
    result = site.run(mode="quick").result
    assert len(model.requests) == 3
    for part in (result.thoughts[0], result.plan):
        assert (part["confidence"], part["confidence_derived"]) == (0.6, True)


def test_a_plan_is_never_surer_than_its_thoughts(site, model):
    model.script("thought", *({"reasoning": "x", "confidence": c} for c in (0.5, 0.9)))
    model.script("planner", plan_of(("1", []), confidence=0.99))
    result = site.run(options={"passes": 2}).result
    assert result.plan["confidence"] == pytest.approx(0.7)
    assert result.confidence == 0.8
    assert result.confidence_parts == {
        "thought": 0.9,
        "plan": pytest.approx(0.7),
        "observed": None,
        "objecting": 0,
    }


def test_bad_dependencies_are_sent_back_once(site, model):
    model.script("planner", plan_of(("1", ["7"])), plan_of(("1", [])))
    job = site.run(mode="quick")
    assert "Step 1 depends on 7, which is unknown" in site.asked("planner")[1].prompt
    assert set(site.notices(job.id)) == {"plan_sent_back"}


def test_dependencies_that_stay_bad_are_repaired_in_code(site, model):
    broken = plan_of(("1", ["2"]), ("2", ["3", "9"]), ("3", ["2"]))
    model.script("planner", broken, broken)
    job = site.run(mode="quick")
    assert len(site.asked("planner")) == 2
    assert [(s["order"], s["id"], s["dependencies"]) for s in job.result.plan["steps"]] == [
        (1, "2", []),
        (2, "1", ["2"]),
        (3, "3", ["2"]),
    ]
    assert "makes a cycle" in site.notices(job.id)["plan_repaired"]


def test_small_slips_are_mended_and_a_step_says_so(site, model):
    model.script("thought", {"reasoning": "x", "recommended_tools": ["crystal_ball"]})
    model.script("planner", plan_of(("1", []), ("1", [])))
    model.script("answer", {"answer": "Yes.", "citations": ["step 4", 999]})
    job = site.run(mode="quick")

    assert len(model.requests) == 3
    assert job.result.thoughts[0]["recommended_tools"] == []
    assert [step["id"] for step in job.result.plan["steps"]] == ["1", "2"]
    assert (job.result.citations, job.result.citations_derived) == ([4], False)
    assert (site.steps(job.id)[-1].type, site.steps(job.id)[-1].sources) == ("synthesis", [4])
    notices = site.notices(job.id)
    assert "crystal_ball" in notices["tools_dropped"]
    assert "renumbered" in notices["steps_renumbered"]
    assert "999" in notices["citations_dropped"]


def test_an_objection_orders_another_pass_and_a_refined_plan(site, model):
    model.script("parallel.1/0/critic.1", REVISE)
    job = site.run()
    round = ["thought", "planner", "critic", "critic", "metacognition"]
    assert kinds(job) == ["complexity", *round, *round, "answer"]
    for stage in ("thought.2", "planner.2"):
        assert "Step 2 has no rollback" in site.asked(stage)[0].prompt
    assert "A scripted goal" in site.asked("planner.2")[0].prompt
    assert (job.result.plan["revision"], job.result.objections) == (1, [])
    assert job.result.confidence == 0.8
    reasons = [s.content for s in site.steps(job.id) if s.stage.startswith("metacognition")]
    assert reasons[0] == "Thinking again: 1 of 2 critics asked for a revision."


def test_low_confidence_alone_orders_another_pass(site, model):
    model.script("thought.1", {"reasoning": "Unsure.", "confidence": "low"})
    assert len(site.run().result.thoughts) == 2


def test_objections_left_at_the_limit_are_reported_and_lower_the_confidence(site, model):
    model.script("critic", *[REVISE] * 4)
    result = site.run().result
    assert len(result.critiques) == 4
    assert result.objections == [
        "feasibility: Step 2 has no rollback",
        "completeness: Step 2 has no rollback",
    ]
    assert result.confidence == 0.4
    assert "revision limit" in result.path[-1].content
    assert "Step 2 has no rollback" in site.asked("answer")[0].prompt


def test_text_that_postgres_refuses_is_replaced_and_the_rest_is_kept(site, model):
    model.script("thought", '{"reasoning": "a\\u0000b \ud83d\x00"}')
    model.script("planner", '{"goal": "g", "steps": [{"title": "t", "parameters": {"n": NaN}}]}')
    job = site.run("x\x00'); DROP TABLE jobs; -- %s :name \ud83d", mode="quick")
    assert job.query == "x\ufffd'); DROP TABLE jobs; -- %s :name \ufffd"
    assert job.result.thoughts[0]["reasoning"] == "a\ufffdb \ufffd\ufffd"
    assert job.result.plan["steps"][0]["parameters"] == {"n": None}


def test_each_part_of_a_prompt_is_stored_once_and_rebuilds_it(site, model):
    site.run("An unusual query. " * 50, options={"passes": 5})
    parts = dict(site.sql("SELECT digest, content FROM ponder.prompt_parts"))
    assert sum("An unusual query" in part for part in parts.values()) == 1
    stored = [
        "\n\n".join(parts[digest] for turn in call.prompt for digest in turn["parts"])
        for call in site.sql("SELECT prompt FROM ponder.calls")
    ]
    assert sorted(stored) == sorted(request.prompt for request in model.requests)
