import json
import sys
from contextlib import ExitStack, closing

import pytest

import mcp_by_hand
from mcp_by_hand import FINE, Script, listening
from mcp_client import CONTEXT, connections, failure, nature
from ponder.records.tools import User
from ponder.settings import Config
from ponder.tools.toolbox import Toolbox

USER = User(tenant="acme", role="submitter")


@pytest.fixture
def connect(tmp_path):
    yield from connections(tmp_path)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda script: stack.enter_context(listening(script))


def nested(levels):
    schema = {"type": "string"}
    for _ in range(levels):
        schema = {"type": "object", "properties": {"in": schema}}
    return schema


CITY = {"properties": {"city": {"type": "string"}}}
MENDED = [
    {"name": "noargs", "inputSchema": {}},
    {"name": "absent"},
    {"name": "php", "inputSchema": {"type": "object", "properties": [], "required": None}},
    {"name": "trimmings", "description": 7, "annotations": "x", "outputSchema": [], "icons": 1},
    {"name": "snake", "input_schema": CITY},
    {"name": "quoted", "inputSchema": json.dumps(CITY)},
    {"name": "deep", "inputSchema": {"properties": CITY["properties"] | {"in": nested(150)}}},
]
UNUSABLE = [None, {"inputSchema": {}}, {"name": 7}, {"name": "odd", "inputSchema": 7}]


@pytest.mark.parametrize("transport", ["stdio", "json", "events"])
def test_a_malformed_entry_is_mended_or_left_out_with_its_cause(serve, tmp_path, transport):
    tools = [
        *UNUSABLE,
        FINE | {"description": "Old."},
        FINE,
        *MENDED,
        {"name": "fine", "inputSchema": 7},
    ]
    (tmp_path / "script").write_text(json.dumps({"tools": tools}))
    table = {"mcp_command": [sys.executable, "-P", mcp_by_hand.__file__, str(tmp_path / "script")]}
    if transport != "stdio":
        table = {"mcp_url": serve(Script(tools, as_events=transport == "events"))}
    with closing(Toolbox(Config(tools={"shop": table}))) as toolbox:
        offer = toolbox.offer(["shop"], USER)
        assert list(offer.tools) == [f"shop.{each['name']}" for each in [FINE, *MENDED]]
        for name in ("snake", "quoted", "deep"):
            assert offer.tools[f"shop.{name}"].parameters["properties"]["city"] == {
                "type": "string"
            }
        assert toolbox.start(offer.tools["shop.fine"].run({}, CONTEXT)).result() == "done"
        assert {name: why.message.partition(": ")[2] for name, why in offer.missing.items()} == {
            "shop.(entry 1)": "it is not an object.",
            "shop.(entry 2)": "it has no name.",
            "shop.(entry 3)": "its name is 7.",
            "shop.odd": "its inputSchema is not an object.",
            "shop.fine (an earlier entry)": "a later entry has the same name.",
        }
        assert not toolbox.offer(["shop.fine"], USER).missing
        [why] = toolbox.offer(["shop.odd"], USER).missing.values()
        assert "inputSchema" in why.message


def test_a_left_out_entry_is_not_named_to_a_tenant_that_may_not_use_it(connect, serve):
    url = serve(Script([FINE, {"name": "odd", "inputSchema": 7}]))
    shop = connect(mcp_url=url, each={"odd": {"tenants": ["other"]}})
    shop.tools()
    assert not shop.server.left_out(USER)
    assert list(shop.server.left_out(User(tenant="other", role="admin"))) == ["shop.odd"]


def test_half_a_character_in_a_description_is_replaced(connect, serve):
    url = serve(Script([FINE | {"description": "Cut \ud83d"}]))
    assert connect(mcp_url=url).tools()["shop.fine"].description == "Cut \ufffd"


def texts(*said):
    return [{"type": "text", "text": each} for each in said]


BODY = {"type": "resource", "resource": {"uri": "note://a", "text": "BODY"}}


@pytest.mark.parametrize(
    ("content", "structured", "value"),
    [
        ([*texts("Found."), BODY], {"size": 12}, {"size": 12, "content": "Found.\nBODY"}),
        (texts('{\n"b": 2.0, "a": 1}'), {"a": 1, "b": 2}, {"a": 1, "b": 2}),
        (texts('{"a": 1}', "Stale."), {"a": 1}, {"a": 1, "content": "Stale."}),
        (texts('{"a": true}'), {"a": 1}, {"a": 1, "content": '{"a": true}'}),
        (texts("x", '{"n": 1}'), {"result": ["x", {"n": 1}]}, ["x", {"n": 1}]),
        (texts("Body"), {"content": "Body"}, {"content": "Body"}),
        (texts("Other"), {"content": "Body"}, {"content": "Body", "_content": "Other"}),
        (texts("In euros."), {"result": 3}, {"result": 3, "content": "In euros."}),
        (None, [1, 2], [1, 2]),
    ],
)
def test_a_result_keeps_both_halves_and_repeats_neither(connect, serve, content, structured, value):
    url = serve(Script(result={"content": content, "structuredContent": structured}))
    assert connect(mcp_url=url).call("fine") == value


@pytest.mark.parametrize(
    ("content", "start"),
    [([], ""), (texts('{"code":7}'), ""), ([BODY], "BODY\n"), (texts("x" * 50_000), "x" * 4500)],
    ids=["alone", "repeated", "beside", "long"],
)
def test_a_failure_keeps_both_halves(connect, serve, content, start):
    result = {"isError": True, "content": content, "structuredContent": {"code": 7}}
    message = failure(connect(mcp_url=serve(Script(result=result))).call, "fine").message
    assert message.startswith(start)
    assert message.endswith('{"code": 7}')
    assert message.count("code") == 1


def error(call_id, code=-32000):
    return f'{{"jsonrpc": "2.0", "id": {call_id}, "error": {{"code": {code}, "message": "No."}}}}'


@pytest.mark.parametrize(
    "refusal",
    [
        (400, error("null")),
        (400, error("ID", -32602)),
        (400, '{"error": "unknown session"}'),
        (400, "<h1>Bad Request</h1>", "text/html"),
        (400, ""),
        (401, error("ID")),
        (404, "[]"),
        (410, "Gone", "text/plain"),
    ],
)
def test_a_refused_session_is_replaced_and_the_tool_runs_once(connect, serve, refusal):
    script = Script(refusal=refusal)
    shop = connect(mcp_url=serve(script))
    shop.tools()
    script.session = "second"
    assert nature(failure(shop.call, "fine")) == ("tool_unreachable", "no", True)
    assert (shop.call("fine"), script.runs) == ("done", 1)


@pytest.mark.parametrize(
    ("answer", "ran"),
    [
        ((400, error("ID", -32602)), "yes"),
        ((400, error("ID", -32603)), "maybe"),
        ((200, "id: 1\nretry: 1\ndata:\n\n", "text/event-stream"), "maybe"),
    ],
    ids=["its own error", "an internal error", "a refusal to resume the answer"],
)
def test_a_call_that_was_taken_up_is_never_said_to_have_done_nothing(connect, serve, answer, ran):
    script = Script(after_running=answer)
    assert (failure(connect(mcp_url=serve(script)).call, "fine").ran, script.runs) == (ran, 1)
