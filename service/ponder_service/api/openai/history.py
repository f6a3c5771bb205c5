"""Reads back what earlier responses held, for a request that names it and does not send it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from uuid import UUID

from sqlalchemy import Connection

from ponder.errors import PonderError
from ponder.records.job import Job
from ponder.records.step import Step
from ponder.records.tools import ToolDefinition
from ponder.runtime.readers.visibility import Viewer
from ponder_service.api.context import Service
from ponder_service.openai.functions import output_call
from ponder_service.openai.items import (
    Called,
    Item,
    Returned,
    Said,
    call_of,
    instructs,
    source_of,
)
from ponder_service.openai.parameters import KeptTerms
from ponder_service.openai.texts import answer_text

_ITEM_ID = re.compile(r"msg_(?P<job>[0-9a-f]{32})_\d{1,9}|fc_(?P<source>[0-9a-f]{32})")


@dataclass
class History:
    """For one request, which may name a job many times."""

    service: Service
    viewer: Viewer
    last_quoted: UUID | None = None
    """The job behind the last item that was looked up."""
    _exchanges: dict[UUID, list[Called | Returned]] = field(default_factory=dict)

    def before(self, job_id: UUID, items: list[Item]) -> list[Item]:
        """A job's conversation, up to the items. As in OpenAI's own, its `instructions` lapse."""
        job = self.service.query(whole_job, self.viewer, job_id)
        task, kept = self.service.query(self.viewer.task, job_id), KeptTerms.of(job)
        said: list[Item] = [Said(**message.model_dump()) for message in task.messages]
        if kept.ends_in_a_call:  # Ponder's own note about that call is the last instruction.
            last = sum(map(instructs, said)) - 1
            said = [each for place, each in enumerate(said) if place != last]
        said = said[1:] if kept.instructed else said
        answered = {each.id for each in items if isinstance(each, Returned)}
        if answered and (leading := _up_to(self._exchanges_of(job), answered)):
            resent = {each.id for each in items if isinstance(each, Called)}
            return [*said, *(each for each in leading if each.id not in resent)]
        if answered and job.result is None:
            return said
        if job.result is None:
            message = "previous_response_id: it has no answer yet. Send its tools' results first."
            raise PonderError("invalid_request", message)
        return [*said, output_call(job) or Said("assistant", answer_text(job))]

    def item(self, item_id: str) -> Called | Said | None:
        """What an `item_reference` stands for. None for a call that a visibility rule covers."""
        missing = PonderError("job_not_found", f"input: there is no item {item_id[:60]!r}.")
        if not (named := _ITEM_ID.fullmatch(item_id)):
            raise missing
        source = UUID(named["job"] or named["source"])
        if (job := self.service.query(job_behind, self.viewer, {source})) is None:
            raise missing
        self.last_quoted = job.id
        if named["job"]:
            if job.result is None:
                raise missing
            return Said("assistant", answer_text(job))
        calls = (each for each in self._exchanges_of(job) if isinstance(each, Called))
        return next((each for each in calls if source_of(each) == source), None)

    def _exchanges_of(self, job: Job) -> list[Called | Returned]:
        """They may go into another job's request, which every key of the tenant can read."""
        if job.id not in self._exchanges:
            steps = self.service.query(replace(self.viewer, role="viewer").steps, job.id)
            tools = self.service.query(self.viewer.task, job.id).tools
            callers = {each.name for each in tools if isinstance(each, ToolDefinition)}
            found = _exchanges_in([each for each in steps if isinstance(each, Step)], callers)
            self._exchanges[job.id] = [*found, *filter(None, [output_call(job)])]
        return self._exchanges[job.id]


def job_behind(db: Connection, viewer: Viewer, sources: set[UUID | None]) -> Job | None:
    """The tenant's job that made all of these calls, if there is one."""
    job_id = viewer.requester(db, sources) or (next(iter(sources)) if len(sources) == 1 else None)
    try:
        return whole_job(db, viewer, job_id) if job_id else None
    except PonderError as error:
        if error.code != "job_not_found":
            raise
        return None


def whole_job(db: Connection, viewer: Viewer, job_id: UUID) -> Job:
    job = viewer.job(db, job_id)
    if job.pruned_at:
        raise PonderError("job_pruned", f"Job {job.id} was pruned, so its content is gone.")
    return job


def _exchanges_in(steps: list[Step], tools: set[str]) -> Iterator[Called | Returned]:
    """Each call, and then its result. One that was aborted has none."""
    results = {
        step.correlation_id: step.content
        for step in steps
        if step.type == "tool_result" and step.data.get("status") in ("settled", "failed")
    }
    for step in steps:
        source, name = step.correlation_id, step.data.get("tool")
        if step.type == "tool_call" and source and name in tools:
            yield (call := call_of(source, name, step.data["arguments"]))
            if source in results:
                yield Returned(call.id, results[source])


def _up_to(exchanges: list[Called | Returned], answered: set[str]) -> list[Called | Returned]:
    """The calls that are being answered, and the calls and results from before them."""
    unsent = [each for each in exchanges if isinstance(each, Called) or each.id not in answered]
    return unsent[: max((n for n, each in enumerate(unsent, 1) if each.id in answered), default=0)]
