import json
import re

import pytest

from harness import ROOT
from ponder import PonderError, ReasoningEngine, Task, stage
from ponder.reasoning.grading.validator import RULES, Rule
from ponder.records.event import Completed, ConsensusReached, Event, GraphUpdated
from ponder.testing import Text, ToolCalls

ROWS = map(json.loads, (ROOT / "tests/unit/replies.jsonl").read_text("utf-8").splitlines())
SUM_AND_EXAMPLE = "```py\na = 0.1\nb = 0.2\nans = a + b\n```\nFor example:\n```py\nans = 5\n```"
REFUND = ToolCalls(("refund", {"order": "7"}))


@stage("count_up")
def count_up(engine: ReasoningEngine, task: Task, thoughts: list[str], count: int, last: bool):
    return ["1", "3", "2", "3"]


@stage("sum_up")
def sum_up(engine: ReasoningEngine, task: Task, thoughts: list[str]) -> float:
    return sum(map(int, thoughts)) / 10


@stage("is_paris")
def is_paris(engine: ReasoningEngine, task: Task, answer: str, path: list) -> bool:
    return answer == "Paris"


def test_a_tree_keeps_its_best_nodes_and_a_repeat_is_not_scored(site, model):
    model.script("propose", {"thoughts": ["A", "B", "A", "C"]}, "Answer: 1", "Answer: 2")
    scores = {"A": "likely", "B": "impossible", "C": 0.7, "Answer: 1": 0.2, "Answer: 2": "sure"}

    def score(request):
        return {"score": scores[re.findall(r"Step \d: (.*)", request.prompt)[-1]]}

    model.script("score", *[score] * 5)
    job = site.run(mode="tot", options={"proposals": 4, "depth": 5})
    assert [[node["thought"] for node in beam] for beam in job.result.beams] == [
        ["C", "A"],
        ["Answer: 2", "Answer: 1"],
    ]
    assert (job.result.answer, job.result.confidence, job.result.nodes) == ("2", 1, 6)
    assert (len(site.asked("score")), job.metrics.llm_calls) == (5, 8)
    numbers = [node["step_number"] for node in job.result.thought_path]
    assert job.result.reasoning_graph.best_path[:-1] == numbers


def test_a_trees_policies_can_be_replaced_and_its_size_is_capped(site):
    options = {"proposer": "count_up", "scorer": "sum_up", "proposals": 4, "max_nodes": 7}
    job = site.run(mode="tot", options=options)
    assert [node["thought"] for node in job.result.thought_path] == ["3", "3"]
    assert (job.result.nodes, job.result.confidence, job.metrics.llm_calls) == (7, 0.6, 1)
    with pytest.raises(PonderError, match=r"scorer: must name a stage of \(engine, task, thoughts"):
        site.submit(mode="tot", options={"scorer": "answer"})


def test_reflexion_tries_again_with_its_lesson_and_repeats_no_effect(site, model, shop):
    site.configure(shop.table("refund"))
    other = ToolCalls(("refund", {"order": "8"}))
    model.script("react", REFUND, "Lyon", REFUND, other, "Paris")
    model.script("reflect", "Lyon is no capital.")
    job = site.run(mode="reflexion", tools=["refund"], options={"evaluator": "is_paris"})
    assert (job.result.answer, job.result.passed) == ("Paris", True)
    assert [each["passed"] for each in job.result.attempts] == [False, True]
    assert shop.ran("refund") == [{"order": "7"}, {"order": "8"}]
    assert {"result_reused", "effect_repeated"} <= site.notices(job.id).keys()
    second = site.asked("react")[2].prompt
    assert "Lyon is no capital." in second
    assert 'already did refund({"order": "7"})' in second
    [failure] = site.client().memories(kind="failure").data
    assert failure.data["mitigation"] == "Lyon is no capital."


def test_reflexion_gives_its_best_attempt_if_none_passes(site, model, shop):
    site.configure(
        shop.table("grade", parameters='{ properties = { answer = { type = "string" } } }')
    )
    shop.script("grade", {"score": 0.5, "feedback": "Too vague."}, 0.25)
    model.script("react", "Final Answer: Better", "Final Answer: Worse")
    options = {"evaluator_tool": "grade", "max_attempts": 2}
    job = site.run(mode="reflexion", tools=["grade"], options=options)
    assert (job.result.answer, job.result.passed) == ("Better", False)
    assert shop.ran("grade") == [{"answer": "Better"}, {"answer": "Worse"}]
    assert "Too vague." in site.asked("reflect")[0].prompt
    assert "grade" not in json.dumps(site.asked("react")[0].body)
    with pytest.raises(PonderError, match="not in the job's tools"):
        site.submit(mode="reflexion", options=options)


