"""Runs an eval's entries under one ceiling, and grades each as it ends."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from heapq import heapify, heappop, heappush
from uuid import UUID

from ponder.errors import PonderError
from ponder.records.job import Job, whole_cost
from ponder_service.backend import Backend, goes_on, submit
from ponder_service.bulk.batch.runner import BatchRunner
from ponder_service.bulk.eval import plan
from ponder_service.bulk.eval.grades import OUT_OF_BUDGET, Grade, grade
from ponder_service.bulk.eval.plan import Entry, EvalTerms
from ponder_service.bulk.eval.purse import Purse, may_go_on, spent

_NO_CAP = Decimal(1_000_000_000)
"""Stands for none, because a job's cap can be changed but not taken away."""


class EvalRunner(BatchRunner):
    def __init__(self, backend: Backend, entries: Sequence[Entry], terms: EvalTerms) -> None:
        super().__init__(backend, entries, concurrency=terms.concurrency)
        self.grades = [Grade(mode=each.request.mode, model=each.request.model) for each in entries]
        self.shortage: str | None = None
        """Why the money ran out, if it did."""
        self.took_stock = False
        """Whether the grades hold all that earlier runs did."""
        self._entries = entries
        self._terms = terms
        self._purse = None if terms.budget_usd is None else Purse(terms.budget_usd)
        self._spent: dict[UUID, Decimal] = {}
        self._due: list[int] = []
        self._resumable: dict[int, Job] = {}
        self._shares: dict[int, tuple[Decimal, bool]] = {}
        """What each started entry was given, and whether that was all that there could be."""

    @property
    def spent_usd(self) -> Decimal:
        """What counts against the ceiling: every job of the eval, in this run or any other."""
        return sum(self._spent.values(), Decimal(0))

    def work(self) -> Iterator[None]:
        yield from self._take_stock()
        while self._unfinished or (self._due and not self.shortage):
            yield
            if self._may_start():
                self._start(heappop(self._due))
            else:
                yield from self._wait_until(unfinished=len(self._unfinished) - 1)

    def _take_stock(self) -> Iterator[None]:
        """Count and grade what earlier runs left, before anything more is spent."""
        places = {entry.key: index for index, entry in enumerate(self._entries)}
        going: list[tuple[int | None, Job]] = []
        for key, job in plan.earlier_jobs(self._backend, self._terms.name):
            if self._purse and whole_cost(job.metrics) is None:
                raise PonderError(
                    "unknown_price",
                    f"This eval ran {job.model!r} at an unknown price, so no budget can hold it. "
                    "Leave out --budget-usd, or start another eval with --name.",
                )
            self._note(job)
            if (index := places.get(key)) is not None:
                self._record(index, job)
                self.tally.count_as_earlier(index)
            if goes_on(self._backend, job):
                going.append((index, job))
            yield
        self._due = [
            index
            for index, found in enumerate(self.grades)
            if found.status == "not_started" or index in self._resumable
        ]
        heapify(self._due)
        self._adopt(going)
        self.took_stock = True

    def _adopt(self, going: list[tuple[int | None, Job]]) -> None:
        """Jobs left running keep their caps if those still fit. Others stop at their next call."""
        fit = self._purse is None or (
            self._purse.free >= 0 and all(job.budget_usd is not None for _, job in going)
        )
        for index, job in going:
            if index is not None:
                self._shares[index] = (Decimal(0), False)
                cap = spent(job) if not fit else None if self._purse else self._cap(job, None)
                self._record(index, self._resume(job, cap))
            elif self._purse:
                self._note(self._resume(job, spent(job)))

    def _may_start(self) -> bool:
        if self.shortage or not self._due or len(self._unfinished) >= self._concurrency:
            return False
        return not self._unfinished or self._purse is None or self._purse.can_share()

    def _start(self, index: int) -> None:
        share, everything = None, True
        if purse := self._purse:
            share = purse.share(min(self._concurrency - len(self._unfinished), len(self._due) + 1))
            everything = not self._unfinished and share == purse.share(1)
        self._shares[index] = (share or Decimal(0), everything)
        if earlier := self._resumable.pop(index, None):
            job = self._resume(earlier, self._cap(earlier, share))
        else:
            entry = self._entries[index]
            try:
                request = entry.with_files().model_copy(update={"budget_usd": share})
                job = submit(self._backend, request, entry.key)
            except PonderError as error:
                if "attachment" not in error.code:
                    raise
                raise PonderError(error.code, f"Line {entry.row.line}: {error.message}") from None
        self._record(index, job)

    def _cap(self, job: Job, share: Decimal | None) -> Decimal | None:
        if share is None:
            return None if job.budget_usd is None else _NO_CAP
        return min(spent(job) + share, _NO_CAP)

    def _note(self, job: Job) -> None:
        self._spent[job.id] = spent(job)
        if self._purse:
            self._purse.note(job)

    def _record(self, index: int, job: Job) -> None:
        super()._record(index, job)
        self._note(job)
        found = self.grades[index] = grade(self._backend, job, self._entries[index].accepted)
        if found.is_final or may_go_on(job):
            return
        self._resumable[index] = job
        if found.error_code == OUT_OF_BUDGET and index in self._shares:
            share, everything = self._shares.pop(index)
            if everything:
                self.shortage = found.error
            else:
                heappush(self._due, index)
            if self._purse:
                self._purse.proved_too_small(share)
