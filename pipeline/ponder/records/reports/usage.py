"""What was spent. Every report keeps apart what is settled, what is held and what is unknown."""

from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ponder.records.base import Body, Record, Usd
from ponder.records.job import Period

MAX_DAYS = 366
USUAL_DAYS = 31

Dimension = Literal["day", "user", "model", "mode"]


class Spend(Record):
    """The three figures of spend."""

    settled_usd: Usd = Decimal(0)
    """What the calls with a known cost came to."""
    held_usd: Usd = Decimal(0)
    """The reservations of the other calls: those in flight, and those with no known cost."""
    unpriced_calls: int = 0
    """The calls whose cost is unknown for want of a price, or of a count of tokens."""


class Account(Spend):
    """A budget, and the spend in its current period."""

    budget_usd: Usd | None
    budget_period: Period
    spent_usd: Usd
    """What is settled, and what is held by calls that are over."""
    in_flight_usd: Usd
    """What is held by the others."""


class SpendGroup(Spend):
    """The calls that have these in common. What they are not grouped by is None."""

    day: date | None = None
    user: str | None = None
    model: str | None = None
    """None for tools too."""
    mode: str | None = None
    calls: int
    tokens: int


class DailyUsage(Spend):
    day: date
    model: str | None
    calls: int
    tokens: int
    cost_usd: Usd | None
    """What is settled, or None if some calls are unpriced and nothing else is known."""


class Usage(Account):
    """The budget is the tenant's or, if the report is about one user, that user's."""

    tenant: str
    days: list[DailyUsage]
    """The calls that were asked about, by UTC day and model."""
    groups: list[SpendGroup] = Field(default_factory=list)
    """The same calls, as `group_by` says. Without that, their one total."""


def _split(given: Any) -> Any:
    if not isinstance(given, str | list):
        return given
    each = [given] if isinstance(given, str) else given
    return [name.strip() for names in each for name in str(names).split(",") if name.strip()]


class UsageFilter(Body):
    days: int = Field(USUAL_DAYS, ge=1, le=MAX_DAYS)
    """How many UTC days, up to today."""
    start: date | None = Field(None, ge=date(2000, 1, 1), le=date(9000, 1, 1))
    end: date | None = Field(None, ge=date(2000, 1, 1), le=date(9000, 1, 1))
    """Both days are included."""
    user: str | None = Field(None, min_length=1, max_length=500)
    model: str | None = Field(None, min_length=1, max_length=500)
    mode: str | None = Field(None, min_length=1, max_length=500)
    group_by: Annotated[list[Dimension], BeforeValidator(_split)] = Field(default_factory=list)

    def span(self, today: date) -> tuple[date, date]:
        """Its first day and its last."""
        end = self.end or today
        return self.start or end - timedelta(self.days - 1), end

    @model_validator(mode="after")
    def _has_one_span(self) -> Self:
        if self.days != USUAL_DAYS and self.start:
            raise ValueError("Give either days or start")
        if self.start and self.end and self.start > self.end:
            raise ValueError("start is after end")
        return self
