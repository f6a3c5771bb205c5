"""A turn is the stretch of a job's feed up to its end, or to where it wants the caller's tools."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from fastapi.concurrency import run_in_threadpool
from sqlalchemy import Connection

from ponder.errors import PonderError, Unavailable
from ponder.events import AnswerText
from ponder.models.library import first_tokens
from ponder.records.decisions import ToolOutcome
from ponder.records.event import Completed, Event, Failed, Waiting
from ponder.records.job import Job, Wait
from ponder.records.request import Request
from ponder.records.step import Step
from ponder.runtime.jobs.waits import Decider, supply_all
from ponder.runtime.readers.visibility import Viewer
from ponder.store.costs import accounts
from ponder_service.api.bodies import has_too_many_values
from ponder_service.api.context import Service
from ponder_service.api.openai.parameters import Asked, Item, results_at_end
from ponder_service.api.routes.feeds import feed_of
from ponder_service.api.routes.submissions import Desk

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
    one_call: bool = False

    text: str = ""
    calls: list[Wait] = field(default_factory=list)
    is_cut: bool = False
    is_over: bool = False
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
                    if piece := await self._within_limit(await self._piece(event, answer, whole)):
                        yield piece
                    await self._note_end(event)
                except Unavailable:
                    raise
                except PonderError as error:
                    self.error, self.is_over = error, True
                if self.is_over:
                    return
        if wait:
            self.error = PonderError("job_pruned", "The job's content was pruned.")

    async def finish(self, *, wait: bool = True) -> str:
        """Follow it, and give its thoughts."""
        told = [each async for each in self.follow(wait=wait, whole=True)]
        return "\n\n".join(each.text for each in told if isinstance(each, Thinking))

    async def job(self) -> Job:
        return await self._read(self.viewer.job)

    async def usage(self) -> accounts.Tokens:
        return await self._read(accounts.tokens_of)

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
        result = (await self.job()).result
        if result and "output" in (result.model_extra or {}):
            return json.dumps(result.model_dump()["output"], ensure_ascii=False)
        return answer.take(event)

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
            self.calls = found[:1] if self.one_call else found
        self.is_over = isinstance(event, Completed) or bool(self.calls)


def begin(desk: Desk, request: Request) -> ClientTurn:
    job_id = desk.take(lambda submitter: submitter.submit(request)).id
    desk.http.state.accepted = True
    desk.admit()  # The answer may be long in coming, so this cannot be left until after it.
    return ClientTurn(desk.service, desk.viewer, job_id)


def carry_on(
    desk: Desk, asked: Asked, items: list[Item], form: dict[str, Any] | None
) -> ClientTurn | None:
    """None unless the items end with results of one job's calls. A repeat finds the same turn."""
    ids = {each.wait_id: each.output for each in results_at_end(items)}
    job_id = desk.service.query(desk.viewer.requester, ids.keys()) if ids else None
    if job_id is None:
        return None
    job = desk.service.query(desk.viewer.job, job_id)
    task = desk.service.query(desk.viewer.task, job_id)
    asked.require_same_terms(job, task, items, form)
    outcomes = {id: ToolOutcome(value=_value_of(output)) for id, output in ids.items() if id}
    decider = Decider(f"key {desk.caller.key_id}", desk.caller.role)
    after = supply_all(desk.service.runtime, job_id, outcomes, decider)
    return ClientTurn(desk.service, desk.viewer, job_id, after)


def call_id(wait: Wait) -> str:
    return f"call_ponder_{wait.id.hex}"


def _value_of(output: str) -> Any:
    """A plan can refer to the parts of a result only if it is JSON."""
    if has_too_many_values(output):
        return output
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(output), dict | list):
            return value
    return output
