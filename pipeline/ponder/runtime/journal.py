"""The engine that stages are given: it journals each step and each reply as it happens."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from decimal import Decimal
from itertools import count
from typing import Any
from uuid import UUID

from pydantic import BaseModel
from sqlalchemy import Connection

from ponder.errors import Unavailable
from ponder.models import attempts
from ponder.models.attempts import Attempt, Miss, Question
from ponder.models.failures import CallFailed
from ponder.models.gateway import Completion, Gateway
from ponder.models.replies import Unusable, read_reply
from ponder.reasoning.chain import Step
from ponder.reasoning.engine import Data, R, ReasoningEngine, ToolInfo
from ponder.reasoning.prompts import Prompt
from ponder.reasoning.stage import Invocation
from ponder.runtime.affording import afford
from ponder.runtime.context import Runtime
from ponder.runtime.signals import Postponed
from ponder.store import feed, jobs, ledger, reading, stages
from ponder.store.jobs import JobRow
from ponder.store.ledger import Opening, Outcome
from ponder.store.stages import Lease


class Abort:
    """Lets another thread stop a stage's call, whether it is in flight or yet to be sent."""

    def __init__(self) -> None:
        self.requested = threading.Event()
        self.call_id: UUID | None = None
        """The ledger row of the stage's latest call."""
        self._call: Future[Completion] | None = None

    def __call__(self) -> None:
        self.requested.set()
        if self._call:
            self._call.cancel()

    def wait_for(self, call_id: UUID, call: Future[Completion]) -> Completion:
        self.call_id, self._call = call_id, call
        if self.requested.is_set():
            call.cancel()
        try:
            return call.result()
        except CancelledError:
            raise Postponed from None


