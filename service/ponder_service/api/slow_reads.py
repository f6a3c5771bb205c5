"""Reads whose cost grows with a tenant's data take turns, so that they starve nothing else."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

from fastapi import Depends, Request

from ponder_service.api.context import Reader
from ponder_service.api.problems import RateLimited

AT_ONCE = 5
"""About half of a process's connections, and an eighth of its threads."""
AT_ONCE_FOR_A_TENANT = 3
PATIENCE_SECONDS = 30


class SlowReads:
    """A read that waits for its turn holds no connection and no thread."""

    def __init__(self) -> None:
        self._shared = asyncio.Semaphore(AT_ONCE)
        self._own: defaultdict[int, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(AT_ONCE_FOR_A_TENANT)
        )

    async def enter(self, tenant_id: int, held: AsyncExitStack) -> None:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                # In this order, a tenant's backlog never stands in the shared line.
                await held.enter_async_context(self._own[tenant_id])
                await held.enter_async_context(self._shared)
        except TimeoutError:
            raise RateLimited("Too many slow reads are open at once.", 5) from None


async def _take_turn(request: Request, caller: Reader) -> AsyncIterator[None]:
    async with AsyncExitStack() as held:
        # A preview is a read too, and may wait for an MCP server.
        if request.method == "GET" or request.url.path.endswith("/previews"):
            await request.app.state.slow_reads.enter(caller.tenant.id, held)
        yield


IN_TURN = Depends(_take_turn, scope="function")
"""For a route, or for all the reads of a router. The turn ends before the response is sent."""
