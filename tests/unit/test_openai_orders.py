"""How the parameters of an OpenAI request become a job, and how its answer is ended."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ponder.errors import PonderError
from ponder.reasoning.strategy import STRATEGIES
from ponder.records.schemas.json_schema import violation
from ponder_service.openai.items import Said
from ponder_service.openai.orders import Order
from ponder_service.openai.parameters import Asked
from ponder_service.openai.stops import Stops

ASK = [Said("user", "Where is order 7?")]


def function(name, **parameters):
    return {
        "type": "function",
        "name": name,
        "description": f"About {name}.",
        "parameters": parameters,
    }


def request(tools=(), choice=None, mode="react", items=ASK, **more):
    asked = Asked(model=f"ponder/{mode}", tools=list(tools), tool_choice=choice, **more)
    return Order(asked, [], items, None, None).request([])


def allowing(mode, *names):
    return {"type": "allowed_tools", "mode": mode, "tools": [{"name": name} for name in names]}


@pytest.mark.parametrize(
    ("names", "choice", "mode", "offered", "kept"),
    [
        ("a b", "auto", "react", "a b", None),
        ("a b", "none", "react", "", None),
        ("a b", {"type": "function", "name": "b"}, "react", "", {"function": "b"}),
        ("a b", {"type": "function", "function": {"name": "b"}}, "react", "", {"function": "b"}),
        ("a b", "required", "react", "a b", {"chooses": True}),
        ("a b", "required", "vote", "", {"chooses": True}),
        ("a final_result", "required", "plain", "a", {"function": "final_result"}),
        ("a final_result", "required", "vote", "", {"function": "final_result"}),
        ("a final_result_A final_result_B", "required", "react", "a", {"chooses": True}),
        ("a b c", allowing("auto", "a", "c"), "react", "a c", None),
        ("a b c", allowing("required", "c"), "react", "", {"function": "c"}),
    ],
)
def test_tool_choice_sorts_functions_into_tools_and_output(names, choice, mode, offered, kept):
    made = request(map(function, names.split()), choice, mode)
    assert [tool.name for tool in made.tools] == offered.split()
    assert (made.metadata.get("openai"), made.output_schema is None) == (kept, kept is None)


@pytest.mark.parametrize("mode", sorted(STRATEGIES))
def test_a_forced_function_is_the_output_in_every_mode_and_its_stages_are_told(mode):
    made = request([function("eta", properties={"days": {"type": "integer"}})], "required", mode)
    assert (made.tools, list(made.output_schema["properties"])) == ([], ["days"])
    assert all(said in made.task.history[0].text for said in ("About eta.", "days"))


@pytest.mark.parametrize(
    "choice", ["any", {"type": "function", "name": "b"}, allowing("auto", 1), {}]
)
def test_a_tool_choice_that_cannot_be_met_is_refused_by_name(choice):
    with pytest.raises(PonderError, match=r"^tool_choice: "):
        request([function("a")], choice)


def test_a_choice_among_functions_keeps_each_ones_references():
    def holding(name, key, kind):
        properties = {"value": {"$ref": f"#/{key}/Value"}, "next": {"$ref": "#"}}
        return function(name, properties=properties, **{key: {"Value": {"type": kind}}})

    tools = [holding("a", "$defs", "integer"), holding("b", "definitions", "string")]
    schema = request(tools, "required").output_schema

    def fits(name, value):
        call = {"name": name, "arguments": {"next": {"value": value}}}
        return violation(schema, {"call": call}) is None

    assert [fits("a", 1), fits("b", "x")] == [True, True]
    assert [fits("a", "x"), fits("b", 1), fits("c", 1)] == [False] * 3


def test_a_conversation_need_not_end_with_the_user():
    task = request(items=[*ASK, Said("assistant", "In Ghent.")]).task
    assert [each.role for each in task.messages] == ["user", "assistant", "user"]


def test_the_default_top_p_sets_no_option():
    assert [request(top_p=share).options for share in (1, 0)] == [{}, {"top_p": 0}]


@given(st.lists(st.text("ab", max_size=4)), st.lists(st.text("ab", min_size=1, max_size=4)))
def test_an_answer_stops_at_the_same_place_however_it_is_split(pieces, sequences):
    stops, text = Stops(sequences), "".join(pieces)
    sent = [stops.passed(each, is_last=False) for each in pieces]
    sent = "".join([*sent, stops.passed("", is_last=True)])
    assert sent == Stops(sequences).passed(text, is_last=True)
    assert not any(each in sent for each in sequences)
    assert sent == text or text.startswith(tuple(sent + each for each in sequences))