class Journal(ReasoningEngine):
    def __init__(
        self,
        runtime: Runtime,
        gateway: Gateway,
        job: JobRow,
        invocation: Invocation[Any],
        lease: Lease,
        abort: Abort,
    ) -> None:
        self._runtime = runtime
        self._gateway = gateway
        self._job = job
        self._stage = invocation.stage
        self._invocation = invocation
        self._lease = lease
        self._abort = abort
        self._operations = count(1)
        self._steps: dict[int, Step] = {}
        self._calls: list[ledger.CallRow] = []
        if lease.fence > 1:
            with runtime.database.transaction() as db:
                self._steps = reading.steps_by_operation(db, job.id, lease.key)
                self._calls = ledger.of_stage(db, job.id, lease.key)

    def get_available_tools(self) -> Sequence[ToolInfo]:
        """A request cannot name tools, so no job has any."""
        return ()

    def add_step(
        self,
        type: str,
        content: str,
        *,
        data: Data = None,
        sources: Sequence[int] = (),
        summary: str = "",
    ) -> Step:
        operation = next(self._operations)
        if recorded := self._steps.get(operation):
            return recorded
        fields = data.model_dump(mode="json") if isinstance(data, BaseModel) else data or {}
        with self._holding() as db:
            return feed.add_step(
                db,
                self._job.id,
                self._lease.key,
                type=type,
                phase=self._stage.phase,
                visibility=self._runtime.config.visibility.of(type, fields.get("tool")),
                summary=summary or f"A {type} step.",
                content=content,
                data=fields,
                sources=[source for source in sources if source],
                operation=operation,
            )

    def note(self, db: Connection, code: str, content: str) -> None:
        """Add a notice that is the runtime's, and not one of the stage's own operations."""
        feed.add_step(
            db,
            self._job.id,
            self._lease.key,
            type="notice",
            phase=self._stage.phase,
            visibility=self._runtime.config.visibility.of("notice"),
            summary=content,
            content=content,
            data={"code": code},
        )

    def call_llm(
        self, prompt: Prompt, reply: type[R], *, temperature: float, max_tokens: int = 4096
    ) -> R:
        operation = next(self._operations)
        recorded = [call for call in self._calls if call.operation == operation]
        # Newest first: where a late reply left two, the stage's steps came from the newer.
        for call in reversed(recorded):
            if call.status == "settled":
                with suppress(Unusable):
                    return read_reply(call.reply or "", call.finish_reason or "stop", reply)

        override = self._runtime.config.stage(self._stage.kind)
        question = Question(
            model=override.model or self._job.model,
            prompt=prompt,
            reply=reply,
            temperature=temperature if override.temperature is None else override.temperature,
            max_tokens=override.max_tokens or max_tokens,
        )
        # A resumed job starts its attempts afresh, and our own interruptions never count.
        misses = [
            Miss(call.model, call.error_code, call.error_message or "")
            for call in recorded
            if call.run == self._job.run
            and call.error_code
            and call.error_code not in ledger.INTERRUPTIONS
        ]
        catalog = self._runtime.catalog
        while True:
            attempt = attempts.next_attempt(catalog, question, misses)
            try:
                return self._send(attempt, operation, prompt.version, reply)
            except (CallFailed, Unusable) as error:
                misses.append(Miss(attempt.model.name, error.code, error.message))
                retry_after = error.retry_after if isinstance(error, CallFailed) else 0
            if seconds := attempts.delay(catalog, question, misses, retry_after):
                raise Postponed(seconds)

    def _send(self, attempt: Attempt, operation: int, version: str, reply: type[R]) -> R:
        if self._abort.requested.is_set():
            raise Postponed
        attempt, call_id = self._open(attempt, operation, version)
        headers = {"X-Ponder-Request-Id": str(self._job.id), "X-Ponder-Stage": self._lease.key}
        try:
            completion = self._abort.wait_for(call_id, self._gateway.send(attempt, headers))
        except CallFailed as error:
            self._close(call_id, _failed(error))
            raise
        unusable = None
        try:
            return read_reply(completion.text, completion.finish_reason, reply)
        except Unusable as error:
            unusable = error
            raise
        finally:
            self._close(call_id, _settled(completion, unusable))

    def _open(self, attempt: Attempt, operation: int, version: str) -> tuple[Attempt, UUID]:
        with self._holding() as db:
            attempt = afford(db, self._runtime.catalog, self._job, attempt, self._invocation)
            if attempt.shortening:
                said = f"The prompt was shortened to fit the model: {attempt.shortening}."
                self.note(db, "prompt_shortened", said)
            opening = Opening(
                operation=operation,
                run=self._job.run,
                model=attempt.model.name,
                provider_model=attempt.model.litellm_name,
                prompt_version=version,
                temperature=attempt.temperature,
                max_tokens=attempt.max_tokens,
                reserved_tokens=attempt.most_input_tokens + attempt.most_output_tokens,
                reserved_usd=attempt.most_usd,
            )
            visibility = self._runtime.config.visibility.of("tool_call")
            return attempt, ledger.open_call(
                db, self._lease, opening, attempt.turns, self._stage.phase, visibility
            )

    def _close(self, call_id: UUID, outcome: Outcome) -> None:
        """Record an outcome even without the lease, and wait out Postgres: it has been paid for."""
        visibility = self._runtime.config.visibility.of("tool_result")
        while True:
            try:
                with self._runtime.database.transaction() as db:
                    jobs.lock(db, self._job.id)
                    return ledger.close_call(db, call_id, outcome, visibility)
            except Unavailable:
                if self._abort.requested.is_set():
                    raise
                time.sleep(0.5)

    @contextmanager
    def _holding(self) -> Iterator[Connection]:
        with self._runtime.database.transaction() as db:
            stages.hold(db, self._lease)
            yield db


def _settled(completion: Completion, unusable: Unusable | None) -> Outcome:
    return Outcome(
        status="settled",
        reply=completion.text,
        finish_reason=completion.finish_reason,
        error_code=unusable.code if unusable else None,
        error_message=unusable.message if unusable else None,
        cost_usd=completion.cost_usd,
        **(vars(completion.usage) if completion.usage else {}),
    )


def _failed(error: CallFailed) -> Outcome:
    outcome = Outcome(status=error.status, error_code=error.code, error_message=error.message)
    if error.status != "failed":
        return outcome
    return replace(outcome, input_tokens=0, output_tokens=0, cost_usd=Decimal(0))
