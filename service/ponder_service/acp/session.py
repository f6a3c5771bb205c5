"""One conversation with an editor: a job for each prompt."""

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import anyio
from acp.schema import PromptResponse, TextContentBlock, Usage, UserMessageChunk

from ponder.client import AsyncClient
from ponder.errors import PonderError
from ponder.records.job import Job, whole_cost
from ponder.records.messages.message import Message
from ponder_service.acp import record
from ponder_service.acp.editor import Editor
from ponder_service.acp.preferences import Menu, Setup
from ponder_service.acp.tools.offer import JobTools, offer_tools
from ponder_service.acp.tools.servers import Servers
from ponder_service.acp.tools.waits import Waits
from ponder_service.acp.turn import EditorTurn
from ponder_service.acp.updates.usage import usage_of, usage_update

_RESUME = re.compile(r"\s*/resume(?:\s+\$?(\d{1,9}(?:\.\d{1,12})?))?\s*")
_NO_TOOLS = re.compile(r"tools: the mode \S+ uses none\.")
_MOST_NOTED = 12
"""Of tools' names and of problems, because a job's metadata is small."""


class Session:
    def __init__(
        self,
        client: AsyncClient,
        editor: Editor,
        servers: Servers,
        setup: Setup,
        menu: Menu,
        windows: Mapping[str, int | None],
    ) -> None:
        self.editor, self.menu, self.servers = editor, menu, servers
        self._client, self._setup, self._windows = client, setup, windows
        self._waits = Waits(client, editor, servers, self.cancel)
        self._earlier: Sequence[Job] = ()
        self._last: EditorTurn | None = None
        self._current: EditorTurn | None = None
        self._scope: anyio.CancelScope | None = None

    @property
    def busy(self) -> bool:
        return self._scope is not None

    def cancel(self) -> None:
        if self._scope:
            self._scope.cancel()

    async def replay(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            text = self.editor.wording.say("pruned") if job.pruned_at else job.query
            text = "\n".join([*(f"({each.name})" for each in job.attachments), text])
            await self.editor.send(UserMessageChunk(content=TextContentBlock(text=text)))
            if not job.pruned_at:
                self._last = EditorTurn(job, self._waits)
                await self._last.replay()
        if self._last:
            self._earlier = [job for job in jobs if job.id != self._last.job.id]
            await self._report(self._last.job)

    async def prompt(self, message: Message, *, is_leaving: Callable[[], bool]) -> PromptResponse:
        if self.busy:
            raise PonderError("invalid_request", "This session is still on its last prompt.")
        self._current = None
        try:
            with anyio.CancelScope() as self._scope:
                try:
                    await self._work(message)
                except PonderError:
                    if not self._scope.cancel_called:  # The protocol allows no error after that.
                        raise
            cancelled = self._scope.cancel_called
            if cancelled and self._current:
                await self._current.cancel()
            return await self._respond(cancelled)
        except asyncio.CancelledError:
            # A job outlives the editor, and can be loaded again. It does not outlive a request
            # that was withdrawn.
            if self._current and not is_leaving():
                await self._current.cancel()
            raise
        except PonderError:
            if self._current:
                await self._report(self._current.job)
            raise
        finally:
            self._scope = None

    async def _work(self, message: Message) -> None:
        if asked := _RESUME.fullmatch(message.text):
            if not self._last:
                raise PonderError("invalid_request", "This session has no job to resume.")
            self._current = self._last
            await self._last.resume(Decimal(asked[1]) if asked[1] else None)
            return
        if (last := self._last) and last.job.waiting_for == "answer":
            if message.text.strip() == "/cancel":
                self._current = last
                await last.cancel()
                return
            if await last.answer(message.text):
                self._current = last
                await last.resume(None)
                return
        self._earlier = await record.jobs_of(self._client, self.editor.session_id)
        messages, offer = record.conversation(self._earlier, message), JobTools()
        preferences = self.editor.preferences
        # In an editor, `plain` is the choice of one call, which tools would turn into a loop.
        if preferences.tools == "on" and preferences.mode != "plain":
            wording = self.editor.wording
            offer = await offer_tools(self._client, self.servers, self._setup.tools, wording)
        # Cut short here, a job might be accepted with nobody left to cancel it.
        with anyio.CancelScope(shield=True):
            turn = EditorTurn(await self._submit(messages, offer), self._waits)
            self._current = self._last = turn
        await turn.run()

    async def _submit(self, messages: list[dict[str, Any]], offer: JobTools) -> Job:
        preferences = self.editor.preferences
        notes = record.Notes(
            preferences=preferences.model_dump(),
            history=len(messages) - 1,
            tools=list(offer.tools)[:_MOST_NOTED],
            tool_count=len(offer.tools),
            problems=[problem[:500] for problem in offer.problems[:_MOST_NOTED]],
        )
        try:
            return await self._client.submit(
                messages=messages,
                mode=preferences.mode,
                model=preferences.model,
                tools=list(offer.tools.values()),
                budget_usd=self._setup.budget_usd,
                on_budget=self._setup.on_budget,
                task_id=self.editor.session_id,
                agent_id=record.AGENT_ID,
                metadata={record.AGENT_ID: notes.model_dump()},
                stream_answer=True,
            )
        except PonderError as error:
            # Only the API knows which modes, its operator's own among them, take no tools.
            if offer.tools and _NO_TOOLS.fullmatch(error.message):
                return await self._submit(messages, JobTools())
            raise

    async def _respond(self, cancelled: bool) -> PromptResponse:
        if self._current is None:
            return PromptResponse(stop_reason="cancelled")
        job = self._current.job
        cost = whole_cost(job.metrics)
        return PromptResponse(
            stop_reason="cancelled" if cancelled else self._current.stop_reason(),
            usage=await self._report(job),
            field_meta={
                "requestId": str(job.id),
                "status": job.status,
                "code": job.error.code if job.error else None,
                "confidence": job.result.confidence if job.result else None,
                "costUsd": None if cost is None else float(cost),
            },
        )

    async def _report(self, job: Job) -> Usage | None:
        """Send what the conversation has cost, and give what its last job has used."""
        try:
            calls = (await self._client.evidence(job.id)).calls
        except PonderError:  # An answer that has been given is not failed over its bill.
            return None
        total = record.cost_of([*self._earlier, job])
        await self.editor.send(usage_update(calls, self._windows.get(job.model), total))
        return usage_of(calls)
