"""What a route needs to submit a job for its caller."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated
from uuid import UUID

from fastapi import Depends, Header, Response
from fastapi import Request as HttpRequest
from fastapi.concurrency import run_in_threadpool

from ponder.errors import PonderError, suggestion
from ponder.records.job import Job
from ponder.runtime.submission.submitter import Receipt, Submitter
from ponder_service.api.context import TheService, TheViewer, Writer
from ponder_service.api.feed import MAX_WAIT_SECONDS, job_once_stopped

_WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?(\d{1,9})"?\s*(?:[,;]|$)', re.ASCII | re.IGNORECASE)
"""The preference of RFC 7240, among any others."""
_LONGEST_HELD = 100_000
"""In bytes. A request stays in memory for as long as it waits."""


@dataclass
class Desk:
    """Takes one submission."""

    service: TheService
    caller: Writer
    viewer: TheViewer
    http: HttpRequest
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None
    traceparent: Annotated[str | None, Header()] = None

    @property
    def submitter(self) -> Submitter:
        runtime, caller, key = self.service.runtime, self.caller, self.idempotency_key
        return Submitter(
            runtime,
            caller.tenant,
            self._choose_model,
            key,
            role=caller.role,
            traceparent=self.traceparent,
        )

    @property
    def offered(self) -> list[str]:
        return self.service.models_for(self.caller.tenant)

    def _choose_model(self, name: str | None) -> str:
        offered, default = self.offered, self.service.default_model
        if name is None:
            return offered[0]
        if name not in (*offered, default, *self.service.runtime.config.models):
            message = f"model: {name!r} is not offered. GET /v1/models lists what is."
            raise PonderError("unknown_model", message + suggestion(name, offered))
        return name


@dataclass(kw_only=True)
class JobDesk(Desk):
    """Also answers with the job."""

    response: Response
    prefer: Annotated[
        list[str] | None,
        Header(description="`wait=SECONDS`, with an `Idempotency-Key`: answer once the job stops."),
    ] = None

    async def accept(self, submit: Callable[[Submitter], Receipt]) -> Job:
        receipt = await run_in_threadpool(submit, self.submitter)
        self.response.status_code = 202 if receipt.new else 200
        self.response.headers["Location"] = f"/v1/jobs/{receipt.id}"
        service, viewer = self.service, self.viewer
        if (seconds := self._patience) and len(await self.http.body()) <= _LONGEST_HELD:
            self.response.headers["Preference-Applied"] = f"wait={seconds}"
            service.runtime.may_admit.set()
            return await job_once_stopped(service, viewer, receipt.id, within=seconds)
        job = await run_in_threadpool(self._read, receipt.id)
        service.runtime.may_admit.set()  # Only now, so that a new job is shown as queued.
        return job

    def _read(self, job_id: UUID) -> Job:
        """`Service.query` would add a transaction's two round trips to every submission."""
        with self.service.database.statements() as db:
            return self.viewer.job(db, job_id)

    @property
    def _patience(self) -> int:
        """A caller whose wait is cut short has no ID, and can find its job only by its key."""
        asked = _WAIT.search(",".join(self.prefer or ()))
        return min(int(asked[1]), MAX_WAIT_SECONDS) if asked and self.idempotency_key else 0


TheDesk = Annotated[Desk, Depends()]
TheJobDesk = Annotated[JobDesk, Depends()]
