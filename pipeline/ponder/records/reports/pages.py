"""A list that is read a page at a time."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar
from uuid import UUID

from pydantic import AwareDatetime, Field

from ponder.records.base import Body, Record
from ponder.records.job import Status

T = TypeVar("T")


class Page(Record, Generic[T]):
    """One page of a longer list."""

    data: list[T]
    next_cursor: str | None
    """Pass it as `cursor` for the next page. None on the last."""


def paged(found: list[T], limit: int, cursor_of: Callable[[T], object]) -> Page[T]:
    """`found` has one more than the `limit` if there is another page."""
    more = len(found) > limit
    return Page(data=found[:limit], next_cursor=str(cursor_of(found[limit - 1])) if more else None)


class JobFilter(Body):
    status: Status | None = None
    tenant: str | None = None
    error_code: str | None = None
    created_after: AwareDatetime | None = None
    mode: str | None = None
    model: str | None = None
    user: str | None = None
    task_id: str | None = None
    agent_id: str | None = None
    parent_id: UUID | None = None
    root_id: UUID | None = None
    idempotency_key: str | None = None
    id_prefix: str | None = Field(None, pattern=r"^[0-9a-fA-F][0-9a-fA-F-]{0,35}$")
    search: str | None = Field(None, max_length=500)
    """Jobs that have each of these words in their query or `task_id`, or as their ID's start."""
    metadata: dict[str, Any] | None = None
    """Jobs whose metadata contains all of this."""
    cursor: UUID | None = None
    limit: int = Field(50, ge=1, le=500)


class Deleted(Record):
    deleted: int
