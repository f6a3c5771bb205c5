import pytest

from ponder.errors import PonderError
from ponder.reasoning.plans.references import Resolver, near_misses, steps_named_in
from ponder.records.request import Request
from ponder.records.schemas.parameters import fit_arguments, parameters_schema, require_valid
from ponder.records.tools import match_tool

SCHEMA = parameters_schema(
    {
        "type": "dict",
        "properties": {
            "id": {"type": "String", "required": True},
            "usd": {"type": "float"},
            "type": {"type": "tuple", "items": {"type": "any"}},
        },
    }
)


def test_a_schema_as_people_write_it_becomes_a_valid_one():
    assert SCHEMA == {
        "type": "object",
        "required": ["id"],
        "properties": {
            "id": {"type": "string"},
            "usd": {"type": "number"},
            "type": {"type": "array", "items": {}},
        },
    }


@pytest.mark.parametrize(
    ("given", "fitted"),
    [
        ("007", {"id": "007"}),
        ("'007'", {"id": "007"}),
        ({"id": 7, "usd": "1.5", "type": "[1]"}, {"id": "7", "usd": 1.5, "type": [1]}),
        ({"id": "7", "usd": None}, {"id": "7"}),
    ],
)
def test_slips_with_one_meaning_are_mended(given, fitted):
    assert require_valid(SCHEMA, fit_arguments(SCHEMA, given)) == fitted


@pytest.mark.parametrize(
    "given",
    [
        '{"id": "7',
        *("id: 7", 'id="7"', '[{"id": "7"}]', 'Here: {"id": "7"}', '"7", 20', "7\n\nI will wait."),
        {},
        {"id": None},
        {"id": "7", "usd": "NaN"},
        {"id": "7", "usd": "1e999"},
        {"id": "x" * 200_001},
    ],
    ids=lambda given: str(given)[:30],
)
def test_other_arguments_are_refused(given):
    with pytest.raises(ValueError, match=r"\w"):
        require_valid(SCHEMA, fit_arguments(SCHEMA, given))


def test_a_tools_name_is_matched_only_where_it_has_one_meaning():
    known = ["find_order", "a.read", "b.read", "b.write"]
    meant = ["Find-Order", "functions.find_order", "b_write", "write", "read", "refund", ""]
    assert [match_tool(name, known) for name in meant] == [
        *["find_order"] * 2,
        *["b.write"] * 2,
        *[None] * 3,
    ]


@pytest.mark.parametrize(
    ("tools", "said"),
    [
        ([{"name": "a b"}], "tools.0.definition.name"),
        ([{"name": "a", "url": "http://127.0.0.1:1"}], "url: there is no such field"),
        ([{"name": "a", "parameters": {"type": "string"}}], "a's parameters must describe"),
        ([{"name": "a", "parameters": {"$ref": "http://127.0.0.1:1/x"}}], "remote references"),
        (["a", {"name": "a"}], "two different tools"),
        ([f"t{n}" for n in range(257)], "at most 256"),
    ],
)
def test_a_bad_list_of_tools_is_refused_with_its_cause(tools, said):
    with pytest.raises(PonderError, match=said):
        Request.parse({"query": "q", "tools": tools})


def test_a_definition_may_have_openais_shape():
    plain = {"name": "a", "parameters": {"type": "object"}}
    shapes = [plain, {"type": "function", "function": plain | {"strict": True}}]
    assert len(Request.parse({"query": "q", "tools": shapes}).tools) == 1


RESULTS = {"1": {"items": [{"id": 7}], "Exchange Rate": 1.5, "note": "$2$"}, "2": "x"}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("$1.items[0].id$", 7),
        ({"a": ["$step2$"]}, {"a": ["x"]}),
        ("100 * $1.Exchange Rate$ for $1.items$", '100 * 1.5 for [{"id": 7}]'),
        ("${1.items[0].id}/{{ step_2 }}", "7/x"),
        ("$1.note$ and $2$", "$2$ and x"),
        ("$1.50 or $2, $100-$500, $x$, {{name}}", "$1.50 or $2, $100-$500, $x$, {{name}}"),
    ],
)
def test_a_reference_gives_its_part_of_a_result(written, value):
    assert Resolver(RESULTS).resolve(written) == value
    assert set(steps_named_in(written, RESULTS)) <= set(RESULTS)
    assert not list(near_misses(written, RESULTS))


@pytest.mark.parametrize(
    "written",
    [
        "$1.id",
        "$1.items.0.id$",
        '$1["id"]$',
        "$1.a[-1]$",
        "{{steps.1.id}}",
        "{step1.id}",
        "$find.id$",
    ],
)
def test_what_is_nearly_a_reference_is_found(written):
    assert list(near_misses({"order": [written]}, RESULTS))


def test_a_reference_that_leads_nowhere_says_so():
    assert list(steps_named_in("$var9.a$", RESULTS)) == ["var9"]
    with pytest.raises(LookupError, match="no id in an object"):
        Resolver(RESULTS).resolve("$1.id$")


def test_references_cannot_multiply_a_result_without_limit():
    with pytest.raises(LookupError, match="over 10,000,000 characters"):
        Resolver({"1": "x" * 1_000_000}).resolve(["$1$", "$1$ " * 10])


def with_patterns(*patterns):
    return {"properties": {str(n): {"pattern": each} for n, each in enumerate(patterns)}}


@pytest.mark.parametrize("patterns", [[r"^\p{L}{1,60}$"] + ["a{2}"] * 20, ["(?i)yes"]])
def test_large_patterns_are_taken_and_broken_ones_are_not(patterns):
    assert parameters_schema(with_patterns(*patterns))
    with pytest.raises(ValueError, match="not a valid JSON Schema"):
        parameters_schema(with_patterns(*patterns, "("))


def test_patterns_that_would_take_minutes_to_compile_are_refused():
    with pytest.raises(ValueError, match="to compile"):
        parameters_schema(with_patterns(*(rf"\p{{L}}{{99}}{n}" for n in range(1500))))
