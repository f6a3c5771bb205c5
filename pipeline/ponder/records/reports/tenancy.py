"""What the operator sets for a tenant, and what a tenant sets for its users."""

from datetime import datetime
from typing import Annotated
from uuid import UUID

from pydantic import AfterValidator, Field, HttpUrl, PlainSerializer

from ponder.records.base import Body, Budget, Record, Usd
from ponder.records.job import Period, Role
from ponder.records.reports.usage import Account

MAX_OVERLAP_SECONDS = 30 * 24 * 3600

_Count = Annotated[int, Field(ge=1, le=1_000_000_000)]
_Names = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=500)]], Field(max_length=1000)
]


class Limits(Body):
    """A field that is left out stays as it is, and null lifts its limit."""

    budget_usd: Budget | None = None
    budget_period: Period = "total"
    user_budget_usd: Budget | None = None
    """The cap of each user that has none of its own."""
    user_budget_period: Period | None = None
    """By default, that of the tenant's budget."""
    alert_share: float = Field(0.8, gt=0, le=1)
    """The share of a budget past which a webhook is sent."""
    models: Annotated[_Names, Field(min_length=1)] | None = None
    modes: Annotated[_Names, Field(min_length=1)] | None = None
    tools: _Names | None = None
    requests_per_minute: _Count | None = None
    max_running_jobs: _Count | None = None
    suspended: bool = False
    """Its keys are then refused, and its jobs stand still."""


class NewTenant(Limits):
    name: str


class TenantAccount(Account):
    """A tenant, with its limits and its spend."""

    name: str
    user_budget_usd: Usd | None
    user_budget_period: Period | None
    alert_share: float
    models: list[str] | None
    modes: list[str] | None
    tools: list[str] | None
    requests_per_minute: int | None
    max_running_jobs: int | None
    suspended: bool


class AddedTenant(TenantAccount):
    api_key: str
    """An admin's. It is shown only this once."""


class Grant(Body):
    role: Role = "submitter"


class Key(Record):
    """An API key, without its secret."""

    id: str
    role: Role
    created_at: datetime
    revoked_at: datetime | None


class IssuedKey(Key):
    api_key: str
    """It is shown only this once."""


class NewDestination(Grant):
    url: Annotated[HttpUrl, AfterValidator(str), PlainSerializer(str)]


class Rotation(Body):
    overlap_seconds: float = Field(24 * 3600, ge=0, le=MAX_OVERLAP_SECONDS)
    """For so long, messages are signed with the old secret too."""


class Destination(Record):
    """Where a tenant's webhooks go."""

    id: int
    url: str
    role: Role
    undelivered: int
    last_error: str | None
    old_secret_until: datetime | None
    """Until then, messages are signed with the secret before this one too."""


class SigningDestination(Destination):
    secret: str
    """It is shown only this once."""


class FailedDelivery(Record):
    """A message that its destination has not accepted."""

    id: UUID
    """Its `webhook-id`."""
    webhook_id: int
    event: str
    job_id: UUID | None
    attempts: int
    last_error: str
    due_at: datetime | None
    """When it is tried next. None once Ponder has given up."""
    created_at: datetime


class Resent(Record):
    messages: int


class UserAccount(Account):
    """One of a tenant's end users. Its budget is its own, or else the tenant's for each user."""

    user: str
    has_own_budget: bool


class UserChange(Body):
    budget_usd: Budget | None
    """Null goes back to the tenant's `user_budget_usd`."""


class Erased(Record):
    jobs: int


class BudgetAlert(Record):
    tenant: str
    user: str | None
    """None if it is the tenant's own budget."""
    budget_usd: Usd
    budget_period: Period
    spent_usd: Usd
    alert_share: float
