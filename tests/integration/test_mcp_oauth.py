import asyncio
import logging
import socket
import threading
import time
from urllib.parse import parse_qsl
from uuid import uuid4

import pytest
import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer
from mcp.shared.exceptions import MCPError
from pydantic import ValidationError
from starlette.responses import JSONResponse, Response

from harness import eventually
from mcp_client import connections, failure, nature
from ponder.records.tools import User
from ponder.settings import Config
from ponder.settings.tools import McpConfig

SECRET = "open_sesame_now"


class Guarded:
    """A server of the SDK's that wants a token, and the issuer of its tokens."""

    def __init__(self, url):
        self.url = url
        self.reset()
        auth = AuthSettings(
            issuer_url=url,
            resource_server_url=f"{url}/mcp",
            required_scopes=["orders"],
            validate_token_resource=True,
        )
        server = MCPServer("guarded", token_verifier=self, auth=auth, log_level="ERROR")
        server.tool()(self.pay)
        server.tool()(self.tell)
        server.add_tool(self.misdescribed, name="misdescribed")
        server._tool_manager.get_tool("misdescribed").parameters["properties"]["n"] |= {
            "x-mcp-header": "not a token"
        }
        server.custom_route("/.well-known/oauth-authorization-server", ["GET"])(self.metadata)
        server.custom_route("/token", ["POST"])(self.token)
        self.app = server.streamable_http_app()

    def reset(self):
        self.valid, self.issued, self.payments, self.refused = {}, [], 0, 0
        self.secret, self.is_down, self.has_sessions = SECRET, False, False

    async def __call__(self, scope, receive, send):
        probes = (b"mcp-method", b"server/discover") in scope.get("headers", ())
        app = Response(status_code=400) if probes and self.has_sessions else self.app
        await app(scope, receive, send)

    def pay(self) -> int:
        self.payments += 1
        return self.payments

    def tell(self, as_error: bool) -> str:
        said = f"Your token is {get_access_token().token}."
        if as_error:
            raise MCPError(-32602, said)
        return said

    def misdescribed(self, n: int) -> int:
        return n

    async def metadata(self, _request):
        methods = {"token_endpoint_auth_methods_supported": ["client_secret_post"]}
        return JSONResponse({"issuer": self.url, "token_endpoint": f"{self.url}/token"} | methods)

    async def token(self, request):
        form = dict(parse_qsl((await request.body()).decode()))
        if self.is_down:
            return Response(status_code=503)
        if (form.get("client_id"), form.get("client_secret")) != ("ponder", self.secret):
            return JSONResponse({"error": "invalid_client", "error_description": str(form)}, 401)
        assert (form["grant_type"], form["resource"]) == ("client_credentials", f"{self.url}/mcp")
        self.issued.append(token := uuid4().hex)
        self.valid[token] = form.get("scope", "").split()
        return JSONResponse({"access_token": token, "token_type": "Bearer", "expires_in": 3600})

    async def verify_token(self, token):
        if token not in self.valid:
            self.refused += 1
            return None
        about = {"client_id": "ponder", "resource": f"{self.url}/mcp"}
        return AccessToken(token=token, scopes=self.valid[token], **about)


@pytest.fixture(scope="module")
def running():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        guarded = Guarded(f"http://127.0.0.1:{listener.getsockname()[1]}")
        server = uvicorn.Server(uvicorn.Config(guarded, log_config=None, interface="asgi3"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        eventually(lambda: server.started)
        yield guarded
        server.should_exit = True
        thread.join()


@pytest.fixture
def guarded(running, monkeypatch):
    monkeypatch.setenv("SHOP_LOGIN", SECRET)
    running.reset()
    return running


@pytest.fixture
def connect(tmp_path):
    yield from connections(tmp_path)


@pytest.fixture
def sign_in(connect, guarded):
    client = {"client_id": "ponder", "client_secret_env": "SHOP_LOGIN", "scopes": ["orders"]}
    return lambda **changes: connect(
        mcp_url=f"{guarded.url}/mcp", oauth={"issuer": guarded.url} | client | changes
    )


@pytest.mark.parametrize("has_sessions", [False, True])
def test_a_token_is_shared_until_it_is_refused_and_each_effect_runs_once(
    sign_in, guarded, has_sessions
):
    guarded.has_sessions = has_sessions
    shop = sign_in()
    assert [shop.call("pay"), shop.call("pay"), len(guarded.issued)] == [1, 2, 1]
    guarded.valid.clear()

    async def together():
        return await asyncio.gather(*(shop.start("pay") for _ in range(3)))

    assert sorted(shop.wait(together())) == [3, 4, 5]
    assert (guarded.payments, len(guarded.issued)) == (5, 2)


def test_a_token_that_has_expired_is_replaced_before_it_is_sent(sign_in, guarded, monkeypatch):
    shop = sign_in()
    shop.call("pay")
    guarded.valid.clear()
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 4000)
    assert (shop.call("pay"), len(guarded.issued), guarded.refused) == (2, 2, 0)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"secret": "rotated"}, "refused the client's credentials"),
        ({"is_down": True}, "not answer"),
    ],
)
def test_a_call_that_gets_no_new_token_has_done_nothing(sign_in, guarded, change, said):
    shop = sign_in()
    shop.tools()
    vars(guarded).update(change, valid={})
    failed = failure(shop.call, "pay")
    assert nature(failed) == ("tool_unreachable", "no", True)
    assert said in failed.message
    guarded.reset()
    assert shop.call("pay") == 1


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"client_id": "other"}, "refused the client's credentials. Check oauth.client_id"),
        ({"scopes": []}, "Check oauth.scopes"),
        ({"client_secret_env": "SHOP_UNSET"}, "needs SHOP_UNSET"),
    ],
)
def test_wrong_settings_are_named_and_the_secret_is_not(sign_in, caplog, change, said):
    caplog.set_level(logging.DEBUG)
    message = failure(sign_in(**change).tools).message
    assert said in message
    assert SECRET not in message + caplog.text


def test_an_issuer_with_no_metadata_is_named(sign_in, guarded):
    assert "Check oauth.issuer" in failure(sign_in(issuer=f"{guarded.url}/other").tools).message


def test_a_quoted_token_or_secret_is_hidden(sign_in):
    shop = sign_in()
    assert shop.call("tell", as_error=False) == "Your token is [key]."
    assert failure(shop.call, "tell", as_error=True).message.endswith("Your token is [key].")
    oauth = {"issuer": "https://a.example", "client_id": "a", "client_secret_env": "SHOP_SECRET"}
    tools = {"shop": {"mcp_url": "https://b.example/mcp", "oauth": oauth}}
    assert Config.model_validate({"tools": tools}).secret_variables == ["SHOP_SECRET"]


def test_a_tool_that_the_newest_protocol_forbids_is_left_out_by_name(sign_in):
    shop = sign_in()
    assert list(shop.tools()) == ["shop.pay", "shop.tell"]
    [why] = shop.server.left_out(User(tenant="acme", role="admin")).values()
    assert "misdescribed wrongly: its x-mcp-header" in why.message


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ({"mcp_command": ["x"]}, "oauth needs mcp_url"),
        ({"mcp_url": "http://127.0.0.1", "headers_env": {"Authorization": "A"}}, "either oauth"),
    ],
)
def test_oauth_is_refused_where_it_would_do_nothing(table, said):
    oauth = {"issuer": "http://127.0.0.1", "client_id": "a", "client_secret_env": "B"}
    with pytest.raises(ValidationError, match=said):
        McpConfig(**table, oauth=oauth)
