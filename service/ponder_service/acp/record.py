"""A conversation is nothing but its jobs, which carry its ID as their `task_id`."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Self

from pydantic import ValidationError

from ponder.client import AsyncClient
from ponder.records.base import Record
from ponder.records.job import Job, total_usd, whole_cost
from ponder.records.messages.message import Message
from ponder.records.messages.parts import MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS, FilePart, TextPart
from ponder.records.request import MAX_CHARACTERS, MAX_MESSAGES
from ponder_service.acp.endings import stop_reason_of

AGENT_ID = "acp"

_REFUSED = ("request_rejected", "prompt_too_long")
"""The files of a prompt that failed so would fail every later prompt too."""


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


def conversation(jobs: Sequence[Job], last: Message) -> list[dict[str, Any]]:
    """The message, after as many of the latest exchanges as a request has room for."""
    messages = [last]
    new = [part.file.file_data for part in last.parts if isinstance(part, FilePart)]
    characters, files, size = len(last.text), len(new), sum(map(len, new))
    for job in reversed(jobs):
        if stop_reason_of(job) == "refusal":  # The protocol promises to leave such a prompt out.
            continue
        kept = [] if job.error and job.error.code in _REFUSED else job.attachments
        asked = Message(role="user", content=[*kept, TextPart(text=job.query)])
        answer = Message(role="assistant", content=job.result.answer if job.result else "")
        exchange = [message for message in (asked, answer) if message.content]
        characters += len(asked.text) + len(answer.text)
        files += len(kept)
        size += sum(each.size_bytes for each in kept)
        is_full = kept and (files > MAX_ATTACHMENTS or size > MAX_ATTACHMENT_BYTES)
        if is_full or characters > MAX_CHARACTERS or len(messages) + len(exchange) > MAX_MESSAGES:
            break
        if not job.pruned_at:
            messages[:0] = exchange
    return [message.model_dump() for message in messages]


def cost_of(jobs: Sequence[Job]) -> Decimal | None:
    """None if any price is unknown."""
    return total_usd(whole_cost(job.metrics) for job in jobs)
