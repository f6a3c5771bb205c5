"""Where commands get their jobs: the servers themselves or, with `PONDER_URL`, the HTTP API."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any
from uuid import UUID

from ponder.errors import PonderError
from ponder.records.decisions import Approval, ToolOutcome
from ponder.records.job import Job
from ponder.records.reports import Evidence, JobFilter, Page, ToolList
from ponder.records.request import Feedback, Fork, Request
from ponder.records.step import HiddenStep, Step
from ponder.settings import Settings


class Backend(ABC):
    poll_seconds = 0.1
    """How long to wait between looks at a job."""

    @abstractmethod
    def pin(self, request: Request) -> Request:
        """Refuse what can be refused before any server starts, and fill in the model if known."""

    @abstractmethod
    def submit(self, request: Request, *, idempotency_key: str | None = None) -> Job: ...

    @abstractmethod
    def submitted_as(self, idempotency_key: str) -> Job | None: ...

    @abstractmethod
    def fork(self, job_id: UUID, fork: Fork) -> Job: ...

    @abstractmethod
    def job(self, job_id: UUID) -> Job: ...

    @abstractmethod
    def jobs(self, wanted: JobFilter) -> Page[Job]: ...

    @abstractmethod
    def steps(self, job_id: UUID, *, after: int = 0) -> list[Step | HiddenStep]: ...

    @abstractmethod
    def evidence(self, job_id: UUID) -> Evidence: ...

    @abstractmethod
    def rate(self, job_id: UUID, feedback: Feedback) -> None: ...

    @abstractmethod
    def cancel(self, job_id: UUID) -> Job: ...

    @abstractmethod
    def resume(self, job_id: UUID, *, budget_usd: Decimal | None = None) -> Job: ...

    @abstractmethod
    def requeue(self, job_id: UUID) -> None:
        """Resume a job on the shared workers, which need not be running yet."""

    @abstractmethod
    def decide(self, job: Job, wait_id: UUID, decision: Approval | ToolOutcome) -> Job: ...

    @abstractmethod
    def tools(self) -> ToolList: ...

    @abstractmethod
    def interrupt(self, job_id: UUID) -> None:
        """Stop spending on a job until it is resumed, where that is ours to decide."""

    @abstractmethod
    def tend(self, job_ids: Collection[UUID]) -> None:
        """See that some worker is running these jobs. Call it often while waiting for them."""

    def own_jobs(self, wanted: JobFilter) -> Page[Job]:
        """Only those of the tenant that `submit` submits for."""
        return self.jobs(wanted)

    def find(self, prefix: str) -> Job:
        """The job whose request ID is, or begins with, `prefix`."""
        try:
            wanted = JobFilter.parse({"id_prefix": prefix.strip(), "limit": 2})
        except PonderError:
            wanted = None
        match self.jobs(wanted).data if wanted else []:
            case [job]:
                return job
            case []:
                message = f"There is no job {prefix[:60]!r}. `ponder jobs` lists them."
                raise PonderError("job_not_found", message)
        raise PonderError("ambiguous_job", f"Several jobs' IDs begin with {prefix}. Give more.")


def every_job(
    list_page: Callable[[JobFilter], Page[Job]], filters: dict[str, Any]
) -> Iterator[Job]:
    """Newest first, so a job that changes behind the cursor is not met twice."""
    cursor = None
    while True:
        page = list_page(JobFilter.parse(filters | {"cursor": cursor, "limit": 200}))
        yield from page.data
        if (cursor := page.next_cursor) is None:
            return


@contextmanager
def connect() -> Iterator[Backend]:
    settings = Settings.load()
    if settings.url:
        from ponder.client import Client
        from ponder_service.cli.remote import Remote

        with Client(settings.url, settings.api_key, retries=3) as client:
            yield Remote(client, settings.model)
    else:
        from ponder_service.deployment import Deployment
        from ponder_service.direct import Direct

        with Deployment() as deployment:
            yield Direct(deployment)
