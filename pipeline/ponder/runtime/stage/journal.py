"""What one lease of a stage writes to the record: each step and each outcome."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from ponder.errors import PonderError, suggestion
from ponder.reasoning.stage import Invocation
from ponder.records.messages.parts import Attachment
from ponder.records.step import Step, Visibility
from ponder.runtime import traces
from ponder.runtime.context import Runtime
from ponder.runtime.jobs import waits
from ponder.runtime.stage.abort import Abort
from ponder.runtime.stage.deferral import Deferral, may_defer
from ponder.store import chains
from ponder.store.costs import ledger
from ponder.store.costs.ledger import CallOutcome
from ponder.store.postgres.statements import as_json
from ponder.store.work import feed, jobs, leases
from ponder.store.work.feed import NewStep
from ponder.store.work.jobs import JobRow
from ponder.store.work.leases import Lease


class Journal:
    def __init__(
        self, runtime: Runtime, job: JobRow, invocation: Invocation[Any], lease: Lease, abort: Abort
    ) -> None:
        self.runtime = runtime
        self.job = job
        self.invocation = invocation
        self.lease = lease
        self.abort = abort
        self.phase = invocation.stage.phase
        recorded: dict[int, Step] = {}
        if self.is_rerun:
            with runtime.database.transaction() as db:
                recorded = chains.steps_by_operation(db, job.id, lease.key)
        self._unmatched = list(recorded.values())
        self._matching = threading.Lock()
        self._operations = count(max([0, *recorded]) + 1)
        defers = not self.is_rerun and may_defer(job, invocation.stage)
        is_alone = defers and runtime.bookmarks.is_alone(job, lease)
        self.deferral = Deferral(
            runtime.database.commits, lease, abort, defers=defers, is_alone=is_alone
        )

    @property
    def is_rerun(self) -> bool:
        return self.lease.fence > 1

    @contextmanager
    def holding(self) -> Iterator[Connection]:
        with self.runtime.database.transaction() as db:
            leases.hold(db, self.lease)
            yield db

    def require_entry(self, model: str) -> None:
        """The name may come from a request, so it is never taken for an address or a file."""
        if model not in (known := dict.fromkeys([self.job.model, *self.runtime.config.models])):
            message = (
                f"Model {model[:200]!r} is not in ponder.toml. Name one of {', '.join(known)}."
            )
            raise PonderError("unknown_model", message + suggestion(model, known))

    def visibility(self, step_type: str, tool: object = None) -> Visibility | None:
        return self.runtime.config.visibility.of(step_type, tool)

    def add_step(
        self,
        type: str,
        content: str,
        *,
        data: dict[str, Any],
        sources: Sequence[int],
        summary: str,
        visibility: Visibility | None = None,
    ) -> Step:
        """If an earlier run added just this step, that is returned, and it is not added again."""
        if recorded := self._recorded(type, content, data):
            return recorded
        rules = self.runtime.config.visibility
        is_remark = type == "notice" and "tool" not in data
        step = NewStep(
            job_id=self.job.id,
            stage=self.lease.key,
            type=type,
            phase=self.phase,
            visibility=visibility
            or (rules.of_remark(type) if is_remark else rules.of_step(type, data)),
            summary=summary,
            content=content,
            data=data,
            sources=sources,
            operation=next(self._operations),
        )
        return self.deferral.add_step(step)

    def note(self, db: Connection, code: str, content: str, *, summary: str | None = None) -> None:
        """Add a notice of the runtime's. It needs a `summary` if it may quote a model or a step."""
        rules = self.runtime.config.visibility
        visibility = rules.of_remark("notice") if summary else rules.of("notice") or "full"
        job_id, stage = self.job.id, self.lease.key
        feed.add_notice(db, job_id, stage, code, content, self.phase, visibility, summary=summary)

    def note_once(self, code: str, content: str) -> None:
        with self.holding() as db:
            if not chains.has_notice(db, self.job.id, content):
                self.note(db, code, content)

    def traced(self, content: Callable[[], Any]) -> str | None:
        """Content for a span, if the operator has asked for that."""
        return json.dumps(content(), ensure_ascii=False) if self.runtime.traces_content else None

    def close_call(
        self,
        call_id: UUID,
        outcome: CallOutcome,
        model: str,
        *,
        thinking: str = "",
        answers: bool = False,
    ) -> None:
        """Record an outcome even without the lease, and wait out Postgres: it has been paid for.

        One that `answers` the stage's question may go with the step that the stage makes of it.
        """
        self._measure(outcome, model)
        thought = self._thought(model, thinking) if thinking else None
        write = ledger.model_outcome(call_id, outcome, self._of_reply(outcome), thought)
        self.deferral.add_outcome(write, steps=2 if thought else 1, answers=answers)

    def close_tool_call(
        self, call_id: UUID, outcome: CallOutcome, tool: str, attached: Sequence[Attachment] = ()
    ) -> None:
        """It is recorded at once, even without the lease, and waits out Postgres."""
        self._measure(outcome, None)
        self.abort.outlast_outage(partial(self._settle, call_id, outcome, tool, attached))

    def _recorded(self, type: str, content: str, data: dict[str, Any]) -> Step | None:
        said = json.loads(as_json([type, content, data])) if self._unmatched else None
        with self._matching:
            for place, step in enumerate(self._unmatched):
                if [step.type, step.content, step.data] == said:
                    return self._unmatched.pop(place)
        return None

    def _of_reply(self, outcome: CallOutcome) -> Visibility | None:
        """The step quotes nothing unless the call went wrong: then the prompt, or the reply."""
        rules = self.runtime.config.visibility
        if outcome.error_message is None:
            return rules.of("tool_result") or "full"
        return rules.of_remark("tool_result") if outcome.reply else rules.of("tool_result")

    def _thought(self, model: str, thinking: str) -> NewStep:
        return NewStep(
            job_id=self.job.id,
            stage=self.lease.key,
            type="thinking",
            phase=self.phase,
            visibility=self.visibility("thinking"),
            summary=f"{model} thought before it replied.",
            content=thinking,
            data={"kind": "model_thinking", "model": model},
        )

    def _settle(
        self, call_id: UUID, outcome: CallOutcome, tool: str, attached: Sequence[Attachment]
    ) -> None:
        visibility = self.visibility("tool_result", tool)
        with self.runtime.change() as change:
            if ledger.close_call(change.db, call_id, outcome, visibility, attached):
                job = jobs.lock(change.db, self.job.id)
                waits.settle_late(self.runtime, change, job, call_id)

    def _measure(self, outcome: CallOutcome, model: str | None) -> None:
        runtime = self.runtime
        traces.describe_outcome(outcome, is_tool=not model, with_content=runtime.traces_content)
        label = "tools" if not model else model if model in runtime.config.models else "other"
        runtime.meter.count("calls", label, outcome.status)
        runtime.meter.count("spend_usd", label, by=float(outcome.cost_usd or 0))
        if model:
            runtime.meter.count("tokens", label, "input", by=outcome.input_tokens or 0)
            runtime.meter.count("tokens", label, "output", by=outcome.output_tokens or 0)
