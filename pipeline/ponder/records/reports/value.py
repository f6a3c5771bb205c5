"""What the money bought: evals' scores and routes' savings, as the `analytics` views have them."""

from datetime import date, datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import Field

from ponder.records.base import Body, Record, Usd
from ponder.records.reports.usage import MAX_DAYS, USUAL_DAYS
from ponder.records.routes import ROUTE_NAME

Label = Annotated[str, Field(min_length=1, max_length=16_000)]
"""Any text that a job's metadata can hold."""


class EvalEntry(Record):
    name: str
    jobs: int
    """Without its judge's."""
    last_job_at: datetime


class EvalScore(Record):
    """One mode, model and set of options, over every job that it ever ran in an eval."""

    variant: str | None
    mode: str
    model: str
    options: dict[str, Any] | None
    """None for a reader who may not see the request of one of the eval's jobs."""
    jobs: int
    graded: int
    correct: int
    failed: int
    """The jobs that count as wrong for giving no answer."""
    model_labelled: int
    """The grades that a judge gave."""
    accuracy: float | None
    accuracy_low: float | None
    accuracy_high: float | None
    """The ends of its 95% Wilson interval."""
    mean_cost_usd: Usd | None
    """Of a graded job. None if any price is unknown."""
    last_job_at: datetime


class MistakeFilter(Body):
    eval: Label
    variant: Label | None = None
    cursor: UUID | None = None
    limit: int = Field(20, ge=1, le=100)


class Mistake(Record):
    """A job of an eval that counts as wrong."""

    request_id: UUID
    query: str
    expected: str | None
    """The accepted answers, as the text of a JSON list. None if the job gave no answer."""
    answer: str | None
    error_code: str | None
    judge_model: str | None
    """If there is one, the mark is model-labelled."""


class RouteDayFilter(Body):
    route: str | None = Field(None, pattern=f"^{ROUTE_NAME}$")
    days: int = Field(USUAL_DAYS, ge=1, le=MAX_DAYS)
    """How many UTC days, up to today."""


class RouteDay(Record):
    """The jobs that one version of a route completed on one UTC day."""

    route: str
    version: int
    day: date
    jobs: int
    escalations: int
    sampled: int
    """Those that were drawn for an audit, escalated or not."""
    disagreements: int
    cost_usd: Usd | None
    saving_usd: Usd | None
    """Against the fallback alone, and in part estimated. None if any price is unknown."""
