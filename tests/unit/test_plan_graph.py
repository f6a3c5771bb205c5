from hypothesis import given
from hypothesis import strategies as st

from ponder.reasoning.plans.dependencies import arrange


def arranged(*steps):
    graph = arrange(steps)
    return graph, [(graph.ids[position], graph.dependencies[position]) for position in graph.order]


def test_a_sound_plan_is_left_alone():
    graph, steps = arranged(("a", []), ("b", ["a"]), ("c", ["a", "b"]))
    assert steps == [("a", []), ("b", ["a"]), ("c", ["a", "b"])]
    assert graph.defects == graph.renumbered == []


def test_a_forward_dependency_is_kept_by_reordering():
    graph, steps = arranged(("1", ["2"]), ("2", []), ("3", []))
    assert steps == [("2", []), ("1", ["2"]), ("3", [])]
    assert graph.defects == ["Step 1 depends on 2, which comes later."]


def test_a_cycle_loses_only_its_forward_edge():
    graph, steps = arranged(("1", ["3"]), ("2", ["1"]), ("3", ["2", "9"]))
    assert steps == [("1", []), ("2", ["1"]), ("3", ["2"])]
    assert graph.defects == [
        "Step 3 depends on 9, which is unknown.",
        "Step 1 depends on 3, which makes a cycle.",
    ]


def test_a_repeated_id_is_renumbered_and_means_the_nearest_step_before():
    graph, steps = arranged(("1", []), ("1", ["1"]), ("2", ["Step 1"]))
    assert steps == [("1", []), ("3", ["1"]), ("2", ["3"])]
    assert graph.defects == []


IDS = st.sampled_from(["", "1", "2", "3", "4", "x"])


@given(st.lists(st.tuples(IDS, st.lists(IDS, max_size=3)), max_size=8))
def test_every_plan_comes_out_whole_and_sound(written):
    _, steps = arranged(*written)
    ids = [id for id, _ in steps]
    assert len(set(ids)) == len(written)
    for place, (_, dependencies) in enumerate(steps):
        assert set(dependencies) <= set(ids[:place])
