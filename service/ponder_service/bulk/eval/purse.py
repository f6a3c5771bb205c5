"""Shares one ceiling between jobs.

The ledger enforces each job's own cap. So the ceiling holds as long as the caps of the jobs that
may go on, and what the others have spent, add up to no more than it.
"""

from decimal import ROUND_DOWN, Decimal
from uuid import UUID

from ponder.records.job import Job, charged

_PRECISION = Decimal("1e-9")
"""Coarse enough for a cap to come back from JSON as it was sent."""


def spent(job: Job) -> Decimal:
    return charged(job.metrics)


def may_go_on(job: Job) -> bool:
    """Whether it can spend more without the eval resuming it."""
    return job.active or bool(job.waits)


class Purse:
    def __init__(self, ceiling: Decimal) -> None:
        self.free = ceiling
        self._held: dict[UUID, Decimal] = {}
        self._least_share = Decimal(0)

    def note(self, job: Job) -> None:
        held = max(spent(job), job.budget_usd or Decimal(0)) if may_go_on(job) else spent(job)
        self.free -= held - self._held.get(job.id, 0)
        self._held[job.id] = held

    def can_share(self) -> bool:
        """Whether a share is worth giving now, rather than once running jobs return theirs."""
        return self.free > 0 and self.free >= self._least_share

    def share(self, ways: int) -> Decimal:
        share = min(self.free, max(self.free / ways, self._least_share))
        return max(share, Decimal(0)).quantize(_PRECISION, ROUND_DOWN)

    def proved_too_small(self, share: Decimal) -> None:
        """Later shares are larger, and so fewer jobs run at once."""
        self._least_share = max(self._least_share, 2 * share, _PRECISION)
