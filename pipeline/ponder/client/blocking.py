"""The client for code without asyncio. It runs the asynchronous one on a background loop."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from functools import cache, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from ponder.client.asynchronous import AsyncClient, JobId
from ponder.records.event import Event

P = ParamSpec("P")
T = TypeVar("T")

_STARTING = threading.Lock()


@cache
def _loop(_process: int) -> asyncio.AbstractEventLoop:
    """One for each process, because a thread does not survive a fork."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="ponder-client", daemon=True).start()
    return loop


def _finish(work: Awaitable[T]) -> T:
    async def as_coroutine() -> T:
        return await work

    with _STARTING:
        loop = _loop(os.getpid())
    future = asyncio.run_coroutine_threadsafe(as_coroutine(), loop)
    try:
        return future.result()
    finally:
        future.cancel()  # for Ctrl-C


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Awaitable[T]],
) -> Callable[Concatenate["Client", P], T]:
    @wraps(method)
    def call(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _finish(method(client._async, *args, **kwargs))

    return call


class Client:
    """The client for code without asyncio. Use it in `with`, or call `close`.

    It has every method of `AsyncClient`, without `await`. Threads may share one client.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, retries: int = 5
    ) -> None:
        self._async = AsyncClient(url, api_key, retries=retries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _blocking(AsyncClient.close)
    submit = _blocking(AsyncClient.submit)
    run = _blocking(AsyncClient.run)
    fork = _blocking(AsyncClient.fork)
    agent = _blocking(AsyncClient.agent)
    get = _blocking(AsyncClient.get)
    wait = _blocking(AsyncClient.wait)
    jobs = _blocking(AsyncClient.jobs)
    steps = _blocking(AsyncClient.steps)
    cancel = _blocking(AsyncClient.cancel)
    resume = _blocking(AsyncClient.resume)
    approve = _blocking(AsyncClient.approve)
    reject = _blocking(AsyncClient.reject)
    tool_result = _blocking(AsyncClient.tool_result)
    answer = _blocking(AsyncClient.answer)
    feedback = _blocking(AsyncClient.feedback)
    evidence = _blocking(AsyncClient.evidence)
    usage = _blocking(AsyncClient.usage)
    models = _blocking(AsyncClient.models)
    modes = _blocking(AsyncClient.modes)
    tools = _blocking(AsyncClient.tools)
    memories = _blocking(AsyncClient.memories)
    forget = _blocking(AsyncClient.forget)
    routes = _blocking(AsyncClient.routes)
    route = _blocking(AsyncClient.route)
    _send = _blocking(AsyncClient._send)

    def stream(self, job_id: JobId, *, after: int = 0) -> Iterator[Event]:
        """Yield each event after number `after`, once and in order, until the job ends."""
        events = self._async.stream(job_id, after=after)
        while event := _finish(anext(events, None)):
            try:
                yield event
            except GeneratorExit:
                _finish(events.aclose())
                raise
