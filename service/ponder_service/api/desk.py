"""What a route needs to submit a job for its caller."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, Response
from fastapi import Request as HttpRequest

from ponder.errors import PonderError, suggestion
from ponder.records.job import Job
from ponder.runtime.submission.submitter import Receipt, Submitter
from ponder_service.api.context import TheService, TheViewer, Writer


@dataclass
class Desk:
    """Takes one submission, and answers with its job."""

    service: TheService
    caller: Writer
    viewer: TheViewer
    http: HttpRequest
    response: Response
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None
    traceparent: Annotated[str | None, Header()] = None

    def accept(self, submit: Callable[[Submitter], Receipt]) -> Job:
        receipt = submit(self.submitter)
        self.response.status_code = 202 if receipt.new else 200
        self.response.headers["Location"] = f"/v1/jobs/{receipt.id}"
        with self.service.database.statements() as db:
            job = self.viewer.job(db, receipt.id)
        self.service.runtime.may_admit.set()  # Only now, so that a new job is shown as queued.
        return job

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


TheDesk = Annotated[Desk, Depends()]
