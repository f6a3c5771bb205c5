"""Why an MCP server could not be used."""

import httpx2
from mcp import types
from mcp.client.oauth import OAuthError, OAuthUnavailableError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from ponder.tools.mcp.refusals import BadStatus, SessionRefused

_CHECK_THE_CLIENT = "Check oauth.client_id, and the secret that oauth.client_secret_env names"
_BY_OAUTH_CODE = {
    "invalid_client": f"its OAuth issuer refused the client's credentials. {_CHECK_THE_CLIENT}",
    "unauthorized_client": "its OAuth issuer denies this client the client credentials grant",
    "unsupported_grant_type": "its OAuth issuer does not have the client credentials grant",
    "invalid_scope": "its OAuth issuer refused the scopes. Check oauth.scopes",
    "insufficient_scope": "it needs a scope that the token lacks. Check oauth.scopes",
    "invalid_target": "its OAuth issuer does not know it. Check oauth.resource",
}
_BY_OAUTH_REASON = {
    "token_request_refused": f"its OAuth issuer refused to give a token. {_CHECK_THE_CLIENT}",
    "new_token_rejected": "it refused a new token. Check oauth.issuer and oauth.resource",
    "metadata_not_found": "its OAuth issuer publishes no metadata. Check oauth.issuer",
    "issuer_mismatch": "its OAuth issuer's metadata names another issuer. Check oauth.issuer",
    "resource_mismatch": "its OAuth metadata names another address. Set oauth.resource",
    "insecure_server_url": "OAuth needs HTTPS, unless oauth.allow_http is set",
}


def cause_of(error: BaseException) -> str:
    """In our own words, because the libraries' may quote an address or a header."""
    match error:
        case BaseExceptionGroup():
            return cause_of(error.exceptions[0])
        case ConnectionClosedError() if error.__cause__:
            return cause_of(error.__cause__)
        case OAuthError():
            return _why_no_access(error)
        case SessionRefused(status=status):
            return f"it has restarted or ended the session (HTTP {status})"
        case BadStatus(status=status) if status < 400:
            return f"it answered with a redirect (HTTP {status}), and redirects are not followed"
        case BadStatus(status=status):
            return f"it answered HTTP {status}"
        case TimeoutError() | httpx2.TimeoutException():
            return "it did not answer in time"
        case httpx2.ConnectError():
            return "no connection could be made to its address"
        case httpx2.LocalProtocolError() | UnicodeEncodeError():
            return "one of its headers has a value that HTTP does not allow"
        case ConnectionClosedError() | httpx2.RequestError():
            return "it exited or closed the connection"
        case SessionNotFoundError():
            return "it has restarted or ended the session"
        case MCPError(code=types.HEADER_MISMATCH):
            return "its tools have changed since they were listed"
        case OSError(strerror=str(reason)):
            return f"it could not be started ({reason})"
        case MCPError(code=code):
            return f"it did not answer as an MCP server does (error {code})"
        case _:
            return f"it did not answer as an MCP server does ({type(error).__name__})"


def _why_no_access(error: OAuthError) -> str:
    """Never with the issuer's own words, in which some quote the secret."""
    if isinstance(error, OAuthUnavailableError):
        return "it or its OAuth issuer did not answer when a token was sought"
    return (
        _BY_OAUTH_CODE.get(error.error_code or "")
        or _BY_OAUTH_REASON.get(error.reason)
        or f"no OAuth token could be had for it ({error.reason})"
    )
