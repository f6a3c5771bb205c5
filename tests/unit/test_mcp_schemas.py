import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ponder.records.schemas.json_schema import violation
from ponder.records.schemas.parameters import fit_arguments, parameters_schema
from ponder.tools.mcp.schemas import usable_schema

CITY = {"type": "string", "description": "Where.", "enum": ["Ghent", "Lima"]}
TEXT = {"type": "string"}


def beside_a_city(n, **rest):
    written = {"type": "object", "required": ["n", "city"], "properties": {"city": CITY, "n": n}}
    schema = usable_schema(written | rest)
    assert schema == parameters_schema(schema)
    assert schema["properties"]["city"] == CITY
    assert schema["required"] == ["n", "city"]
    return schema


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ({"minimum": 0, "exclusiveMinimum": True}, {"exclusiveMinimum": 0}),
        ({"maximum": 9, "exclusiveMaximum": False}, {"maximum": 9}),
        ({"pattern": r"^[\w-.]+@[\w-]+$"}, {"pattern": r"^[\w\-.]+@[\w\-]+$"}),
        (TEXT | {"pattern": "(", "minLength": "1", "maxLength": 5}, TEXT | {"maxLength": 5}),
        (TEXT | {"enum": [f"code-{n}" for n in range(9000)]}, TEXT),
        ({"anyOf": [{"const": n} for n in range(9000)], "title": "N"}, {"title": "N"}),
        ({"type": "date", "description": "When."}, {"description": "When."}),
        ({"type": ["str", "string"], "description": None}, TEXT),
        ({"items": [TEXT], "additionalItems": False}, {"prefixItems": [TEXT], "items": False}),
        (
            {"items": {"properties": {"a": "str", "b": None}}},
            {"items": {"properties": {"a": TEXT, "b": {}}}},
        ),
        (TEXT | {"$ref": "#/$defs/absent"}, TEXT),
        (TEXT | {"$ref": "http://127.0.0.1:1/x"}, TEXT),
        (TEXT | {"$ref": "#/required"}, TEXT),
        ({"dependencies": {"a": ["b"], "c": 7}}, {"dependentRequired": {"a": ["b"]}}),
        ("string", TEXT),
    ],
    ids=lambda each: str(each)[:40],
)
def test_only_the_unusable_part_is_mended_or_left_out(written, kept):
    assert beside_a_city(written)["properties"]["n"] == kept


@pytest.mark.parametrize(
    "root", [{"type": ["object", "null"]}, {"$schema": "http://127.0.0.1:1/x"}, {"$defs": 7}]
)
def test_a_flaw_at_the_root_leaves_the_arguments_whole(root):
    assert beside_a_city(TEXT, **root)["properties"]["n"] == TEXT


@pytest.mark.parametrize("reference", ["#/$defs/N", "#/components/schemas/N"])
def test_definitions_are_mended_and_found_and_only_unused_ones_make_room(reference):
    unused = {f"U{n}": TEXT for n in range(4000)}
    definitions = unused | {"N": {"type": "integer", "multipleOf": 0}}
    schema = beside_a_city({"$ref": reference}, **{"$defs": definitions})
    assert schema["$defs"] == {"N": {"type": "integer"}}
    assert fit_arguments(schema, {"n": "7"}) == {"n": 7}


def test_a_deep_schema_keeps_its_upper_levels():
    deep, value = TEXT, "x"
    for _ in range(45):
        deep, value = {"type": "object", "properties": {"in": deep}}, {"in": value}
    schema = beside_a_city(deep)
    assert json.dumps(schema).count('"in"') > 25
    assert violation(schema, {"city": "Lima", "n": value}) is None


def test_a_wide_schema_keeps_every_name_and_type_and_the_start_of_each_description():
    wide = {f"p{n}": TEXT | {"description": "Long. " * 200} for n in range(300)}
    kept = beside_a_city({"properties": wide})["properties"]["n"]["properties"]
    assert list(kept) == list(wide)
    assert {(each["type"], each["description"][:5]) for each in kept.values()} == {
        ("string", "Long.")
    }


def test_arguments_that_there_is_no_room_to_name_are_still_let_through():
    names = [f"argument_{n}" for n in range(6000)]
    closed = {"required": names[-1:], "additionalProperties": False}
    schema = usable_schema({"properties": dict.fromkeys(names, TEXT)} | closed)
    assert names[-1] in schema["properties"]
    assert violation(schema, dict.fromkeys(names, "x")) is None


BROKEN = TEXT | {"pattern": "("}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ({"not": BROKEN}, "x"),
        ({"not": {"$ref": "#/$defs/broken"}}, "x"),
        ({"oneOf": [BROKEN, TEXT]}, "x"),
        ({"if": BROKEN, "then": False}, "x"),
        ({"contains": BROKEN, "maxContains": 1}, ["x", "y"]),
        ({"patternProperties": {"(": TEXT}, "additionalProperties": False}, {"a": "x"}),
        ({"$ref": "#/absent", "unevaluatedProperties": False}, {"a": "x"}),
    ],
)
def test_leaving_a_part_out_refuses_nothing_new(written, value):
    schema = beside_a_city(written, **{"$defs": {"broken": BROKEN}})
    assert violation(schema, {"city": "Lima", "n": value}) is None


def test_a_sound_choice_beside_a_flaw_is_unchanged():
    choice = {"oneOf": [TEXT, {"type": "integer"}], "not": {"const": 1}}
    assert beside_a_city(choice, minProperties="1")["properties"]["n"] == choice


KEYWORDS = [
    *("type", "properties", "patternProperties", "items", "prefixItems", "required", "enum", "a"),
    *("$ref", "$defs", "$id", "$anchor", "$schema", "anyOf", "oneOf", "allOf", "not", "if"),
    *("pattern", "nullable", "dependencies", "exclusiveMinimum", "minimum", "description"),
    *("additionalProperties", "unevaluatedProperties", "dependentRequired"),
]
ANYTHING = st.recursive(
    st.sampled_from(
        [None, True, False, -1, "string", "(", "#", "#/properties/n", "#/properties", "a"]
    ),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=4)
    ),
    max_leaves=12,
)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(ANYTHING)
def test_no_flaw_in_one_argument_hides_another(written):
    schema = beside_a_city(written)
    assert fit_arguments(schema, {"city": "Lima", "n": "1"}).keys() == {"city", "n"}
