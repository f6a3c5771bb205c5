"""Runs an eval's entries and its judge under one ceiling, and grades each entry as it ends."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from heapq import heappop, heappush
from uuid import UUID

from ponder.errors import PonderError
from ponder.records.job import Job, whole_cost
from ponder_service.backend import Backend, goes_on, submit
from ponder_service.bulk.batch.runner import BatchRunner
from ponder_service.bulk.eval import plan
from ponder_service.bulk.eval.marks.checks import JudgeCheck
from ponder_service.bulk.eval.marks.grades import OUT_OF_BUDGET, Grade
from ponder_service.bulk.eval.marks.judges import Appraisal, Judges
from ponder_service.bulk.eval.marks.marking import Marking
from ponder_service.bulk.eval.plan import Entry, EvalTerms
from ponder_service.bulk.eval.purse import Purse, may_go_on, spent
from ponder_service.bulk.eval.staleness import StaleJobs
from ponder_service.terminal import say

_NO_CAP = Decimal(1_000_000_000)
"""Stands for none, because a job's cap can be changed but not taken away."""


class EvalRunner(BatchRunner):
    """An index below zero is an appraisal's, so a verdict is paid for before the next answer."""

    def __init__(self, backend: Backend, entries: Sequence[Entry], terms: EvalTerms) -> None:
        super().__init__(backend, entries, concurrency=terms.concurrency)
        self.grades = [Grade(mode=each.request.mode, model=each.request.model) for each in entries]
        self.shortage: str | None = None
        """Why the money ran out, if it did."""
        self.took_stock = False
        """Whether the grades hold all that earlier runs did."""
        self.uncanned: set[str] = set()
        """The tools that a job used with arguments for which no result is canned."""
        checks = (check for entry in entries for check in entry.question.checks)
        models = {check.model for check in checks if isinstance(check, JudgeCheck)}
        self.judges = Judges(backend, terms.name, models)
        self._entries = entries
        self._terms = terms
        self._purse = None if terms.budget_usd is None else Purse(terms.budget_usd)
        self._spent: dict[UUID, Decimal] = {}
        self._due: list[int] = []
        self._resumable: dict[int, Job] = {}
        self._shares: dict[int, tuple[Decimal, bool]] = {}
        """What each started job was given, and whether that was all that there could be."""
        self._appraisals: dict[int, Appraisal] = {}
        self._markings: dict[int, Marking] = {}
        """Of the entries that wait for a verdict."""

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

    def launch(self, entry: Entry, budget_usd: Decimal | None) -> Job:
        """Start the entry's job. A fork in its place must carry `entry.fork_metadata`."""
        preview = entry.variant.preview  # A deploy in mid-run must not mix two versions.
        fields = {"budget_usd": budget_usd, "mode": f"{preview.mode}@{preview.version}"}
        return submit(self._backend, entry.with_files().model_copy(update=fields), entry.key)

    def _take_stock(self) -> Iterator[None]:
        """Count and grade what earlier runs left, before anything more is spent."""
        places = {entry.key: index for index, entry in enumerate(self._entries)}
        going, stale = [], StaleJobs()
        for key, job in plan.earlier_jobs(self._backend, self._terms.name):
            if self._purse and whole_cost(job.metrics) is None:
                raise PonderError(
                    "unknown_price",
                    f"This eval ran {job.model!r} at an unknown price, so no budget can hold it. "
                    "Leave out --budget-usd, or start another eval with --name.",
                )
            self._note(job)
            if "judge" in job.metadata["eval"]:
                self.judges.recall(job)
            elif (index := places.pop(key, None)) is not None:
                self._record(index, job)
                self.tally.count_as_earlier(index)
            else:
                stale.add(job)
            if goes_on(self._backend, job):
                going.append(job)
            yield
        for note in stale.notes(self._entries[index] for index in places.values()):
            say(note, "yellow")
        self._due = sorted([*places.values(), *self._resumable])
        for index in self._appraisals:
            self._open(index)
            yield
        self.took_stock = True
        self._adopt(going)

    def _adopt(self, going: list[Job]) -> None:
        """Jobs left running keep their caps if those still fit. Others stop at their next call."""
        fit = self._purse is None or (
            self._purse.free >= 0 and all(job.budget_usd is not None for job in going)
        )
        for job in going:
            if (index := self._unfinished.get(job.id)) is not None:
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
        elif appraisal := self._appraisals.get(index):
            request = appraisal.request.model_copy(update={"budget_usd": share})
            job = submit(self._backend, request, self.judges.idempotency_key(appraisal))
        else:
            entry = self._entries[index]
            try:
                job = self.launch(entry, share)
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
        self._note(job)
        has_ended = self._hear(index, job) if index < 0 else self._mark(index, job)
        if has_ended or may_go_on(job):
            return
        self._resumable[index] = job
        if job.error and job.error.code == OUT_OF_BUDGET and index in self._shares:
            share, everything = self._shares.pop(index)
            if everything:
                self.shortage = job.error.message
            else:
                heappush(self._due, index)
            if self._purse:
                self._purse.proved_too_small(share)

    def _mark(self, index: int, job: Job) -> bool:
        """Whether the entry's job has ended for good."""
        super()._record(index, job)
        marking = Marking(self._backend, self._entries[index], job, self.judges)
        self.uncanned |= marking.uncanned
        if marking.appraisals:
            self._markings[index] = marking
        for appraisal in marking.appraisals:
            appraisal.entries.append(index)
            if len(appraisal.entries) == 1:
                self._appraisals[place := -1 - len(self._appraisals)] = appraisal
                if self.took_stock:
                    self._open(place)
        self.grades[index] = marking.grade()
        return self.grades[index].has_ended

    def _open(self, index: int) -> None:
        """Take up an appraisal's earlier job, or else queue a new one."""
        appraisal = self._appraisals[index]
        if job := self.judges.earlier_job(appraisal):
            self._record(index, job)
        if job is None or appraisal.is_spoilt or index in self._resumable:
            heappush(self._due, index)

    def _hear(self, index: int, job: Job) -> bool:
        """Whether the appraisal's job has ended for good."""
        appraisal = self._appraisals[index]
        appraisal.job = job
        self.judges.note(appraisal.key, job)
        if goes_on(self._backend, job):
            self._unfinished[job.id] = index
            return False
        self._unfinished.pop(job.id, None)
        for entry in appraisal.entries:
            self.grades[entry] = self._markings[entry].grade()
        return job.status in ("completed", "cancelled")
