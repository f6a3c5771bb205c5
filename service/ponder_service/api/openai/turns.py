"""A turn is the stretch of a job's feed up to its end, or to where it wants the caller's tools."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar
from uuid import UUID

from fastapi.concurrency import run_in_threadpool
from sqlalchemy import Connection

from ponder.errors import PonderError, Unavailable
from ponder.events import AnswerText
from ponder.models.library import first_tokens
from ponder.records.event import Completed, Event, Failed, Waiting
from ponder.records.job import Job
from ponder.records.request import Task
from ponder.records.step import Step
from ponder.records.tokens import TokenUsage
from ponder.runtime.readers.visibility import Viewer
from ponder.store.costs import accounts
from ponder_service.api.context import Service
from ponder_service.api.feed import feed_of
from ponder_service.openai.functions import output_call
from ponder_service.openai.items import Called, call_of
from ponder_service.openai.stops import Stops
from ponder_service.openai.texts import output_text

T = TypeVar("T")

_OUTAGE_SECONDS = 60


@dataclass(frozen=True)
class Thinking:
    text: str


@dataclass
class ClientTurn:
    service: Service
    viewer: Viewer
    job_id: UUID
    after: int = 0
    """The last event of the turn before."""
    max_tokens: int | None = None
    stops: Stops = field(default_factory=Stops)
    one_call: bool = False

    text: str = ""
    calls: list[Called] = field(default_factory=list)
    is_cut: bool = False
    is_over: bool = False
    until: int | None = None
    """The event that ended it."""
    error: PonderError | None = None

    async def follow(
        self, *, wait: bool = True, whole: bool = False
    ) -> AsyncIterator[str | Thinking]:
        """The thoughts and the pieces of the answer, which come as one if it is wanted `whole`."""
        answer = AnswerText()
        async with aclosing(
            feed_of(self.service, self.viewer, self.job_id, self.after, wait)
        ) as feed:
            async for event in feed:
                if isinstance(event.step, Step) and event.step.type == "thinking":
                    yield Thinking(event.step.content)
                try:
                    piece = await self._piece(event, answer, whole)
                    await self._note_end(event)
                    piece = self.stops.passed(piece, is_last=self.is_over)
                    if piece := await self._within_limit(piece):
                        yield piece
                except Unavailable:
                    raise
                except PonderError as error:
                    self.error, self.is_over = error, True
                if self.is_over:
                    self.until = event.id
                    return
        if wait:
            self.error = PonderError("job_pruned", "The job's content was pruned.")

    async def finish(self, *, wait: bool = True) -> str:
        """Follow it, and give its thoughts."""
        told = [each async for each in self.follow(wait=wait, whole=True)]
        return "\n\n".join(each.text for each in told if isinstance(each, Thinking))

    async def job(self) -> Job:
        return await self._read(self.viewer.job)

    async def task(self) -> Task:
        return await self._read(self.viewer.task)

    async def usage(self) -> TokenUsage:
        """Its own alone, because clients add up the usage of a loop's replies."""
        between = partial(accounts.tokens_between, after=self.after, until=self.until)
        return await self._read(between)

    async def _read(self, reader: Callable[[Connection, UUID], T]) -> T:
        """It waits out Postgres, whose outage is no outcome of the job's."""
        for _ in range(_OUTAGE_SECONDS):
            with suppress(Unavailable):
                return await run_in_threadpool(self.service.query, reader, self.job_id)
            await asyncio.sleep(1)
        return await run_in_threadpool(self.service.query, reader, self.job_id)

    async def _piece(self, event: Event, answer: AnswerText, whole: bool) -> str:
        if not isinstance(event, Completed):
            return "" if whole else answer.take(event)
        job = await self.job()
        if call := output_call(job):
            self.calls = [call]
            return ""
        return output_text(job) or answer.take(event)

    async def _within_limit(self, piece: str) -> str:
        if self.is_cut:
            return ""
        text = self.text + piece
        if piece and self.max_tokens and len(text.encode()) > self.max_tokens:
            kept = await run_in_threadpool(first_tokens, text, self.max_tokens)
            self.is_cut, piece = kept != text, kept[len(self.text) :]
        self.text += piece
        return piece

    async def _note_end(self, event: Event) -> None:
        """A job that failed and was resumed goes on in its feed, and not in this turn."""
        if isinstance(event, Failed):
            raise PonderError(event.error.code, event.error.message)
        if event.type == "reasoning.aborted":
            raise PonderError("cancelled", "The job was cancelled.")
        if isinstance(event, Waiting):
            found = await self._read(partial(self.viewer.tool_requests, moment=event.created_at))
            calls = [call_of(wait.id, wait.tool, wait.arguments) for wait in found]
            self.calls = calls[:1] if self.one_call else calls
        self.is_over = isinstance(event, Completed) or bool(self.calls)
