"""Sees the jobs of a batch through, a few at a time."""

import time
from collections.abc import Iterator, Sequence
from decimal import Decimal
from uuid import UUID

from ponder.errors import PonderError
from ponder.records.job import Job
from ponder_service.backend import Backend, goes_on, submit
from ponder_service.bulk.batch.items import Item
from ponder_service.bulk.batch.outcome import RowOutcome
from ponder_service.bulk.batch.tally import BatchTally
from ponder_service.bulk.files.rows import Row

_ROW_FAULTS = {
    *("invalid_request", "unknown_mode", "unknown_model", "unknown_price"),
    *("mode_forbidden", "model_forbidden"),
    *("body_too_large", "idempotency_conflict", "unreadable_file"),
    *("invalid_attachment", "unsupported_attachment", "attachment_not_found"),
}
"""Refusals of one request."""


def _is_fault_of(row: Row, error: PonderError) -> bool:
    """If not, as with a bad flag or API key, every row would be refused, so the batch stops."""
    match error.code:
        case "route_not_found":
            return "route" in row.terms.get("options", {})
        case "unknown_tool" | "tool_forbidden":
            return bool(row.terms.get("tools"))
    return error.code in _ROW_FAULTS


class BatchRunner:
    def __init__(self, backend: Backend, items: Sequence[Item], *, concurrency: int) -> None:
        self.tally = BatchTally(len(items))
        self._backend = backend
        self._items = items
        self._concurrency = concurrency
        self._unfinished: dict[UUID, int] = {}

    def work(self) -> Iterator[None]:
        """Work until every job is at rest. At each yield every job is known, so it may stop."""
        for index in range(len(self._items)):
            yield from self._wait_until(unfinished=self._concurrency - 1)
            yield
            self._start(index)
        yield from self._wait_until(unfinished=0)

    def interrupt(self) -> None:
        """Stop spending on the unfinished jobs, where the backend can."""
        for job_id in self._unfinished:
            self._backend.interrupt(job_id)
        self._poll()

    def _start(self, index: int) -> None:
        item = self._items[index]
        for earlier in self._backend.jobs(**self._backend.own, idempotency_key=item.key).data:
            self._record(index, earlier)
            self.tally.count_as_earlier(index)
            if earlier.status not in ("completed", "cancelled"):
                self._record(index, self._resume(earlier, item.request.budget_usd))
            return
        try:
            job = submit(self._backend, item.with_files(), item.key)
        except PonderError as error:
            if not _is_fault_of(item.row, error):
                raise
            refused = RowOutcome(status="failed", error_code=error.code, error=error.message)
            self.tally.record(index, refused)
            return
        self._record(index, job)

    def _resume(self, job: Job, budget_usd: Decimal | None) -> Job:
        try:
            return self._backend.resume(job.id, budget_usd=budget_usd)
        except PonderError as error:
            if error.retryable:
                raise
            # It has just ended, or it waits for something that resuming does not give.
            return self._backend.get(job.id)

    def _wait_until(self, *, unfinished: int) -> Iterator[None]:
        while len(self._unfinished) > unfinished:
            yield
            self._backend.tend(list(self._unfinished))
            time.sleep(self._backend.poll_seconds)
            self._poll()

    def _poll(self) -> None:
        for job_id, index in list(self._unfinished.items()):
            self._record(index, self._backend.get(job_id))

    def _record(self, index: int, job: Job) -> None:
        self.tally.record(index, RowOutcome.of(job))
        if goes_on(self._backend, job):
            self._unfinished[job.id] = index
        else:
            self._unfinished.pop(job.id, None)
