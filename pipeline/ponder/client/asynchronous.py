"""The client for asyncio."""

import asyncio
import json
import math
import time
from collections.abc import AsyncGenerator
from decimal import Decimal
from typing import Any, Literal, Self, Unpack
from uuid import UUID, uuid4

import httpx
from httpx_sse import aconnect_sse

from ponder.client.attachments import with_attachments
from ponder.client.fields import AgentFields, Filters, ForkFields, JobFields, UsageFields
from ponder.client.transport import Transport, segment
from ponder.errors import PonderError, Unavailable
from ponder.records.event import Event, parse_event
from ponder.records.job import UNATTENDED, Job
from ponder.records.memory import Memory, MemoryKind
from ponder.records.reports.evidence import Evidence
from ponder.records.reports.offers import ModelInfo, ToolList
from ponder.records.reports.pages import JobFilter, Page
from ponder.records.reports.tenancy import Erased, UserAccount
from ponder.records.reports.usage import Usage
from ponder.records.routes import Route
from ponder.records.step import HiddenStep, Step

JobId = UUID | str

_LONG_POLL_SECONDS = 30


class AsyncClient:
    """The client of Ponder's HTTP API, for asyncio. Use it in `async with`, or call `close`.

    A refused request raises `PonderError` with the API's `code`. A job that fails is returned, and
    raises nothing.

    After a lost connection, a 429 or a 5xx, the client tries again, up to `retries` times. It
    repeats `resume`, `feedback` and decisions only when the server surely did not act.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, retries: int = 5
    ) -> None:
        """`url` and `api_key` default to `PONDER_URL` and `PONDER_API_KEY`."""
        self._transport = Transport.to(url, api_key, "PONDER_API_KEY", retries)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the client's connections. Its jobs go on."""
        await self._transport.http.aclose()

    async def submit(
        self,
        query: str | None = None,
        *,
        idempotency_key: str | None = None,
        **fields: Unpack[JobFields],
    ) -> Job:
        """Start a job, and return it at once.

        Without an `idempotency_key` the client makes a random one, so that its own retries never
        start a second job.
        """
        return await self._create("/v1/jobs", {"query": query, **fields}, idempotency_key)

    async def run(
        self,
        query: str | None = None,
        *,
        idempotency_key: str | None = None,
        timeout: float | None = None,
        patient: bool = False,
        **fields: Unpack[JobFields],
    ) -> Job:
        """Submit a job, and return it as `wait` would. For a short job, that is one request."""
        if type(self) is not AsyncClient:  # A subclass may rely on its own `submit` or `wait`.
            job = await self.submit(query, idempotency_key=idempotency_key, **fields)
            return await self.wait(job.id, timeout=timeout, patient=patient)
        deadline = _deadline(timeout)
        body, seconds = {"query": query, **fields}, int(_poll_seconds(deadline))
        job = await self._create("/v1/jobs", body, idempotency_key, {"Prefer": f"wait={seconds}"})
        if _has_stopped(job, patient):
            return job
        return await self.wait(job.id, timeout=deadline - time.monotonic(), patient=patient)

    async def fork(
        self, job_id: JobId, *, idempotency_key: str | None = None, **fields: Unpack[ForkFields]
    ) -> Job:
        """Start a job that reuses an earlier job's stages before `stage`, and runs the rest."""
        return await self._create(_path(job_id, "/fork"), fields, idempotency_key)

    async def agent(
        self,
        kind: Literal["complexity", "thought", "planner", "critic"],
        query: str | None = None,
        *,
        idempotency_key: str | None = None,
        **fields: Unpack[AgentFields],
    ) -> Job:
        """Start a job that runs only one stage, of this `kind`."""
        return await self._create(f"/v1/agents/{kind}", {"query": query, **fields}, idempotency_key)

    async def get(self, job_id: JobId) -> Job:
        """Return the job as it is now."""
        return Job(**await self._transport.send("GET", _path(job_id)))

    async def wait(
        self, job_id: JobId, *, timeout: float | None = None, patient: bool = False
    ) -> Job:
        """Return the job once it has ended or is waiting.

        If it is `patient`, the client also sits out the job's sleeps and its children.
        After `timeout` seconds this raises `TimeoutError`, and the job goes on.
        """
        deadline = _deadline(timeout)
        while True:
            seconds = _poll_seconds(deadline)
            job = Job(**await self._transport.send("GET", _path(job_id), query={"wait": seconds}))
            if _has_stopped(job, patient):
                return job
            if time.monotonic() >= deadline:
                raise TimeoutError(f"Job {job_id} is still {job.status}, and goes on.")
            if not job.active:
                await asyncio.sleep(min(1, seconds))

    async def stream(self, job_id: JobId, *, after: int = 0) -> AsyncGenerator[Event, None]:
        """Yield each event after number `after`, once and in order, until the job ends.

        After a lost connection it goes on from the last event that it yielded.
        """
        failures = 0
        while True:
            try:
                path, resume = _path(job_id, "/events"), {"Last-Event-ID": str(after)}
                async with aconnect_sse(
                    self._transport.http, "GET", path, headers=resume
                ) as source:
                    await self._transport.check(source.response)
                    if source.response.status_code == 204:  # The job has ended, and all was seen.
                        return
                    failures = 0
                    async for message in source.aiter_sse():
                        if message.data:
                            event = parse_event(json.loads(message.data))
                            after = event.id
                            yield event
            except (httpx.TransportError, Unavailable) as error:
                failures += 1
                await self._transport.pause(error, failures)

    async def jobs(self, **filters: Unpack[Filters]) -> Page[Job]:
        """Return a page of the tenant's jobs, newest first."""
        query: dict[str, Any] = {**filters}
        if "metadata" in query:
            query["metadata"] = json.dumps(query["metadata"])
        found: list[Job] = []
        limit = filters.get("limit", JobFilter().limit)
        while True:  # A search gives short pages where the tenant has very many jobs.
            page = Page[Job](**await self._transport.send("GET", "/v1/jobs", query=query))
            found += page.data
            if len(found) == limit or page.next_cursor is None:
                return Page[Job](data=found, next_cursor=page.next_cursor)
            query |= {"cursor": page.next_cursor, "limit": limit - len(found)}

    async def steps(self, job_id: JobId, *, after: int = 0) -> list[Step | HiddenStep]:
        """Return all of a job's steps after number `after`."""
        steps: list[Step | HiddenStep] = []
        cursor: str | None = str(after)
        while cursor:
            found = await self._transport.send(
                "GET", _path(job_id, "/steps"), query={"cursor": cursor}
            )
            page = Page[Step | HiddenStep](**found)
            steps += page.data
            cursor = page.next_cursor
        return steps

    async def cancel(self, job_id: JobId) -> Job:
        """End a job for good, and abort its calls."""
        return Job(**await self._transport.send("POST", _path(job_id, "/cancel")))

    async def resume(self, job_id: JobId, *, budget_usd: Decimal | float | None = None) -> Job:
        """Continue a failed or waiting job, with a new budget if one is given."""
        path, body = _path(job_id, "/resume"), {"budget_usd": budget_usd}
        return Job(**await self._transport.send("POST", path, body=body, repeatable=False))

    async def approve(
        self,
        job_id: JobId,
        wait_id: JobId,
        *,
        arguments: dict[str, Any] | None = None,
        reason: str | None = None,
        by: str | None = None,
    ) -> Job:
        """Let a tool run. `wait_id` is the `id` of one of the job's `waits`.

        `arguments` replace those that the job asked for. `by` names the person who decided.
        """
        body = {"decision": "approve", "arguments": arguments, "reason": reason, "by": by}
        return await self._decide(job_id, "approvals", wait_id, body)

    async def reject(
        self, job_id: JobId, wait_id: JobId, reason: str | None = None, *, by: str | None = None
    ) -> Job:
        """Refuse to let a tool run. The model sees the `reason`."""
        body = {"decision": "reject", "reason": reason, "by": by}
        return await self._decide(job_id, "approvals", wait_id, body)

    async def tool_result(
        self,
        job_id: JobId,
        wait_id: JobId,
        value: Any = None,
        *,
        error: str | None = None,
        retry: bool = False,
        by: str | None = None,
    ) -> Job:
        """Report a tool's `value`, or its `error`, to the job that waits for it.

        If a crash hid the tool's outcome, an admin may order a `retry` instead.
        """
        body = {"value": value, "error": error, "retry": retry, "by": by}
        return await self._decide(job_id, "tool-results", wait_id, body)

    async def answer(
        self, job_id: JobId, wait_id: JobId, value: Any, *, by: str | None = None
    ) -> Job:
        """Answer a strategy's question. A `value` that does not fit its schema is refused."""
        return await self._decide(job_id, "answers", wait_id, {"value": value, "by": by})

    async def feedback(self, job_id: JobId, score: float, comment: str | None = None) -> None:
        """Rate a job's answer, from 0 for useless to 1 for right."""
        body = {"score": score, "comment": comment}
        await self._transport.send("POST", _path(job_id, "/feedback"), body=body, repeatable=False)

    async def evidence(self, job_id: JobId) -> Evidence:
        """Return the job's request, steps, prompts, replies, costs and result in one document."""
        return Evidence(**await self._transport.send("GET", _path(job_id, "/evidence")))

    async def usage(self, *, days: int = 31, **filters: Unpack[UsageFields]) -> Usage:
        """Return the tenant's spend against its budget, by UTC day and model, and in groups."""
        query = {"days": days, **filters}
        return Usage(**await self._transport.send("GET", "/v1/usage", query=query))

    async def users(self, *, cursor: str | None = None, limit: int = 100) -> Page[UserAccount]:
        """Return a page of the tenant's end users. This and the next four need an admin's key."""
        query = {"cursor": cursor, "limit": limit}
        return Page[UserAccount](**await self._transport.send("GET", "/v1/users", query=query))

    async def user_account(self, user: str) -> UserAccount:
        """Return a user's budget and spend."""
        return UserAccount(**await self._send("GET", f"/v1/users/{segment(user)}"))

    async def change_user(self, user: str, *, budget_usd: Decimal | float | None) -> UserAccount:
        """Give a user a cap of its own. None goes back to the tenant's cap for each user."""
        body = {"budget_usd": budget_usd}
        return UserAccount(**await self._send("PATCH", f"/v1/users/{segment(user)}", body))

    async def erase_user(self, user: str) -> int:
        """Cancel a user's jobs and erase their text, with every copy. Returns how many jobs."""
        return Erased(**await self._send("DELETE", f"/v1/users/{segment(user)}")).jobs

    async def erase(self, job_id: JobId) -> int:
        """Likewise for one job, and the jobs that were made from it."""
        return Erased(**await self._send("DELETE", _path(job_id))).jobs

    async def models(self) -> list[ModelInfo]:
        """Return the models that a job may name, with the default first."""
        return await self._offered("model")

    async def modes(self) -> list[str]:
        """Return the names of the modes."""
        return [each.id.removeprefix("ponder/") for each in await self._offered("mode")]

    async def tools(self) -> ToolList:
        """Return the tools that a job may name."""
        return ToolList(**await self._transport.send("GET", "/v1/tools"))

    async def memories(
        self, *, kind: MemoryKind | None = None, cursor: str | None = None, limit: int = 50
    ) -> Page[Memory]:
        """Return a page of the tenant's memories, newest first."""
        query = {"kind": kind, "cursor": cursor, "limit": limit}
        return Page[Memory](**await self._transport.send("GET", "/v1/memories", query=query))

    async def forget(self, memory_id: int) -> None:
        """Delete a memory. Deleting an episode also deletes its job's other memories."""
        await self._transport.send("DELETE", f"/v1/memories/{memory_id:d}")

    async def routes(self) -> list[Route]:
        """Return the newest version of each of the tenant's fitted cascades."""
        return Page[Route](**await self._transport.send("GET", "/v1/routes")).data

    async def route(self, name: str) -> Route:
        """Return a route's newest version, or the one that `NAME@VERSION` names."""
        return Route(**await self._transport.send("GET", f"/v1/routes/{segment(name)}"))

    async def _send(self, method: str, path: str, body: Any = None) -> Any:
        """Only a POST may do harm if it is repeated."""
        return await self._transport.send(method, path, body=body, repeatable=method != "POST")

    async def _offered(self, kind: str) -> list[ModelInfo]:
        page = Page[ModelInfo](**await self._transport.send("GET", "/v1/models"))
        return [each for each in page.data if each.kind == kind]

    async def _decide(self, job_id: JobId, route: str, wait_id: JobId, body: Any) -> Job:
        path = _path(job_id, f"/{route}/{segment(str(wait_id))}")
        return Job(**await self._transport.send("POST", path, body=body, repeatable=False))

    async def _create(
        self, path: str, body: Any, key: str | None, headers: dict[str, str] | None = None
    ) -> Job:
        body = with_attachments(body)
        headers = {"Idempotency-Key": key or str(uuid4()), **(headers or {})}
        return Job(**await self._transport.send("POST", path, body=body, headers=headers))


def _deadline(timeout: float | None) -> float:
    return time.monotonic() + (math.inf if timeout is None else timeout)


def _poll_seconds(deadline: float) -> float:
    return round(max(0, min(_LONG_POLL_SECONDS, deadline - time.monotonic())), 3)


def _has_stopped(job: Job, patient: bool) -> bool:
    return not (job.active or (patient and job.waiting_for in UNATTENDED))


def _path(job_id: JobId, action: str = "") -> str:
    try:
        return f"/v1/jobs/{UUID(str(job_id))}{action}"
    except ValueError:
        raise PonderError("job_not_found", f"{str(job_id)[:60]!r} is not a request ID.") from None
