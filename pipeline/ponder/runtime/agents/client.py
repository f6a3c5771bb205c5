"""OpenAI clients whose requests never leave the process. Their transport is the stage's engine."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any

import httpx2

from ponder.errors import PonderError

if TYPE_CHECKING:
    from openai import AsyncOpenAI, OpenAI

    from ponder.runtime.agents.endpoint import AgentEndpoint

REFUSAL = "ponder_refusal"
"""Among a response's extensions: the error that it reports."""

_SETTINGS: dict[str, Any] = {
    # A library that copies these into a client of its own reaches nothing.
    "base_url": "http://ponder.invalid/v1",
    "api_key": "unused",
    "max_retries": 0,
}

_Work = Callable[[], httpx2.Response]


def blocking(endpoint: "AgentEndpoint", perform: Callable[[_Work], httpx2.Response]) -> "OpenAI":
    from openai import OpenAI

    transport = httpx2.MockTransport(lambda request: perform(endpoint.prepare(request)))
    return OpenAI(http_client=httpx2.Client(transport=transport, trust_env=False), **_SETTINGS)


def asynchronous(
    endpoint: "AgentEndpoint", perform: Callable[[_Work], Awaitable[httpx2.Response]]
) -> "AsyncOpenAI":
    from openai import AsyncOpenAI

    abandoned: dict[bytes, list[asyncio.Future[httpx2.Response]]] = {}

    async def respond(request: httpx2.Request) -> httpx2.Response:
        """A caller that gives up on a request and sends it again gets the first one's reply."""
        earlier = abandoned.get(request.content)
        reply = (
            earlier.pop() if earlier else asyncio.ensure_future(perform(endpoint.prepare(request)))
        )
        try:
            return await asyncio.shield(reply)
        except asyncio.CancelledError:
            if not reply.cancelled():
                abandoned.setdefault(request.content, []).append(reply)
            raise

    client = httpx2.AsyncClient(transport=httpx2.MockTransport(respond), trust_env=False)
    return AsyncOpenAI(http_client=client, **_SETTINGS)


def refusal_behind(error: BaseException) -> PonderError | None:
    """The error of Ponder's that a library has wrapped in its own, so that its code is kept."""
    for each in _causes(error, set()):
        response = vars(each).get("response")
        if isinstance(response, httpx2.Response) and REFUSAL in response.extensions:
            refusal: PonderError = response.extensions[REFUSAL]
            return refusal
    return None


def _causes(error: BaseException, seen: set[int]) -> Iterator[BaseException]:
    if id(error) not in seen and not isinstance(error, PonderError):
        seen.add(id(error))
        yield error
        inner = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        for cause in filter(None, (*inner, error.__cause__)):
            yield from _causes(cause, seen)
