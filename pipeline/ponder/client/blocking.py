"""The clients for code without asyncio. They run the asynchronous ones on a background loop."""

import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from functools import cache, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from ponder.client.asynchronous import AsyncClient, JobId
from ponder.client.operator import AsyncOperator
from ponder.concurrency import BackgroundLoop
from ponder.records.event import Event

P = ParamSpec("P")
T = TypeVar("T")

_STARTING = threading.Lock()


@cache
def _loop(_process: int) -> BackgroundLoop:
    """One for each process, because a thread does not survive a fork."""
    return BackgroundLoop("ponder-client")


def _finish(work: Awaitable[T]) -> T:
    async def as_coroutine() -> T:
        return await work

    with _STARTING:
        loop = _loop(os.getpid())
    future = loop.submit(as_coroutine())
    try:
        return future.result()
    finally:
        future.cancel()  # for Ctrl-C


def _blocking(
    method: Callable[Concatenate[Any, P], Awaitable[T]],
) -> Callable[Concatenate[Any, P], T]:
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
    users = _blocking(AsyncClient.users)
    user_account = _blocking(AsyncClient.user_account)
    change_user = _blocking(AsyncClient.change_user)
    erase_user = _blocking(AsyncClient.erase_user)
    erase = _blocking(AsyncClient.erase)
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


class Operator:
    """Manages tenants from code without asyncio. It has every method of `AsyncOperator`."""

    def __init__(self, url: str | None = None, key: str | None = None, *, retries: int = 5) -> None:
        self._async = AsyncOperator(url, key, retries=retries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _blocking(AsyncOperator.close)
    add_tenant = _blocking(AsyncOperator.add_tenant)
    tenants = _blocking(AsyncOperator.tenants)
    tenant = _blocking(AsyncOperator.tenant)
    change_tenant = _blocking(AsyncOperator.change_tenant)
    erase_tenant = _blocking(AsyncOperator.erase_tenant)
    usage = _blocking(AsyncOperator.usage)
    issue_key = _blocking(AsyncOperator.issue_key)
    keys = _blocking(AsyncOperator.keys)
    revoke_key = _blocking(AsyncOperator.revoke_key)
    add_webhook = _blocking(AsyncOperator.add_webhook)
    webhooks = _blocking(AsyncOperator.webhooks)
    rotate_webhook = _blocking(AsyncOperator.rotate_webhook)
    remove_webhook = _blocking(AsyncOperator.remove_webhook)
    failed_deliveries = _blocking(AsyncOperator.failed_deliveries)
    resend = _blocking(AsyncOperator.resend)
