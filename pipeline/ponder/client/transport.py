"""Sends the clients' requests, and repeats those that are safe to repeat."""

import asyncio
import json
import os
import random
from typing import Any, Self
from urllib.parse import quote

import httpx

from ponder.errors import PonderError, Unavailable

_LONGEST_PAUSE_SECONDS = 60


class Refused(Unavailable):
    """The server turned a request away for now, without acting on it."""

    def __init__(self, code: str, message: str, retry_after: float) -> None:
        super().__init__(code, message)
        self.retry_after = retry_after


def segment(name: object) -> str:
    """As one part of a path, even if it is `..`."""
    if not (text := str(name)):
        raise PonderError("invalid_request", "A name or an ID is empty.")
    return quote(text, safe="", errors="replace").replace(".", "%2E")


class Transport:
    def __init__(self, url: str, api_key: str, retries: int) -> None:
        self.retries = retries
        headers = {"Authorization": f"Bearer {api_key}", "Content-Type": "application/json"}
        # The server sends something at least every 30 s, on a stream and on a long poll.
        self.http = httpx.AsyncClient(
            base_url=url, headers=headers, timeout=httpx.Timeout(60, connect=5)
        )

    @classmethod
    def to(cls, url: str | None, key: str | None, variable: str, retries: int) -> Self:
        """By default, to `PONDER_URL` with the key in `variable`."""
        url = url or os.environ.get("PONDER_URL")
        key = (key or os.environ.get(variable, "")).strip()
        if not url or not key:
            raise PonderError("invalid_setting", f"Set both PONDER_URL and {variable}.")
        if not (key.isascii() and key.isprintable()):
            raise PonderError("invalid_setting", "The API key has characters that no key has.")
        return cls(url, key, retries)

    async def send(
        self,
        method: str,
        path: str,
        *,
        body: Any = None,
        query: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
        repeatable: bool = True,
    ) -> Any:
        """A request that is not `repeatable` is sent again only if it surely had no effect."""
        request = self.http.build_request(
            method,
            path,
            content=None if body is None else json.dumps(body, default=str),
            params={name: value for name, value in (query or {}).items() if value is not None},
            headers=headers,
        )
        failures = 0
        while True:
            try:
                response = await self.http.send(request)
                await self.check(response)
                return response.json()
            except (httpx.TransportError, Unavailable) as error:
                failures += 1
                harmless = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | Refused)
                await self.pause(error, failures if repeatable or harmless else self.retries + 1)
            except ValueError:
                raise PonderError("bad_response", "The server's reply is not JSON.") from None

    async def check(self, response: httpx.Response) -> None:
        """Raise the problem that a response reports, if it reports one."""
        if response.is_success:
            return
        try:
            problem = json.loads(await response.aread())
            code, detail = problem["code"], problem["detail"]
        except (ValueError, KeyError, TypeError):
            code, detail = "bad_response", f"The server answered {response.status_code}."
        if response.status_code == 429:
            asked = response.headers.get("Retry-After", "")
            raise Refused(code, detail, float(asked) if asked.isdigit() else 0)
        raise (Unavailable if response.is_server_error else PonderError)(code, detail)

    async def pause(self, error: Exception, failures: int) -> None:
        """Wait before the next try, or raise if there is to be none."""
        if failures > self.retries:
            if isinstance(error, PonderError):
                raise error
            where = self.http.base_url.copy_with(userinfo=b"")
            cause = str(error) or type(error).__name__
            raise Unavailable(
                "api_unreachable",
                f"Cannot reach Ponder at {where}: {cause}. "
                "Check that it is running, and check PONDER_URL.",
            ) from error
        backoff = 0.25 * 2 ** min(failures, 8) * random.uniform(0.5, 1)
        asked = error.retry_after if isinstance(error, Refused) else 0
        await asyncio.sleep(min(max(backoff, asked), _LONGEST_PAUSE_SECONDS))
