"""What a tenant's jobs remember of one another."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from ponder.records.base import Record

MemoryKind = Literal["episode", "thought", "procedure", "failure"]


class NewMemory(Record):
    kind: MemoryKind
    content: str
    data: dict[str, Any] = Field(default_factory=dict)
    pattern: str | None = None
    """On a procedure: its mode and its tools. Procedures with one pattern share a success rate."""
    success: float | None = None
    """From 0 to 1: the job's mean feedback, or else how it was evaluated. None if neither."""


class Memory(NewMemory):
    id: int
    request_id: UUID
    query: str
    success_rate: float | None
    """Of its pattern, over the tenant's jobs whose success is known."""
    created_at: datetime


class Recalled(Record):
    """One earlier job."""

    request_id: UUID
    similarity: float
    by: Literal["meaning", "words"]
    memories: list[Memory]
