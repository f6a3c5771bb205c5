"""What an MCP server means by an HTTP status, which the SDK does not pass on."""

import json
from contextlib import suppress
from uuid import uuid4

import httpx2
from mcp.client.oauth import Challenge, OAuthError

_SESSION = "mcp-session-id"


class BadStatus(httpx2.RequestError):
    """The SDK hides a response's status, but hands on a `RequestError` as a failure's cause."""

    def __init__(self, response: httpx2.Response) -> None:
        super().__init__(f"HTTP {response.status_code}", request=response.request)
        self.status = response.status_code


class SessionRefused(BadStatus):
    """The server did not take a call up, and a new session may fare better."""


async def check_status(
    client: httpx2.AsyncClient, has_oauth: bool, response: httpx2.Response
) -> None:
    """Runs before the SDK can follow a redirect. Statuses that the protocol uses are left to it."""
    status, request = response.status_code, response.request
    if status < 300 or (has_oauth and Challenge.from_response(response, str(request.url))):
        return  # After a challenge, the SDK gets a new token and sends the request again.
    method = method_of(request)
    is_in_a_session = method == "tools/call" and _SESSION in request.headers
    if is_in_a_session and response.is_client_error and await _refuses_session(client, response):
        raise SessionRefused(response)
    # An older server may answer the probe for the newer protocol with any error at all.
    is_refusal = method != "server/discover" and (status in (401, 403, 429) or status >= 500)
    if status < 400 or is_refusal:
        raise BadStatus(response)


def method_of(request: httpx2.Request) -> str | None:
    return json.loads(request.content).get("method") if request.method == "POST" else None


async def _refuses_session(client: httpx2.AsyncClient, response: httpx2.Response) -> bool:
    """The protocol has 404 for a session that is gone, but servers use 400, 401, 410 and more."""
    request = response.request
    if response.status_code in (404, 413, 429):
        return response.status_code == 404
    if not await _answers(response, json.loads(request.content)["id"]):
        return True
    # An error under the call's own ID may come from the tool. Then the session still takes a ping.
    ping = {"jsonrpc": "2.0", "id": str(uuid4()), "method": "ping"}
    names = ("accept", "mcp-protocol-version", _SESSION)
    headers = {name: request.headers[name] for name in names if name in request.headers}
    try:
        async with client.stream("POST", request.url, json=ping, headers=headers) as answer:
            return answer.status_code == response.status_code
    except BadStatus as refusal:
        return refusal.status == response.status_code
    except (httpx2.RequestError, OAuthError):  # Passed on, it would say that the call never left.
        return False


async def _answers(response: httpx2.Response, call_id: object) -> bool:
    with suppress(ValueError):
        body = json.loads(await response.aread())
        return isinstance(body, dict) and body.get("id") == call_id
    return False