def test_agents_go_another_round_on_dissent_and_report_what_is_left_of_it(site, model):
    site.configure(f'[models.small]\nmodel = "openai/small"\napi_base = "{model.url}"')

    def reason(request):
        agent = int(request.prompt.partition("You are agent ")[2][0])
        return (
            f"Thought:{' Sure.' * (agent > 1)}\nFinal Answer: {'Lyon' if agent == 3 else 'Paris'}"
        )

    model.script("react", *[reason] * 6)
    model.script("verifier", *[{"sound": ["Agent 1", "2"]}] * 2)
    model.script("synthesizer", *["paris."] * 2)
    options = {"reasoner_models": ["scripted", "small"], "verifier_model": "small"}
    job = site.run(mode="multi-agent", options=options)

    consensus = job.result.consensus
    assert (consensus["rounds"], job.metrics.llm_calls) == (2, 12)
    assert [(d["agent"], d["answer"]) for d in consensus["dissent"]] == [(3, "Lyon")]
    first, second, third = consensus["participants"]
    assert [each["rule"] for each in first["violations"]] == ["non-empty-thoughts"]
    assert (second["model"], second["trace"][0]["content"], third["verified"]) == (
        "small",
        "Sure.",
        False,
    )
    assert consensus["confidence"] == pytest.approx(2 / 3 * (0.27 + 0.3) / 2)
    assert [r.kind for r in model.requests if r.body["model"] == "small"] == [
        "react",
        "verifier",
    ] * 2
    assert "Answer: Lyon" in site.asked("react")[-1].prompt

    events = list(site.client().stream(job.id))
    assert not [event for event in events if type(event) is Event]
    [reached] = [event for event in events if isinstance(event, ConsensusReached)]
    assert reached.consensus.dissent[0].agent == 3
    graph, completed = events[-2:]
    assert (type(graph), graph.graph) == (GraphUpdated, job.result.reasoning_graph)
    assert (type(completed), completed.answer) == (Completed, "paris.")
    assert site.client().evidence(job.id).reasoning_graph == graph.graph

    site.tenant("limited", models=["scripted"])
    with pytest.raises(PonderError, match="may use only scripted"):
        site.submit(tenant="limited", mode="multi-agent", options=options)


def test_a_rule_that_changes_what_it_is_given_changes_no_later_prompt(site, model, monkeypatch):
    def forget(trace):
        trace.task.history.clear()
        return []

    monkeypatch.setitem(RULES, "forgetful", Rule("forgetful", "Forget less.", 0, forget))
    said = [("user", "I live in Ghent."), ("assistant", "Noted."), ("user", "Where do I live?")]
    messages = [{"role": role, "content": text} for role, text in said]
    site.run(None, mode="multi-agent", messages=messages)
    assert "I live in Ghent." in str(site.asked("synthesizer")[0].body["messages"])


def test_agents_side_by_side_may_use_only_tools_that_read(site, model, shop):
    site.configure(shop.table("refund") + shop.table("find", 'safety = "read"'))
    both = ToolCalls(("refund", {"order": "7"}), ("find", {"order": "7"}))
    model.script("react", *[lambda r: None if r.stage.endswith("react.2") else both] * 4)
    job = site.run(mode="multi-agent", tools=["refund", "find"], options={"reasoners": 2})
    assert (job.result.consensus["agreement"], [run.tool for run in shop.runs]) == (1, ["find"] * 2)


def test_each_known_program_gives_its_right_value_with_one_call(site, model):
    for row in (row for row in ROWS if row["stage"] == "program"):
        model.script("program", row["reply"])
        job = site.run(mode="program")
        assert (job.result.program["value"], job.metrics.llm_calls) == (row["expect"]["value"], 1)


