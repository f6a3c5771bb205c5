import asyncio
import socket
import subprocess
import sys

import psutil
import pytest
from mcp.types import INTERNAL_ERROR, INVALID_PARAMS

from harness import ROOT, eventually
from mcp_client import connections, failure, nature
from media import image_part
from ponder.tools.mcp import connection, listing

COMMAND = [sys.executable, "-P", str(ROOT / "tests" / "mcp_server.py")]


class Listening:
    """The test server over HTTP, which can be started again on the same port."""

    def __init__(self, folder):
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None

    def start(self):
        self.process = subprocess.Popen([*COMMAND, str(self.port)], cwd=self.folder)
        eventually(self._answers)

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    server = Listening(tmp_path_factory.mktemp("mcp"))
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture
def connect(tmp_path):
    yield from connections(tmp_path)


@pytest.mark.parametrize("path", [None, "/mcp", "/old"])
def test_every_page_of_tools_is_listed_and_calls_share_a_connection(connect, shared, path):
    shop = connect(mcp_url=shared.url + path) if path else connect(mcp_command=COMMAND)
    tools = shop.tools()
    assert len(tools) == 7
    assert tools["shop.add"].description == "Add two numbers."
    assert tools["shop.add"].parameters["required"] == ["a", "b"]

    async def beside_a_call_that_is_cancelled():
        slow = asyncio.create_task(shop.start("slow", seconds=600))
        sums = await asyncio.gather(*(shop.start("add", a=n, b=1) for n in range(10)))
        slow.cancel()
        return sums

    before = shop.call("about")
    assert before["key"] == "use-1"
    assert shop.wait(beside_a_call_that_is_cancelled()) == list(range(1, 11))
    assert shop.call("about") == before
    assert shop.call("picture") == ["A dot:", image_part(b"dot")]
    failed = failure(shop.call, "fail")
    assert nature(failed) == ("tool_failed", "yes", False)
    assert "the shelf is empty" in failed.message


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["effect", "effect", "effect"]),
        ({"trust_hints": True}, ["read", "idempotent", "effect"]),
        ({"trust_hints": True, "safety": "effect"}, ["effect", "effect", "effect"]),
        (
            {"trust_hints": True, "each": {"add": {"safety": "effect"}, "about": {"cost_usd": 1}}},
            ["effect", "idempotent", "effect"],
        ),
    ],
)
def test_hints_count_only_when_trusted_and_not_overruled(connect, shared, settings, expected):
    tools = connect(mcp_url=f"{shared.url}/mcp", timeout_seconds=7, **settings).tools()
    configs = [tools[f"shop.{name}"].config for name in ("add", "about", "append")]
    assert [config.safety for config in configs] == expected
    assert {config.timeout_seconds for config in configs} == {7}


def test_a_list_that_repeats_or_is_too_long_is_cut_short(connect, shared, monkeypatch, caplog):
    (shared.folder / "endless").touch()
    try:
        assert len(connect(mcp_url=f"{shared.url}/mcp").tools()) == 7
    finally:
        (shared.folder / "endless").unlink()
    monkeypatch.setattr(listing, "MAX_TOOLS", 3)
    assert len(connect(mcp_url=f"{shared.url}/mcp").tools()) == 3
    assert "Its first 3 tools are used" in caplog.text


def test_headers_come_from_the_environment(connect, shared, monkeypatch):
    shop = connect(mcp_url=f"{shared.url}/mcp", headers_env={"X-Token": "SHOP_TOKEN"})
    assert nature(failure(shop.tools)) == ("missing_key", "no", False)
    monkeypatch.setenv("SHOP_TOKEN", "sesame")
    assert shop.call("about")["token"] == "sesame"


@pytest.mark.parametrize(
    ("status", "cause"), [(307, "redirects are not followed"), (401, "HTTP 401"), (503, "HTTP 503")]
)
def test_a_refusal_is_explained_without_the_address(connect, shared, status, cause):
    failed = failure(connect(mcp_url=f"{shared.url}/status/{status}").tools)
    assert nature(failed) == ("tool_unreachable", "no", True)
    assert "'shop'" in failed.message
    assert cause in failed.message
    assert "127.0.0.1" not in failed.message


