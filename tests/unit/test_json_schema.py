import pytest
from pydantic import ValidationError

from ponder.reasoning.stages.output import reply_under
from ponder.records.schemas.json_schema import checked_schema, violation, without_nullable
from ponder.records.schemas.parameters import fit_arguments, parameters_schema, require_valid
from ponder.runtime.agents import functions
from ponder.settings.tools import ToolConfig
from ponder.tools.tool import Tool
from ponder.tools.toolbox import Offer

NAME = {"type": "string", "maxLength": 3}
REFERENCE = {"$ref": "#/$defs/name"}
DRAFTS = [
    *({"$schema": f"http://json-schema.org/draft-0{n}/schema#"} for n in (4, 6, 7)),
    *({"$schema": f"https://json-schema.org/draft/{n}/schema"} for n in ("2019-09", "2020-12")),
    {},
]


@pytest.mark.parametrize(
    "owner",
    [
        NAME | {"nullable": True},
        NAME | {"enum": ["Ann"], "nullable": True},
        {"const": "Ann", "nullable": True},
        REFERENCE | {"nullable": True},
        {"allOf": [REFERENCE], "nullable": True},
        {"allOf": [REFERENCE, {"nullable": True}]},
        {"oneOf": [NAME | {"nullable": True}, {"type": "integer", "nullable": True}]},
        {"$ref": "#/$defs/optional"},
    ],
)
def test_a_nullable_argument_keeps_its_null_and_its_other_limits(owner):
    definitions = {"name": NAME, "optional": NAME | {"nullable": True}}
    properties = {"owner": owner, "note": NAME | {"nullable": False}}
    schema = parameters_schema({"properties": properties, "$defs": definitions})
    fitted = fit_arguments(schema, {"owner": None, "note": None})
    assert require_valid(schema, fitted) == {"owner": None}
    assert violation(schema, {"owner": "Annabel"})


def test_nullable_is_a_keyword_only_in_a_schema():
    schema = {"properties": {"nullable": {"const": {"type": "string", "nullable": True}}}}
    assert without_nullable(schema) == checked_schema(schema)


def test_a_reference_into_a_nullable_schema_still_leads_there():
    properties = {"a": {"allOf": [NAME], "nullable": True}, "b": {"$ref": "#/properties/a/allOf/0"}}
    assert violation({"properties": properties}, {"a": None, "b": "Ann"}) is None
    assert "null" in violation({"properties": properties}, {"b": None})


def test_a_model_is_shown_the_null_in_standard_keywords():
    schema = {"type": "object", "nullable": True, "properties": {"a": NAME | {"nullable": True}}}
    [info] = Offer({"t": Tool("t", "caller", "", schema, ToolConfig(), None)}).infos
    assert info.parameters["type"] == "object"
    assert info.parameters["properties"]["a"]["type"] == ["string", "null"]


def test_an_output_may_be_null_where_it_says_so_and_must_keep_its_format():
    reply = reply_under('{"items": {"type": "string", "format": "date", "nullable": true}}')
    assert reply.given_schema["items"]["type"] == ["string", "null"]
    assert reply.model_validate([None, "2026-01-31"]).root == [None, "2026-01-31"]
    with pytest.raises(ValidationError, match="date"):
        reply.model_validate(["next Tuesday"])


FORMATS = {
    "date": "2026-01-31",
    "time": "10:00:00Z",
    "date-time": "2026-01-31T10:00:00+01:00",
    "duration": "P1D",
    "uuid": "6f1e0c1a-8d0e-4a4b-9d55-0c6f4f1b7a10",
    "ipv4": "127.0.0.1",
    "ipv6": "::1",
    "regex": "a+",
    "json-pointer": "/a",
    "relative-json-pointer": "0/a",
    **dict.fromkeys(["email", "idn-email"], "ann@example.com"),
    **dict.fromkeys(["hostname", "idn-hostname"], "example.com"),
    **dict.fromkeys(["uri", "iri", "uri-reference", "iri-reference", "uri-template"], "note://a"),
}


@pytest.mark.parametrize("draft", DRAFTS)
def test_every_standard_format_is_checked_under_every_draft(draft):
    for name, sound in FORMATS.items():
        assert violation(draft | {"format": name}, sound) is None
        assert name in violation(draft | {"format": name}, "{( \\ x")
    assert violation(draft | {"format": "colour"}, "{( \\ x") is None


def test_a_format_is_checked_behind_a_reference():
    assert "uuid" in violation(DRAFTS[2] | REFERENCE | {"$defs": {"name": {"format": "uuid"}}}, "7")


def test_a_tool_may_take_what_its_formats_standard_does_not():
    schema = parameters_schema({"properties": {"at": {"type": "string", "format": "date-time"}}})
    assert require_valid(schema, {"at": "2026-01-31T10:00"}) == {"at": "2026-01-31T10:00"}


@pytest.mark.parametrize("reference", ["#/$defs/My%20Count", "#/properties/first"])
def test_any_pointer_gives_an_argument_its_type(reference):
    properties = {"first": {"type": "integer"}, "second": {"$ref": reference}}
    schema = {
        "type": "object",
        "properties": properties,
        "$defs": {"My Count": {"type": "integer"}},
    }
    assert fit_arguments(schema, {"second": "7"}) == {"second": 7}
    signature, _ = functions._from_schema(schema)
    assert {"type": "integer"} in signature.parameters["second"].annotation.__metadata__[
        0
    ].json_schema["anyOf"]
