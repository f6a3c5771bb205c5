"""Resumes or cancels every job that matches a filter."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from ponder.errors import PonderError
from ponder.records.job import Job
from ponder_service.backend import Backend, every_job
from ponder_service.cli import display
from ponder_service.cli.connection import connect
from ponder_service.cli.inputs import duration
from ponder_service.terminal import out, print_json

Act = Literal["resume", "cancel"]

_STATUSES: dict[Act, tuple[str, ...]] = {
    "resume": ("failed", "waiting", "running"),
    "cancel": ("queued", "running", "waiting"),
}
_DONE = {"resume": "resumed", "cancel": "cancelled"}


@dataclass(frozen=True)
class Selection:
    status: str | None
    tenant: str | None
    model: str | None
    mode: str | None
    error_code: str | None
    since: str | None

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def refuse(self, dry_run: bool) -> None:
        """For a command that was given one job's ID."""
        if self.given or dry_run:
            raise PonderError("invalid_request", "Filters and --dry-run take the place of an ID.")


def act_on_all(act: Act, filters: Selection, *, dry_run: bool, as_json: bool) -> None:
    given = filters.given
    if not given or "" in given.values():
        raise PonderError("invalid_request", "Give a job's ID, or a filter such as --status.")
    status = given.pop("status", None)
    if status and status not in _STATUSES[act]:
        raise PonderError("invalid_request", f"A job that is {status} cannot be {_DONE[act]}.")
    since = given.pop("since", None)
    start = datetime.now(UTC) - duration(since, "--since") if since else None
    # A job may wait for a person's decision, so waiting ones are resumed only when asked for.
    statuses = [status] if status else ["failed"] if act == "resume" else _STATUSES[act]

    done = []
    with connect(may_work=False) as backend:
        for each in statuses:
            for job in every_job(backend, **given, status=each):
                too_old = start and (job.finished_at or job.created_at) < start
                if not (too_old or job.pruned_at) and (dry_run or _apply(backend, act, job)):
                    done.append(str(job.id))
    if as_json:
        print_json({"jobs": done, "dry_run": dry_run})
    else:
        out.print(display.jobs_affected(len(done), _DONE[act], dry_run=dry_run))


def _apply(backend: Backend, act: Act, job: Job) -> bool:
    try:
        (backend.cancel if act == "cancel" else backend.resume)(job.id)
    except PonderError as error:
        if error.code != "wrong_status":  # That only means that it has moved on since.
            raise
        return False
    return True
