"""A conversation is nothing but its jobs, which carry its ID as their `task_id`."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Self

from pydantic import ValidationError

from ponder.client import AsyncClient
from ponder.records.base import Record
from ponder.records.job import Job
from ponder.records.request import MAX_CHARACTERS, MAX_MESSAGES

AGENT_ID = "acp"


class Notes(Record):
    """What the agent keeps in a job's metadata."""

    preferences: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies a default
    history: int = 0
    """How many earlier messages the job was given."""
    tools: Sequence[str] = ()
    """The names of the first few."""
    tool_count: int = 0
    problems: Sequence[str] = ()

    @classmethod
    def of(cls, job: Job) -> Self:
        try:
            return cls.model_validate(job.metadata.get(AGENT_ID))
        except ValidationError:  # Any of the tenant's keys may submit under this `task_id`.
            return cls()


async def jobs_of(client: AsyncClient, session_id: str) -> list[Job]:
    """Oldest first."""
    if not session_id:  # To the API, an empty filter is no filter.
        return []
    jobs: list[Job] = []
    cursor = None
    while True:
        page = await client.jobs(task_id=session_id, agent_id=AGENT_ID, cursor=cursor)
        jobs += page.data
        if not (cursor := page.next_cursor):
            return jobs[::-1]


def conversation(jobs: Sequence[Job], query: str) -> list[dict[str, str]]:
    """The query, after as many of the latest exchanges as a request has room for."""
    messages = [{"role": "user", "content": query}]
    room = MAX_CHARACTERS - len(query)
    for job in reversed(jobs):
        said = {"user": job.query, "assistant": job.result.answer if job.result else ""}
        exchange = [{"role": role, "content": text} for role, text in said.items() if text]
        room -= sum(map(len, said.values()))
        if room < 0 or len(messages) + len(exchange) > MAX_MESSAGES:
            break
        if not job.pruned_at:
            messages[:0] = exchange
    return messages


def cost_of(jobs: Sequence[Job]) -> Decimal | None:
    """None if any price is unknown."""
    costs = [job.metrics.total_cost_usd for job in jobs]
    return None if None in costs else sum(filter(None, costs), Decimal(0))