def test_a_program_is_repaired_and_its_trace_has_each_value(site, model):
    site.configure("[program]\ntimeout_seconds = 0.5")
    model.script("program", "while True: pass", "x = 1", SUM_AND_EXAMPLE)
    job = site.run(mode="program")
    assert (job.result.answer, job.result.confidence) == ("0.3", 0.6)
    assert [(s["values"], s["depends_on"]) for s in job.result.program["steps"]] == [
        ({"a": 0.1}, []),
        ({"b": 0.2}, []),
        ({"ans": 0.1 + 0.2}, [1, 2]),
    ]
    assert "0.5 s" in site.asked("program")[1].prompt
    assert "gave no value" in site.asked("program")[2].prompt

    model.script("program", "1 / 0")
    failed = site.run(mode="program", options={"max_repairs": 0})
    assert (failed.error.code, "ZeroDivisionError" in failed.error.message) == (
        "program_failed",
        True,
    )


def test_a_vote_stops_once_its_leader_is_safe(site, model):
    first = [{"answer": "$1,000"}, {"answer": "9"}, "The answer is 1000.", {"answer": "1000.0"}]
    model.script("sample", *first, *[{"answer": 1000}] * 36)
    job = site.run(mode="vote", options={"samples": 40})
    assert [vote["count"] for vote in job.result.votes] == [6, 1]
    assert (job.metrics.llm_calls, job.result.confidence) == (7, round(7 / 9, 4))
    model.reset()
    model.script("parallel.1/0/sample.1", "", "", "")
    spoilt = site.run(mode="vote")
    assert (spoilt.result.samples, spoilt.result.dropped[0].code) == (4, "reply_empty")
    with pytest.raises(PonderError, match="uses none"):
        site.submit(mode="vote", tools=[{"name": "mine"}])


@pytest.mark.parametrize(
    ("mode", "budget"),
    [("tot", 0.016), ("reflexion", 0.012), ("multi-agent", 0.014), ("vote", 0.004)],
)
def test_a_mode_adapts_to_a_short_budget(site, model, mode, budget):
    costly = {"prompt_tokens": 900, "completion_tokens": 250, "total_tokens": 1150}
    replies = {
        "propose": {"thoughts": ["A", "B", "C"]},
        "score": {"score": 0.5},
        "react": {"thought": "Hm.", "final_answer": "No."},
        "evaluate": {"passed": False},
        "reflect": {"reflection": "Again."},
        "verifier": {"sound": []},
        "sample": {"answer": "No."},
    }
    for kind, reply in replies.items():
        model.script(kind, *[Text(json.dumps(reply), usage=costly)] * 30)
    limits = {"reflexion": {"max_attempts": 10}, "multi-agent": {"max_rounds": 5}}
    job = site.run(mode=mode, budget_usd=budget, options=limits.get(mode, {}))
    assert job.status == "completed", job.error
    assert (bool(job.result.dropped), job.metrics.total_cost_usd <= budget) == (True, True)


def test_a_broken_rule_is_a_step_and_lowers_the_confidence(site, model):
    model.script("react", "Thought:\nFinal Answer: It is 1. Or 2. Or 3.\nConfidence: 1")
    job = site.run(mode="react", tools=[{"name": "mine"}])
    findings = {s.data["rule"]: s.number for s in site.steps(job.id) if s.type == "validation"}
    assert findings == {each.rule: each.step_number for each in job.result.violations}
    assert (len(findings), job.result.confidence) == (3, round(0.8 * 0.9 * 0.8, 4))


@pytest.mark.parametrize("mode", ["tot", "reflexion", "multi-agent", "program", "vote"])
def test_no_modes_result_shows_hidden_thinking(site, model, mode):
    site.configure(
        '[visibility.steps]\nthinking = "hidden"\n[visibility.tools]\nprogram = "hidden"'
    )
    model.script("propose", {"thoughts": ["secret"]})
    model.script("react", *["Thought: secret\nFinal Answer: 1"] * 6)
    model.script("evaluate", {"passed": False})
    model.script("reflect", "secret")
    model.script("program", "secret = 1\nans = secret")
    model.script("sample", *[{"reasoning": "secret", "answer": "1"}] * 4)
    job, viewer = site.run(mode=mode, options={"memory": True}), site.http(role="viewer")
    assert "secret" in job.model_dump_json()
    job = site.finish(site.client().fork(job.id, stage="remember").id)
    assert "secret" in job.model_dump_json()
    routes = [f"jobs/{job.id}{route}" for route in ("", "/events", "/evidence")]
    for route in (*routes, "memories"):
        assert "secret" not in viewer.get(f"/v1/{route}").raise_for_status().text, route
