"""What is remembered of a growing list is only a saving."""

from hypothesis import given
from hypothesis import strategies as st

from ponder.models.requests import wire
from ponder.records.lasting import of_each
from ponder.records.messages.message import PromptMessage
from ponder.records.messages.parts import ReasoningState, ToolAnswer, ToolCall


def turns(count):
    return [PromptMessage(role="user", parts=[str(number)]) for number in range(count)]


def shout(turn, mark):
    return turn.text + mark


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 99), st.sampled_from("!?"))))
def test_any_run_of_lists_gives_what_a_plain_map_would(asked):
    shared = turns(99)
    for head, length, mark in asked:
        records = [PromptMessage(role="system", parts=[str(head)]), *shared[:length]]
        results = of_each(shout, records, mark)
        assert results == [shout(each, mark) for each in records]
        results.clear()


def test_a_list_that_grows_has_only_its_new_records_worked_out():
    shared, seen = turns(200), []
    for length in range(10, 201, 2):
        of_each(seen.append, shared[:length])
    assert seen == shared


def test_shared_messages_are_not_marked_or_renamed_for_a_later_request():
    state = ReasoningState(model="any", fields={}, calls=[{"id": "own"}], tokens=0)
    asked = PromptMessage(role="assistant", parts=[state, ToolCall(id="a", name="n", arguments="")])
    prompt = [*turns(9), asked, PromptMessage(role="tool", parts=[ToolAnswer(id="a"), "Done."])]
    for marks in ([(0, 1), (10, 2)], []):
        written = wire.messages(prompt, {}, marks, read_only=True)
        assert written == wire.messages(prompt, {}, marks)
        assert written[-1]["tool_call_id"] == "own"
