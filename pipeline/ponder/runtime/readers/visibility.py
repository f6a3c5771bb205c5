"""What a reader may see. Every route, stream, webhook and evidence pack reads through here."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from pydantic import ValidationError
from sqlalchemy import Connection

from ponder.reasoning.graph import graph_of
from ponder.reasoning.strategies.agents import ALONE
from ponder.records.event import Event, parse_event
from ponder.records.job import Job, Role
from ponder.records.parts import Attachment
from ponder.records.reports import Evidence, JobFilter, Page
from ponder.records.request import Task
from ponder.records.result import Consensus, Result
from ponder.records.step import HiddenStep, Step
from ponder.store import attachments, chains
from ponder.store.costs import accounts
from ponder.store.work import jobs

_WITHHELD = "[hidden]"
_CARRY_THE_RESULT = ("reasoning.graph.updated", "reasoning.completed")


@dataclass(frozen=True)
class Viewer:
    tenant_id: int | None
    """None for the operator, who sees every tenant."""
    role: Role

    def job(self, db: Connection, job_id: UUID) -> Job:
        chains.require_job(db, job_id, self.tenant_id)
        return self.redact(db, [chains.job(db, job_id)])[0]

    def jobs(self, db: Connection, wanted: JobFilter) -> Page[Job]:
        page = chains.list_jobs(db, self.tenant_id, wanted)
        return page.model_copy(update={"data": self.redact(db, page.data)})

    def steps(
        self, db: Connection, job_id: UUID, *, after: int = 0, limit: int | None = None
    ) -> list[Step | HiddenStep]:
        chains.require_job(db, job_id, self.tenant_id)
        return [self._step(step) for step in chains.steps_of(db, job_id, after=after, limit=limit)]

    def events(self, db: Connection, job_id: UUID, *, after: int, limit: int) -> list[Event]:
        chains.require_job(db, job_id, self.tenant_id)
        found = chains.events_of(db, job_id, after=after, limit=limit)
        concluded = any(fields["type"] in _CARRY_THE_RESULT for fields in found)
        result = self.job(db, job_id).result if concluded else None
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
        if self.role != "admin" and (unsafe or unseen):
            calls = [call.model_copy(update={"prompt": None, "reply": None}) for call in calls]
            task = task.model_copy(update={"inherited": {}})
        feedback = accounts.feedback_of(db, job_id)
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
        for each in _attached(jobs.read(db, job_id).task, steps):
            if each.digest == digest:
                return each, attachments.bytes_of(db, job_id, [digest])[digest]
        raise attachments.not_found(digest)

    def redact(self, db: Connection, found: list[Job]) -> list[Job]:
        """Take out of jobs' results whatever repeats a step that may not be seen."""
        if self.role == "admin":
            return found
        restricted = chains.restricted_steps(db, [j.id for j in found if j.result or j.waits])
        return [_shown(job, steps) if (steps := restricted.get(job.id)) else job for job in found]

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
        if self.role == "admin" or step.visibility == "full":
            return step
        if step.visibility == "hidden":
            return HiddenStep(number=step.number)
        return step.model_copy(update={"content": step.summary, "data": {}})


OPERATOR = Viewer(tenant_id=None, role="admin")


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


def _shown(job: Job, restricted: dict[int, Step]) -> Job:
    # Whoever is to run a tool must see its arguments.
    waits = [
        wait.model_copy(update={"arguments": None})
        if wait.step_number in restricted and wait.waiting_for != "tool_result"
        else wait
        for wait in job.waits
    ]
    result = job.result and _redacted(job.result, restricted, is_alone=job.mode in ALONE)
    return job.model_copy(update={"waits": waits, "result": result})


def _redacted(result: Result, restricted: dict[int, Step], *, is_alone: bool) -> Result:
    def shown(step: Step) -> str:
        return step.summary if step.visibility == "summary" else _WITHHELD

    def without_findings(value: Any) -> Any:
        match value:
            case {"step_number": int(number)} if number in restricted:
                return {"step_number": number, "summary": shown(restricted[number])}
            case dict():
                return {key: without_findings(item) for key, item in value.items()}
            case list():
                return [without_findings(item) for item in value]
        return value

    fields = result.model_dump(mode="json")
    for entry in fields["path"]:
        if step := restricted.get(entry["step_number"]):
            # The answer of a stage run alone is that stage's step.
            if fields["answer"] == entry["content"] and is_alone:
                fields["answer"] = shown(step)
            entry["content"] = shown(step)
    for step in restricted.values():
        if (step.stage, step.type) == ("complexity.1", "thinking"):
            fields["complexity"] = {"step_number": step.number}
            fields["answer"] = shown(step) if is_alone else fields["answer"]
    if any(critique["step_number"] in restricted for critique in fields.get("critiques", ())):
        fields["objections"] = [_WITHHELD] * len(fields.get("objections", ()))
    if fields.get("outputs") and any(
        entry["step_number"] in restricted for entry in fields["path"]
    ):
        fields["outputs"] = dict.fromkeys(fields["outputs"], _WITHHELD)
    for violation in fields["violations"]:
        if violation["step_number"] in restricted:
            violation["message"] = _WITHHELD
    graph = result.reasoning_graph
    fields["reasoning_graph"] = graph and graph.without(restricted)
    own = (result.model_extra or {}).keys() - {"output", "outputs"}
    return Result.model_validate(fields | {name: without_findings(fields[name]) for name in own})