@pytest.mark.parametrize(
    ("code", "settings", "ran"),
    [
        (500, {}, "maybe"),
        (INTERNAL_ERROR, {}, "maybe"),
        (INTERNAL_ERROR, {"fails_cleanly": True}, "yes"),
        (INTERNAL_ERROR, {"each": {"add": {"safety": "read"}}}, "yes"),
        (INVALID_PARAMS, {}, "yes"),
    ],
)
def test_a_server_that_breaks_during_an_effect_may_have_acted(connect, shared, code, settings, ran):
    shop = connect(mcp_url=f"{shared.url}/mcp", **settings)
    (shared.folder / "broken").write_text(str(code))
    try:
        assert failure(shop.call, "add", a=1, b=2).ran == ran
    finally:
        (shared.folder / "broken").unlink()


def test_a_child_is_restarted_and_does_not_outlive_its_server(
    connect, tmp_path, monkeypatch, capfd
):
    monkeypatch.setenv("SHOP_GIVEN", "1")
    monkeypatch.setenv("SHOP_SECRET", "1")
    shop = connect(mcp_command=COMMAND, pass_env=["SHOP_GIVEN"])
    first = shop.call("about")
    assert (first["folder"], first["variables"]) == (str(tmp_path), ["SHOP_GIVEN"])

    died = failure(shop.call, "append_and_die", path="log", line="once")
    assert nature(died) == ("tool_unreachable", "maybe", True)

    idle = shop.call("about")["pid"]
    psutil.Process(idle).kill()
    eventually(lambda: shop.wait(asyncio.sleep(0.05)) or not psutil.pid_exists(idle))
    shop.wait(asyncio.sleep(0.05))
    assert shop.call("append", path="log", line="twice") == "appended"
    assert (tmp_path / "log").read_text() == "once\ntwice\n"

    last = shop.call("about")["pid"]

    async def closed_during_a_call():
        slow = asyncio.create_task(shop.start("slow", seconds=600))
        await shop.start("add", a=1, b=1)
        await shop.server.close()
        await slow

    assert failure(shop.wait, closed_during_a_call()).ran == "maybe"
    assert not psutil.pid_exists(last)
    assert nature(failure(shop.call, "about")) == ("tool_unreachable", "no", True)
    assert capfd.readouterr().out == ""


def test_calls_resume_after_an_http_server_restarts(connect, tmp_path, monkeypatch, request):
    monkeypatch.setattr("ponder.tools.mcp.server.REST_SECONDS", 0)
    monkeypatch.setattr(connection, "LIST_KEPT_SECONDS", 0)
    server = Listening(tmp_path)
    request.addfinalizer(server.stop)
    server.start()
    new, bystander = (connect(mcp_url=f"{server.url}/mcp") for _ in range(2))
    old, lister = (connect(mcp_url=f"{server.url}/old") for _ in range(2))
    for shop in (bystander, old, lister):
        shop.tools()

    died = failure(new.call, "append_and_die", path="log", line="once")
    assert nature(died) == ("tool_unreachable", "maybe", True)
    server.stop()
    for shop in (new, bystander):
        assert nature(failure(shop.call, "add", a=1, b=1)) == ("tool_unreachable", "no", True)

    server.start()
    forgotten = failure(old.call, "append", path="log", line="never")
    assert nature(forgotten) == ("tool_unreachable", "no", True)
    assert len(lister.tools()) == 7
    assert [shop.call("add", a=1, b=1) for shop in (new, bystander, old)] == [2, 2, 2]
    assert (tmp_path / "log").read_text() == "once\n"


def test_a_server_that_is_down_is_left_alone_for_a_while(connect, tmp_path, monkeypatch):
    monkeypatch.setattr("ponder.tools.mcp.server.REST_SECONDS", 600)
    shop = connect(mcp_command=["sh", "-c", "echo started >> starts"])
    for _ in range(3):
        assert "it exited" in failure(shop.tools).message
    assert (tmp_path / "starts").read_text() == "started\n"
    monkeypatch.setattr("ponder.tools.mcp.server.REST_SECONDS", 0)
    failure(shop.tools)
    assert (tmp_path / "starts").read_text() == "started\n" * 2


def test_a_command_that_is_missing_or_silent_is_unreachable(connect, monkeypatch):
    assert "could not be started" in failure(connect(mcp_command=["./absent"]).tools).message
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.2)
    silent = failure(connect(mcp_command=["sh", "-c", "cat > heard"]).tools)
    assert nature(silent) == ("tool_unreachable", "no", True)
    assert "did not answer in time" in silent.message
