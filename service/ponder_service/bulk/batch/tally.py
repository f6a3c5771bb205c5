"""The outcome of each row so far, with running totals."""

from collections import Counter
from decimal import Decimal

from ponder_service.bulk.batch.outcome import RowOutcome


class BatchTally:
    def __init__(self, rows: int) -> None:
        self.outcomes = [RowOutcome()] * rows
        self.statuses: Counter[str] = Counter(not_started=rows)
        self.cost_usd = Decimal(0)
        """Of the jobs whose price is known."""
        self.unpriced = 0
        self.earlier_cost_usd = Decimal(0)
        """The part of the cost that earlier runs paid."""
        self.reused = 0
        """The rows that an earlier run completed."""

    def record(self, index: int, outcome: RowOutcome) -> None:
        before, self.outcomes[index] = self.outcomes[index], outcome
        self.statuses[before.status] -= 1
        self.statuses[outcome.status] += 1
        self.cost_usd += (outcome.cost_usd or 0) - (before.cost_usd or 0)
        self.unpriced += (outcome.cost_usd is None) - (before.cost_usd is None)

    def count_as_earlier(self, index: int) -> None:
        """The row's outcome so far is what an earlier run left."""
        self.earlier_cost_usd += self.outcomes[index].cost_usd or 0
        self.reused += self.outcomes[index].status == "completed"

    @property
    def all_completed(self) -> bool:
        return self.statuses["completed"] == len(self.outcomes)
