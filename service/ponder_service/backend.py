"""Where commands get their jobs: the servers themselves or, with `PONDER_URL`, the HTTP API."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias
from uuid import UUID

from ponder.client import Client
from ponder.client.transport import segment
from ponder.errors import PonderError
from ponder.reasoning.grading.matching.agreement import is_comparison, require_comparison
from ponder.records.decisions import Answer, Approval, ToolOutcome
from ponder.records.job import UNATTENDED, Job
from ponder.records.reports.offers import Preview
from ponder.records.reports.pages import Deleted, JobFilter
from ponder.records.request import Request
from ponder.records.routes import NewRoute, Route, RouteChange
from ponder.settings import Config, Settings

if TYPE_CHECKING:  # It imports the runtime, which a command that only calls the API can skip.
    from ponder_service.direct import Direct

FOLLOWED_SLEEP = timedelta(minutes=1)

_DECISION_ROUTES = {Approval: "approvals", ToolOutcome: "tool-results", Answer: "answers"}

Backend: TypeAlias = "Remote | Direct"
"""Both answer to most of `Client`'s methods, and to the few more that commands need."""


class Remote(Client):
    poll_seconds = 1.0
    own: ClassVar[dict[str, Any]] = {}
    """A key sees its own tenant's jobs without a filter."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.url, settings.api_key, retries=3)
        self._default_model, self._config = settings.model, settings.config

    def pin(self, request: Request) -> Request:
        return request.model_copy(update={"model": request.model or self._default_model})

    def preview(self, request: Request) -> Preview:
        try:
            return Preview(
                **self._send("POST", "/v1/previews", request.model_dump(exclude_defaults=True))
            )
        except PonderError as error:
            if error.code != "not_found":
                raise
            message = "The API at PONDER_URL is older than this command. Upgrade it first."
            raise PonderError("api_too_old", message) from None

    def require_tenant(self, name: str) -> None:
        if (own := self._send("GET", "/v1/key")["tenant"]) != name:
            raise PonderError("forbidden", f"PONDER_API_KEY is for the tenant {own}, not {name}.")

    def require_fitter(self, compare: str) -> None:
        """A fit compares answers in this process, and stores its route as an admin."""
        if self._send("GET", "/v1/key")["role"] != "admin":
            raise PonderError("forbidden", "Only an admin's key can fit a route.")
        if not is_comparison(compare):
            from ponder.runtime import plugins

            plugins.load(Config.load(self._config))
        require_comparison(compare)

    def is_priced(self, model: str) -> bool:
        """A model that is not offered is refused as its first job is submitted."""
        return all(each.priced for each in self.models() if each.id == model)

    def decide(self, job_id: UUID, wait_id: UUID, decision: Approval | ToolOutcome | Answer) -> Job:
        path = f"/v1/jobs/{job_id}/{_DECISION_ROUTES[type(decision)]}/{wait_id}"
        return Job(**self._send("POST", path, dict(decision)))

    def add_route(self, new: NewRoute) -> Route:
        return Route(**self._send("POST", "/v1/routes", new.model_dump(mode="json")))

    def change_route(self, name: str, change: RouteChange) -> Route:
        return Route(**self._send("PATCH", f"/v1/routes/{segment(name)}", change.model_dump()))

    def delete_route(self, name: str) -> int:
        return Deleted(**self._send("DELETE", f"/v1/routes/{segment(name)}")).deleted

    def interrupt(self, job_id: UUID) -> None:
        """The job goes on without us."""

    def tend(self, job_ids: Collection[UUID]) -> None:
        """The workers are the operator's."""


def submit(backend: Backend, request: Request, key: str | None = None) -> Job:
    return backend.submit(idempotency_key=key, **request.model_dump(exclude_defaults=True))


def goes_on(backend: Backend, job: Job) -> bool:
    """Whether a command should keep following it, because it will soon move with nobody's help."""
    if job.waiting_for not in UNATTENDED:
        return job.active
    soon = datetime.now(UTC) + FOLLOWED_SLEEP
    if any(wait.expires_at and wait.expires_at < soon for wait in job.waits):
        return True
    children = (backend.get(wait.id) for wait in job.waits if wait.waiting_for == "child")
    return any(child.finished_at or goes_on(backend, child) for child in children)


def find(backend: Backend, prefix: str) -> Job:
    """The job whose request ID is, or begins with, `prefix`."""
    try:
        JobFilter.parse({"id_prefix": prefix.strip()})
    except PonderError:
        found = []
    else:
        found = backend.jobs(id_prefix=prefix.strip(), limit=2).data
    match found:
        case [job]:
            return job
        case []:
            message = f"There is no job {prefix[:60]!r}. `ponder jobs` lists them."
            raise PonderError("job_not_found", message)
    raise PonderError("ambiguous_job", f"Several jobs' IDs begin with {prefix}. Give more.")


def latest_route(backend: Backend, name: str) -> Route | None:
    return next((route for route in backend.routes() if route.name == name), None)


def every_job(backend: Backend, **filters: Any) -> Iterator[Job]:
    """Newest first, so a job that changes behind the cursor is not met twice."""
    cursor = None
    while True:
        page = backend.jobs(**filters, cursor=cursor, limit=200)
        yield from page.data
        if (cursor := page.next_cursor) is None:
            return
