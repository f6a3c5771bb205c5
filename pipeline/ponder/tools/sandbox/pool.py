"""A tool that runs a model's Python in Monty, an interpreter with no way to reach the outside."""

import asyncio
import threading
import time
from contextlib import ExitStack
from functools import partial
from typing import Any

from pydantic_monty import Monty

from ponder.concurrency import in_thread
from ponder.settings.tools import SandboxConfig
from ponder.tools.sandbox.failures import MODULES
from ponder.tools.sandbox.run import SandboxRun
from ponder.tools.tool import Tool, ToolContext, ToolFailed

MAX_PROCESSES = 16
MAX_CODE_CHARACTERS = 100_000
_SLACK_SECONDS = 0.4
"""A wait this short costs a program none of its time, and still ends before it is cancelled."""
_CLOSE_SECONDS = 2

_DESCRIPTION = (
    "Run a Python program, and get what it prints and the value of its variable `ans`, or else "
    "of its last expression. Nothing is kept between runs. There are no files and no network, and "
    f"no `yield` or `del`. The only modules are: {MODULES}."
)


class Sandbox:
    """Processes shared by any number of tools. None is started before the first program."""

    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(MAX_PROCESSES)
        self._running: dict[asyncio.Task[dict[str, Any]], SandboxRun] = {}
        self._pool: Monty | None = None
        self._opening = threading.Lock()
        self._stack = ExitStack()
        self._closed = False

    def tool(self, name: str, config: SandboxConfig, *, trace: bool = False) -> Tool:
        return Tool(
            name=name,
            kind="sandbox",
            description=config.description or _DESCRIPTION,
            parameters={
                "type": "object",
                "properties": {"code": {"type": "string", "maxLength": MAX_CODE_CHARACTERS}},
                "required": ["code"],
                "additionalProperties": False,
            },
            config=config,
            run=partial(self._run, config, trace),
        )

    async def close(self) -> None:
        self._closed = True
        for run in self._running.values():
            run.stop()
        if self._running:
            await asyncio.wait(self._running, timeout=_CLOSE_SECONDS)
        if self._pool:
            await in_thread(self._stack.close)

    async def _run(
        self, config: SandboxConfig, trace: bool, arguments: dict[str, Any], _: ToolContext
    ) -> dict[str, Any]:
        deadline = time.monotonic() + config.timeout_seconds + _SLACK_SECONDS
        try:
            await asyncio.wait_for(self._slots.acquire(), config.timeout_seconds)
        except TimeoutError:
            raise _unavailable("every one of its processes is busy") from None
        seconds = min(config.timeout_seconds, deadline - time.monotonic())
        run = SandboxRun(arguments["code"], config, trace=trace)
        # Monty's asyncio interface has threads of its own, which can abort Python as it exits.
        task = asyncio.create_task(in_thread(lambda: run.execute(self._opened())))
        self._running[task] = run
        task.add_done_callback(self._release)
        try:
            await asyncio.wait([task], timeout=seconds)
        finally:
            started = run.stop()
        if self._closed:
            raise _unavailable("the worker is stopping")
        if task.done():
            return task.result()
        if not started or seconds < config.timeout_seconds:
            raise _unavailable("it was too busy to give the program its full time")
        raise run.timed_out()

    def _release(self, task: asyncio.Task[dict[str, Any]]) -> None:
        del self._running[task]
        self._slots.release()
        if not task.cancelled():
            task.exception()  # An abandoned run fails by being stopped, which is no news to log.

    def _opened(self) -> Monty:
        with self._opening:
            if self._closed:
                raise _unavailable("the worker is stopping")
            if self._pool is None:
                # With a minimum, a process that is being replaced could outlive the pool.
                pool = Monty(min_processes=0, max_processes=MAX_PROCESSES)
                self._pool = self._stack.enter_context(pool)
            return self._pool


def _unavailable(cause: str) -> ToolFailed:
    message = f"The sandbox is not available: {cause}. The program is not at fault."
    return ToolFailed("tool_unreachable", message, ran="no", retryable=True)
