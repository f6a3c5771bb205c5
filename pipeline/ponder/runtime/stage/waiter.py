"""The stages behind `sleep`, `ask` and `child`. Each opens a wait, and runs again once it ends."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid4

from pydantic import ValidationError
from pydantic_core import to_jsonable_python
from sqlalchemy import Connection

from ponder.errors import PonderError, explain
from ponder.records.job import Job, WaitKind
from ponder.records.request import Request
from ponder.records.schemas.json_schema import checked_schema
from ponder.runtime.readers.restriction import FOR_APPROVERS
from ponder.runtime.stage.journal import Journal
from ponder.runtime.stage.signals import Suspended
from ponder.runtime.stage.tools.offers import granted_to
from ponder.runtime.submission.submitter import Custody, Submitter
from ponder.store import chains
from ponder.store.tenancy import tenants
from ponder.store.work import children, feed, jobs, leases, waits
from ponder.store.work.waits import NewWait, WaitRow

MAX_DEPTH = 5
MAX_CHILDREN = 1000
"""Below one topmost job, at every depth together."""


@dataclass(frozen=True)
class StageWaits:
    journal: Journal

    def sleep(self, seconds: float) -> None:
        if seconds and not self._ended():
            with self.journal.holding() as db:
                self._open(db, "time", "sleeping", f"Sleeping for {seconds:,.10g} s.", seconds)
            raise Suspended

    def answer(
        self,
        question: str,
        schema: dict[str, Any] | None,
        seconds: float | None,
        check: Callable[[Any], object],
    ) -> Any:
        """A resume asks an expired question again, and so does an answer that `check` refuses."""
        if (wait := self._ended()) and wait.decision == "answered":
            try:
                check(wait.answer)
                return wait.answer
            except ValidationError as error:
                question += f"\n\nThe last answer was refused: {explain(error)}"
        elif wait and wait.operation == self.journal.job.run:
            raise PonderError("question_expired", "Nobody answered the question in time.")
        try:
            asked: dict[str, Any] = {
                "question": question,
                "answer_schema": schema and checked_schema(schema),
            }
        except ValueError as error:
            raise PonderError("invalid_request", f"The question's schema {error}.") from None
        with self.journal.holding() as db:
            self._open(db, "answer", "answer_needed", "A question was asked.", seconds, **asked)
        raise Suspended

    def child(self, fields: dict[str, Any]) -> Job:
        if (wait := self._ended()) is None:
            self._start_child(fields)
            raise Suspended
        with self.journal.holding() as db:
            if not jobs.lock(db, wait.id).unfinished:
                jobs.inherit_restriction(db, self.journal.job.id, wait.id)
                return chains.job(db, wait.id)
            waits.reopen(db, wait.id)  # It had failed, and someone has resumed it since.
        raise Suspended

    def _ended(self) -> WaitRow | None:
        """The stage's latest wait, if it has one. While that is open, the stage is suspended."""
        journal = self.journal
        with journal.holding() as db:
            found = waits.find(db, journal.job.id, stage=journal.lease.key)
        if found and found[-1].decision is None:
            raise Suspended
        return found[-1] if found else None

    def _start_child(self, fields: dict[str, Any]) -> None:
        runtime, job = self.journal.runtime, self.journal.job
        if len(lineage := [*job.lineage, job.id]) > MAX_DEPTH:
            raise PonderError("child_limit", f"Children may be at most {MAX_DEPTH} deep.")
        with runtime.database.transaction() as db:
            tenant = tenants.named(db, job.user.tenant)
            reach = chains.restricted(db, [job.id]).get(job.id)
        usual = {"on_budget": job.on_budget, "priority": job.priority}
        request = Request.parse(
            usual
            | to_jsonable_python(fields)
            | {"user": job.end_user}
            | {"rehearsal": job.rehearsal}
        )

        def adopt(db: Connection, child_id: UUID) -> None:
            leases.hold(db, self.journal.lease)
            if children.count_below(db, lineage[0]) > MAX_CHILDREN:
                message = f"A job may have at most {MAX_CHILDREN:,} children, theirs included."
                raise PonderError("child_limit", message)
            children.keep_to_deadline(db, child_id)
            self._open(db, "child", "child_started", f"Started job {child_id}.", id=child_id)

        submitter = Submitter(
            runtime,
            tenant,
            self._choose_model,
            private_worker=lambda _model, _needs: job.private_worker,
            role=job.user.role,
        )
        custody = Custody(lineage, granted_to(self.journal), adopt)
        submitter.child(request, custody, sealed=bool(reach and reach.spread))
        runtime.may_admit.set()

    def _choose_model(self, name: str | None) -> str:
        name = name or self.journal.job.model
        self.journal.require_entry(name)
        return name

    def _open(
        self,
        db: Connection,
        waiting_for: WaitKind,
        code: str,
        summary: str,
        seconds: float | None = None,
        *,
        id: UUID | None = None,
        **asked: Any,
    ) -> None:
        journal, wait_id = self.journal, id or uuid4()
        visibility = journal.visibility("notice")
        inherits = asked and journal.runtime.config.visibility.restricts and not visibility
        step = feed.add_notice(
            db,
            journal.job.id,
            journal.lease.key,
            code,
            asked.get("question", summary),
            journal.phase,
            visibility if asked else visibility or "full",
            summary=summary,
            data={"id": str(wait_id), **({FOR_APPROVERS: True} if inherits else {})},
        )
        wait = NewWait(
            id=wait_id,
            operation=journal.job.run,
            waiting_for=waiting_for,
            step_number=step.number,
            **asked,
        )
        waits.add(db, journal.lease, wait, seconds=seconds)
