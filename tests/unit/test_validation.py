from datetime import UTC, datetime
from uuid import uuid4

import pytest

from ponder import Task, rule
from ponder.reasoning.grading import validator
from ponder.reasoning.grading.statistics.ballot import chance_of_leading, next_wave
from ponder.reasoning.grading.validator import Trace, discounted, validate
from ponder.reasoning.graph import graph_of
from ponder.records.result import PathEntry
from ponder.records.step import Step


def broken(*path, answer="Yes.", tools=(), allowed=1):
    entries = [
        PathEntry(step_number=number, type=type, content=content)
        for number, (type, content) in enumerate(path, 1)
    ]
    task = Task(query="Is order 7 late?", tools=list(tools))
    trace = Trace(task=task, path=entries, answer=answer, max_unsupported_claims=allowed)
    return {violation.rule: violation for violation in validate(trace)}


def test_each_rule_names_its_fault_and_its_remedy():
    found = broken(("thought", " … "), ("action", "find()"))
    assert "step 2 has no observation" in found["require-observation"].message
    assert "step 1 is empty" in found["non-empty-thoughts"].message
    assert all(violation.remedy for violation in found.values())
    assert discounted(1, found.values()) == 0.72
    assert list(broken(("thought", "Surely."), tools=["find"])) == ["require-observation"]


@pytest.mark.parametrize(
    ("answer", "breaks"),
    [
        ("1. Order 7 cost $1200.50.\n2. It is 3 days late.\n3. Sorry.", False),
        ("It is 3 days late. It weighs 9 kilos.", True),
        ("It is late by 3. It weighs 9.", True),
        ("It is late [15]. It is lost [2, 3]. Sorry [step 2][3].\nIt was due.[1-3]", False),
        ("See https://example.org/2024/15. Or [this](http://example.org:8080/9).", False),
        ("It is 3 days late (https://example.org). It weighs 9 kilos.", True),
        ("It is 3 days late [2]. It weighs 9 kilos [3].", True),
    ],
)
def test_figures_need_support_and_a_thought_is_none_where_tools_were_used(answer, breaks):
    path = [("thought", "Maybe 3 or 9."), ("action", "find()"), ("observation", "1,200.5")]
    assert ("unsupported-claims" in broken(*path, answer=answer)) == breaks
    assert not broken(("thought", "Maybe 3 or 9, or 1200.5."), answer=answer)


def test_a_list_that_names_no_step_is_figures():
    path = [("thought", "Surely."), ("thought", "Yes.")]
    assert "unsupported-claims" in broken(*path, answer="They weigh [20, 35].", allowed=0)
    assert not broken(*path, answer="They are heavy [2, 35].", allowed=0)


def test_a_users_rule_is_applied_and_one_that_raises_costs_nothing(monkeypatch):
    monkeypatch.setattr(validator, "RULES", {})
    rule("polite", remedy="Say please.", penalty=0.5)(lambda trace: "It is curt.")
    rule("faulty", remedy="None.")(lambda trace: 1 / 0)
    assert {id: each.penalty for id, each in broken().items()} == {"polite": 0.5, "faulty": 0}


def step(number, content, *sources, type="thinking", **data):
    fixed = dict.fromkeys(("correlation_id", "tokens", "cost_usd"))
    fixed |= {"id": uuid4(), "stage": "s.1", "phase": "execution", "created_at": datetime.now(UTC)}
    fixed |= {"visibility": "full", "summary": ""}
    return Step(number=number, type=type, content=content, data=data, sources=sources, **fixed)


def test_the_best_path_is_the_surest_chain_of_support_for_the_answer():
    graph = graph_of(
        [
            step(1, "start"),
            step(2, "weak", 1, confidence=0.1),
            step(3, "strong", 1, confidence=0.9),
            step(4, "answer", 2, 3, type="synthesis"),
            step(5, "aside", 3),
        ]
    )
    assert (graph.best_path, graph.cycles, len(graph.edges)) == ([1, 3, 4], [], 5)
    assert graph.without({3}).best_path == [1, 4]


def test_going_in_a_circle_is_a_cycle_and_agreeing_apart_is_not():
    steps = [step(1, "look"), step(2, "seen", 1), step(3, "look", 2), step(4, "look")]
    assert graph_of(steps).cycles == [[1, 2, 3]]
    assert graph_of([step(1, "a", 2), step(2, "b", 1)]).cycles == [[1, 2]]


def test_a_wave_is_the_fewest_samples_that_could_settle_the_vote():
    assert chance_of_leading(4, 0) == 31 / 32
    assert chance_of_leading(3, 3) == 0.5
    waves = [([], 40), ([4], 36), ([3, 1], 36), ([2, 2], 36), ([], 3), ([5, 3], 1), ([9, 9], 0)]
    assert [next_wave(*wave, 0.95) for wave in waves] == [4, 0, 3, 6, 2, 0, 0]
