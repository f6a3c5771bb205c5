import asyncio
from collections.abc import Iterable

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ponder import ReasoningEngine, parallel, stage
from ponder.reasoning.replay import Departure, Replay
from ponder.reasoning.stage import Stage


@stage("double")
def double(engine: ReasoningEngine, number: int) -> int:
    return 2 * number


@stage("bump")
def bump(engine: ReasoningEngine, number: int) -> int:
    return number + 1


def replay(run, outputs, unfinished=()):
    return Replay(run).given(outputs, unfinished)


# A program is a list of actions. An action is a stage, or a tuple of programs to run in parallel.
PROGRAMS = st.recursive(
    st.lists(st.sampled_from([double, bump]), max_size=3),
    lambda inner: st.lists(
        st.sampled_from([double, bump]) | st.lists(inner, max_size=3).map(tuple), max_size=3
    ),
)


async def as_strategy(program, number):
    for action in program:
        if isinstance(action, tuple):
            number += sum(await parallel(as_branch(branch, number) for branch in action))
        else:
            number = await action(number)
    return number


def as_branch(program, number):
    alone = len(program) == 1 and not isinstance(program[0], tuple)
    return program[0](number) if alone else as_strategy(program, number)


def directly(program, number):
    """The program's value, and how many stages it takes."""
    stages = 0
    for action in program:
        if isinstance(action, tuple):
            branches = [directly(branch, number) for branch in action]
            number += sum(value for value, _ in branches)
            stages += sum(count for _, count in branches)
        else:
            number, stages = action.function(None, number), stages + 1
    return number, stages


@given(PROGRAMS, st.randoms(use_true_random=False))
def test_any_order_of_finishing_gives_the_result_of_running_directly(program, random):
    outputs, inputs = {}, {}
    while (progress := replay(as_strategy(program, 1), outputs, inputs.keys() - outputs)).wanted:
        for key, wanted in progress.wanted.items():
            assert key not in outputs
            assert inputs.setdefault(key, wanted.invocation.input) == wanted.invocation.input
        key = random.choice(sorted(progress.wanted))
        outputs[key] = progress.wanted[key].invocation.call(None)
    assert (progress.result, len(outputs)) == directly(program, 1)


@given(PROGRAMS, st.randoms(use_true_random=False))
def test_going_on_from_where_it_stood_is_the_same_as_starting_afresh(program, random):
    record, kept = {}, None

    def rest_of(keys):
        outputs = {key: record[key] for key in keys if record[key] is not None}
        return outputs, set(keys) - outputs.keys()

    while True:
        if not (kept and kept.awaiting):
            kept, start = Replay(as_strategy(program, 1)), 0
        progress = kept.given(*rest_of(list(record)[start:]))
        assert progress == replay(as_strategy(program, 1), *rest_of(record))
        if not progress.wanted:
            break
        record |= dict.fromkeys(progress.wanted)
        start = len(record) - kept.awaiting
        key = random.choice(sorted(progress.wanted))
        record[key] = progress.wanted[key].invocation.call(None)


def test_what_a_stage_does_to_its_arguments_never_reaches_the_strategy():
    @stage("scribble")
    def scribble(engine, notes) -> None:
        notes.append("scribbled")

    notes = []
    scribble(notes).call(None)
    assert notes == []


def test_an_iterable_argument_serves_every_run():
    @stage("total")
    def total(engine, numbers: Iterable[int]) -> int:
        return sum(numbers)

    invocation = total(number for number in (1, 2))
    assert invocation.call(None) == invocation.call(None) == 3


def test_keys_count_for_each_branch_and_kind():
    program = [double, bump, double, ([bump], [bump, bump])]
    outputs = {"double.1": 2, "bump.1": 3, "double.2": 6, "parallel.1/1/bump.1": 7}
    wanted = replay(as_strategy(program, 1), outputs).wanted
    assert list(wanted) == ["parallel.1/0/bump.1", "parallel.1/1/bump.2"]


def test_stages_awaited_together_form_a_chord_and_coroutines_do_not():
    async def strategy():
        await parallel([double(1), double(2), as_strategy([bump], 3)])

    chords = [wanted.chord for wanted in replay(strategy(), {}).wanted.values()]
    assert chords == ["parallel.1", "parallel.1", None]


def test_a_departure_names_the_expected_and_the_found_stage():
    with pytest.raises(Departure, match=r"expected stage double\.2, found bump\.1"):
        replay(as_strategy([double, bump], 1), {"double.1": 2}, unfinished=["double.2"])


def test_a_strategy_that_now_ends_early_has_departed():
    with pytest.raises(Departure, match=r"expected stage bump\.1, found the end"):
        replay(as_strategy([double], 1), {"double.1": 2, "bump.1": 3})


def test_a_strategy_may_await_nothing_else():
    with pytest.raises(TypeError, match="only stages"):
        replay(asyncio.sleep(0), {})


def test_a_stages_input_is_validated():
    with pytest.raises(ValueError, match="number"):
        double("many")


def test_a_stage_may_be_declared_in_code_that_has_no_module():
    scope = {}
    exec("def made(engine, seen: list) -> None: seen.clear()", scope)
    invocation = Stage("made", "execution", scope["made"])(["kept"])
    invocation.call(None)
    assert invocation.input.seen == ["kept"]
