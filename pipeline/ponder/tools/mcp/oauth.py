"""OAuth's client credentials for an MCP server. The SDK gets, keeps and renews the tokens."""

import json
from collections import deque
from typing import Any

import httpx2
from mcp.client import MCPMessage, SendNext
from mcp.client.oauth import ClientCredentialsAuth
from mcp.shared.exceptions import MCPError

from ponder.settings.tools import OAuthConfig
from ponder.tools.tool import from_environment

_TOKENS_KEPT = 16
"""A slow call may be answered after its token has been replaced."""
_SHORTEST = 8
"""A shorter token would match ordinary text."""


class Credentials:
    def __init__(self, url: str, config: OAuthConfig) -> None:
        self._url = url
        self._config = config
        self._secret = from_environment(config.client_secret_env)
        self._tokens: deque[str] = deque(maxlen=_TOKENS_KEPT)

    def auth(self) -> httpx2.Auth:
        """It sends a request again only after a challenge, with which a server has done nothing."""
        return ClientCredentialsAuth(
            self._url,
            issuer=self._config.issuer,
            client_id=self._config.client_id,
            client_secret=self._secret,
            scopes=self._config.scopes,
            resource=self._config.resource,
            allow_insecure_http=self._config.allow_http,
        )

    async def note_token(self, request: httpx2.Request) -> None:
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if len(token) >= _SHORTEST and token not in self._tokens:
            self._tokens.append(token)

    async def hide(self, message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
        """Middleware, for a server that quotes its token in a result or an error."""
        try:
            result = await call_next(message)
        except MCPError as error:
            error.error.message = self._without_tokens(error.message)
            raise
        hidden: dict[str, Any] = json.loads(self._without_tokens(json.dumps(result)))
        return hidden

    def _without_tokens(self, text: str) -> str:
        for token in self._tokens:
            text = text.replace(token, "[key]")
        return text
