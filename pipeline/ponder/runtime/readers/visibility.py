"""The one door for reading. Every route, stream, webhook and evidence pack goes through it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import ValidationError
from sqlalchemy import Connection

from ponder.reasoning.graph import graph_of
from ponder.reasoning.strategy import VERSIONS
from ponder.records.base import Fault
from ponder.records.event import Event, parse_event
from ponder.records.job import Job, Role, Status, Wait
from ponder.records.memory import Memory
from ponder.records.messages.parts import Attachment
from ponder.records.reports.evidence import Evidence, Funds, Inbox, OpenWait, Rating
from ponder.records.reports.pages import JobFilter, Page, paged
from ponder.records.request import Feedback, Task
from ponder.records.result import Consensus, Result
from ponder.records.step import HiddenStep, Step
from ponder.runtime.readers.restriction import (
    WITHHELD,
    Restriction,
    bare,
    fault_shown,
    step_shown,
)
from ponder.store import attachments, chains
from ponder.store.costs import accounts, funds
from ponder.store.tenancy import memories, ratings
from ponder.store.work import inbox, jobs, waits

_CARRY_THE_RESULT = ("reasoning.graph.updated", "reasoning.completed")
_QUERY_SHOWN = 500


@dataclass(frozen=True)
class Viewer:
    tenant_id: int | None
    """None for the operator, who sees every tenant."""
    role: Role

    def status(self, db: Connection, job_id: UUID) -> Status:
        """To a tenant, another tenant's job does not exist."""
        return chains.require_job(db, job_id, self.tenant_id)

    def job(self, db: Connection, job_id: UUID) -> Job:
        return self.shown(db, [chains.job(db, job_id, self.tenant_id)])[0]

    def task(self, db: Connection, job_id: UUID) -> Task:
        """What was asked, without what it inherits from a parent's steps."""
        self.status(db, job_id)
        if (job := jobs.read(db, job_id)).sealed and self.role != "admin":
            return Task(query=WITHHELD)
        return job.task.model_copy(update={"inherited": {}})

    def tool_requests(self, db: Connection, job_id: UUID, moment: datetime) -> list[Wait]:
        """The tools that the caller had yet to run at that moment."""
        job = self.job(db, job_id)
        asked = waits.requests_open_at(db, job_id, moment)
        return self.shown(db, [job.model_copy(update={"waits": asked})])[0].waits

    def requester(self, db: Connection, wait_ids: Collection[UUID | None]) -> UUID | None:
        """The job that these are all tool requests of, if there is one."""
        assert self.tenant_id is not None
        return waits.job_of(db, self.tenant_id, wait_ids)

    def tools_requested(self, db: Connection, job: Job) -> set[str]:
        """The names of the caller's tools that this job, or an older relative, has asked for."""
        self.status(db, job.id)
        return waits.tools_requested_up_to(db, job.root_id, job.created_at)

    def jobs(self, db: Connection, wanted: JobFilter) -> Page[Job]:
        page = chains.list_jobs(db, self.tenant_id, wanted, as_admin=self.role == "admin")
        return page.model_copy(update={"data": self.shown(db, page.data)})

    def inbox(self, db: Connection, *, cursor: UUID | None, limit: int) -> Inbox:
        """Each wait is taken from its job as that is shown, so the same rules hold for both."""
        assert self.tenant_id is not None
        rows = inbox.oldest(db, self.tenant_id, after=cursor, limit=limit + 1)
        page = paged(rows, limit, lambda last: last.id)
        owners = self.shown(db, chains.jobs_among(db, {row.job_id for row in page.data}))
        found = {wait.id: (wait, job) for job in owners for wait in job.waits}
        return Inbox(
            data=[_open_wait(*found[row.id]) for row in page.data if row.id in found],
            next_cursor=page.next_cursor,
            total=inbox.count(db, self.tenant_id),
        )

    def funds(self, db: Connection, job_id: UUID) -> Funds:
        return funds.of_job(db, self.job(db, job_id))

    def ratings(self, db: Connection, job_id: UUID, reader: str) -> list[Rating]:
        self.status(db, job_id)
        return ratings.of_job(db, job_id, reader=reader)

    def steps(
        self, db: Connection, job_id: UUID, *, after: int = 0, limit: int | None = None
    ) -> list[Step | HiddenStep]:
        self.status(db, job_id)
        return [self._step(step) for step in chains.steps_of(db, job_id, after=after, limit=limit)]

    def events(self, db: Connection, job_id: UUID, *, after: int, limit: int) -> list[Event]:
        self.status(db, job_id)
        found = chains.events_of(db, job_id, after=after, limit=limit)
        concluded = any(fields["type"] in _CARRY_THE_RESULT for fields in found)
        result = self.job(db, job_id).result if concluded else None
        if self.role != "admin" and (faulted := [fields for fields in found if fields["error"]]):
            for fields in faulted if chains.restricted(db, [job_id]) else ():
                fields["error"] = fault_shown(Fault(**fields["error"]))
        return [self._event(fields, result) for fields in found]

    def evidence(self, db: Connection, job_id: UUID) -> Evidence:
        job, task = self.job(db, job_id), jobs.read(db, job_id).task
        calls, whole = accounts.calls_of(db, job_id), chains.steps_of(db, job_id)
        steps = [self._step(step) for step in whole]
        unseen = {
            step.number for step in steps if step.visibility != "full" and self.role != "admin"
        }
        # A prompt quotes earlier steps, and a reply is the step that follows it. While a job is
        # unfinished, a reply may be on record before the step that would restrict it.
        unsafe = task.inherited or job.status != "completed"
        if self.role != "admin" and (unsafe or chains.restricted(db, [job_id])):
            calls = [bare(call) for call in calls]
            task = self.task(db, job_id)
        feedback = [Feedback(score=r.score, comment=r.comment) for r in ratings.of_job(db, job_id)]
        return Evidence(
            job=job,
            request=task,
            steps=steps,
            reasoning_graph=graph_of(whole).without(unseen),
            calls=calls,
            feedback=feedback,
            attachments=_attached(task, steps),
        )

    def file(self, db: Connection, job_id: UUID, digest: str) -> tuple[Attachment, bytes]:
        steps = self.steps(db, job_id)
        for each in _attached(self.task(db, job_id), steps):
            if each.digest == digest:
                return each, attachments.bytes_of(db, job_id, [digest])[digest]
        raise attachments.not_found(digest)

    def memories(self, db: Connection, /, **wanted: Any) -> Page[Memory]:
        """A memory is drawn from steps that all may see, and from its job's answer."""
        assert self.tenant_id is not None
        return memories.page(db, self.tenant_id, **wanted)

    def shown(self, db: Connection, found: list[Job]) -> list[Job]:
        """Take out of jobs whatever may repeat a step that this reader may not see."""
        telling = [job.id for job in found if job.result or job.waits or job.error or job.parent_id]
        if self.role == "admin" or not telling:
            return found
        restricted = chains.restricted(db, telling)

        def restriction(job: Job) -> Restriction:
            steps = {step.number: step for step in chains.steps_of(db, job.id)}
            version, spread, sealed = restricted[job.id]
            strategy = VERSIONS.get((job.mode, version))
            return Restriction(self.role, steps, spread, sealed, strategy.shows if strategy else ())

        return [restriction(job).job(job) if job.id in restricted else job for job in found]

    def _event(self, fields: dict[str, Any], result: Result | None) -> Event:
        step = fields["step"] and self._step(fields["step"])
        payload: dict[str, Any] = {"step": step, **(fields["data"] or {})}
        if fields["type"] == "reasoning.consensus":
            payload["step"] = None
            with suppress(ValidationError):  # It is hidden, or a user's step of that type.
                payload["consensus"] = Consensus(
                    **getattr(step, "data", {}) | {"step_number": step.number}
                )
        elif fields["type"] in _CARRY_THE_RESULT and result:
            payload |= {name: getattr(result, name) for name in ("answer", "confidence")}
            payload["graph"] = result.reasoning_graph
        return parse_event(fields | payload)

    def _step(self, step: Step) -> Step | HiddenStep:
        return step if self.role == "admin" else step_shown(step)


OPERATOR = Viewer(tenant_id=None, role="admin")


def _open_wait(wait: Wait, job: Job) -> OpenWait:
    query = job.query[:_QUERY_SHOWN]
    return OpenWait(**dict(wait), request_id=job.id, query=query, mode=job.mode, user=job.user)


def _attached(task: Task, steps: list[Step | HiddenStep]) -> list[Attachment]:
    """A tool's file is as visible as the step of its result."""
    returned = [
        Attachment(**facts)
        for step in steps
        if isinstance(step, Step)
        and (step.correlation_id or step.data.get("code") == "reused_call")
        for facts in step.data.get("attachments", ())
    ]
    return list({each.digest: each for each in [*task.attachments, *returned]}.values())
