"""Asks a model a stage's question, until it has a usable reply or no attempt is left."""

import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TypeVar
from uuid import UUID

from opentelemetry.trace import SpanKind

from ponder.models import attempts
from ponder.models.attempts import Attempt, Miss, Question
from ponder.models.failures import CallFailed
from ponder.models.gateway import Completion, Gateway
from ponder.models.replies.reader import Unusable, read_reply
from ponder.reasoning.engine import R
from ponder.reasoning.move import MoveReply
from ponder.runtime import traces
from ponder.runtime.stage.budget import afford, full_price, is_paced
from ponder.runtime.stage.journal import Journal, outcome_of
from ponder.runtime.stage.relay import Relay
from ponder.runtime.stage.signals import Postponed
from ponder.store.costs import ledger
from ponder.store.costs.ledger import CallOutcome, CallRow, ModelOpening, NewCall

T = TypeVar("T")

_MOST_DIMENSIONS = 16_000


@dataclass(frozen=True)
class Asker:
    journal: Journal
    gateway: Gateway

    def ask(
        self,
        operation: int,
        question: Question,
        shape: type[R],
        check: Callable[[R], object] | None,
    ) -> R:
        def read(text: str, finish_reason: str) -> R:
            return read_reply(text, finish_reason, shape, check)

        journal, recorded = self.journal, []
        if journal.is_rerun:
            with journal.runtime.database.transaction() as db:
                recorded = ledger.of_operation(db, journal.lease, operation)
        # Newest first: where a late reply left two, the stage's steps came from the newer.
        for call in reversed(recorded):
            if call.status == "settled":
                with suppress(Unusable):
                    return read(call.reply or "", call.finish_reason or "stop")

        # A resumed job starts its attempts afresh, and our own interruptions never count.
        misses = [
            Miss(call.model, call.error_code, call.error_message or "")
            for call in recorded
            if call.run == journal.job.run
            and call.error_code
            and call.error_code not in ledger.INTERRUPTIONS
        ]
        catalog = journal.runtime.catalog
        while True:
            attempt = attempts.next_attempt(catalog, question, misses)
            if misses:
                journal.runtime.meter.count("retries", "llm")
            try:
                # Until a reply with native tools has ended, nothing says that it is the answer.
                streams = question.streams and not attempt.tools
                relay = Relay(journal, may_be_prose=shape is not MoveReply) if streams else None
                version = question.prompt.version
                return self._send(attempt, operation, version, read, relay, recorded)
            except (CallFailed, Unusable) as error:
                misses.append(Miss(attempt.model.name, error.code, error.message))
                retry_after = error.retry_after if isinstance(error, CallFailed) else 0
            if seconds := attempts.delay(catalog, question, misses, retry_after):
                raise Postponed(seconds)

    def embed(self, model: str, text: str) -> str:
        """One attempt, which is none of the stage's operations. Gives the vector as JSON."""
        attempt = attempts.embedding_attempt(self.journal.runtime.catalog, model, text)
        return self._send(attempt, 0, ledger.EMBEDDING, _read_vector)

    def _send(
        self,
        attempt: Attempt,
        operation: int,
        version: str,
        read: Callable[[str, str], T],
        relay: Relay | None = None,
        recorded: Sequence[CallRow] = (),
    ) -> T:
        journal = self.journal
        journal.abort.check()
        attempt, call_id = self._open(attempt, operation, version, recorded)
        headers = {
            "X-Ponder-Request-Id": str(journal.job.id),
            "X-Ponder-Stage": journal.lease.key,
            "X-Ponder-Call-Id": str(call_id),
        }
        model = attempt.model
        task = "embeddings" if version == ledger.EMBEDDING else "chat"
        attributes = {
            "gen_ai.operation.name": task,
            "gen_ai.provider.name": model.litellm_name.rpartition("/")[0].partition("/")[0] or None,
            "gen_ai.request.model": model.litellm_name,
            "gen_ai.request.max_tokens": attempt.max_tokens,
            "gen_ai.request.temperature": attempt.temperature,
            "gen_ai.conversation.id": str(journal.job.id),
            "ponder.prompt": journal.traced(attempt.messages),
        }
        with traces.span(f"{task} {model.name}", attributes, kind=SpanKind.CLIENT):
            if version == ledger.EMBEDDING:
                call = self.gateway.embed(attempt, headers)
            else:
                call = self.gateway.send(attempt, headers, relay.received.append if relay else None)
            journal.abort.watch(call_id, call)
            try:
                completion = relay.until_done(call_id, call) if relay else outcome_of(call)
            except CallFailed as error:
                journal.close_call(call_id, _failed(error), model=model.name)
                raise
            unusable = None
            try:
                return read(completion.text, completion.finish_reason)
            except Unusable as error:
                unusable = error
                raise
            finally:
                journal.close_call(call_id, _settled(completion, unusable), model=model.name)

    def _open(
        self, attempt: Attempt, operation: int, version: str, recorded: Sequence[CallRow]
    ) -> tuple[Attempt, UUID]:
        journal = self.journal
        catalog, job, invocation = journal.runtime.catalog, journal.job, journal.invocation
        if not (recorded or attempt.shortening or is_paced(catalog, job, attempt, invocation)):
            call = self._call(attempt, operation, version)
            needs = full_price(catalog, job, attempt, invocation)
            with journal.runtime.database.statements() as db:
                tenant = job.user.tenant
                if ledger.open_if_clear(db, journal.lease, call, tenant=tenant, needs_usd=needs):
                    return attempt, call.id

        with journal.holding() as db:
            # A late reply may have come since `recorded` was read. Under this lock none can.
            for row in ledger.of_operation(db, journal.lease, operation) if recorded else ():
                if row.status == "settled" and not row.error_code and row not in recorded:
                    raise Postponed
            attempt = afford(db, catalog, job, attempt, invocation)
            if attempt.shortening:
                said = f"The prompt was shortened to fit the model: {attempt.shortening}."
                journal.note(db, "prompt_shortened", said)
            ledger.open_call(db, call := self._call(attempt, operation, version))
        return attempt, call.id

    def _call(self, attempt: Attempt, operation: int, version: str) -> NewCall:
        journal = self.journal
        opening = ModelOpening(
            operation=operation,
            run=journal.job.run,
            model=attempt.model.name,
            provider_model=attempt.model.litellm_name,
            prompt_version=version,
            temperature=attempt.temperature,
            max_tokens=attempt.max_tokens,
            reserved_tokens=attempt.most_input_tokens + attempt.most_output_tokens,
            reserved_usd=attempt.most_usd,
        )
        visibility = journal.visibility("tool_call")
        return ledger.model_call(journal.lease, opening, attempt.turns, journal.phase, visibility)


def _read_vector(text: str, _finish_reason: str) -> str:
    vector = json.loads(text)
    sound = isinstance(vector, list) and 0 < len(vector) <= _MOST_DIMENSIONS
    if sound and all(isinstance(x, int | float) and math.fabs(x) < 1e30 for x in vector):
        return text
    raise Unusable("reply_malformed", "The embedder's reply was not a vector.")


def _settled(completion: Completion, unusable: Unusable | None) -> CallOutcome:
    return CallOutcome(
        status="settled",
        reply=completion.text,
        finish_reason=completion.finish_reason,
        error_code=unusable.code if unusable else None,
        error_message=unusable.message if unusable else None,
        cost_usd=completion.cost_usd,
        **(vars(completion.usage) if completion.usage else {}),
    )


def _failed(error: CallFailed) -> CallOutcome:
    outcome = CallOutcome(status=error.status, error_code=error.code, error_message=error.message)
    if error.status != "failed":
        return outcome
    return replace(outcome, input_tokens=0, output_tokens=0, cost_usd=Decimal(0))
