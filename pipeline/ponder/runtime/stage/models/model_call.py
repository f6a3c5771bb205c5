"""Asks a model a stage's question, until it has a usable reply or no attempt is left."""

import json
import math
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import TypeVar

from opentelemetry.trace import SpanKind

from ponder.models.catalog import Target
from ponder.models.failures import CallFailed
from ponder.models.replies.reader import Unusable
from ponder.models.requests import attempts
from ponder.models.requests.attempts import Attempt, Question
from ponder.models.requests.retries import Course, Miss
from ponder.models.transport.completion import Completion
from ponder.models.transport.gateway import Gateway
from ponder.reasoning.move import MoveReply
from ponder.reasoning.prompts import Prompt
from ponder.records.messages.parts import ReasoningState
from ponder.records.tokens import TokenUsage
from ponder.runtime import traces
from ponder.runtime.stage import files
from ponder.runtime.stage.abort import outcome_of
from ponder.runtime.stage.budget import afford, full_price, is_paced
from ponder.runtime.stage.journal import Journal
from ponder.runtime.stage.models import caching
from ponder.runtime.stage.models.relay import Relay
from ponder.runtime.stage.signals import Postponed
from ponder.store.costs import ledger
from ponder.store.costs.ledger import Asking, CallOutcome, CallRow, ModelOpening, NewCall
from ponder.store.deployment import setbacks

T = TypeVar("T")

_MOST_DIMENSIONS = 16_000
_APART = Asking(operation=0, asked=None)


@dataclass(frozen=True)
class Asker:
    journal: Journal
    gateway: Gateway

    def ask(
        self, asking: Asking, pose: Callable[[], Question], read: Callable[[Completion], T]
    ) -> T:
        """`pose` is called only if no reply is on record. `read` may raise `Unusable`."""
        journal, recorded = self.journal, []
        if journal.is_rerun:
            with journal.runtime.database.transaction() as db:
                recorded = ledger.attempts_at(db, journal.lease, asking)
        # Newest first: where a late reply left two, the stage's steps came from the newer.
        for call in reversed(recorded):
            if call.reply is not None:
                with suppress(Unusable):
                    return read(_as_it_came(call, call.reply))

        question = files.with_mentioned(journal, pose())
        course = self._course(question, recorded)
        while True:
            attempt = course.next_attempt()
            if course.misses:
                journal.runtime.meter.count("retries", "llm")
            # Until a reply with native tools has ended, nothing says that it is the answer.
            streams = question.streams and not attempt.tools
            relay = (
                Relay(journal, may_be_prose=question.reply is not MoveReply) if streams else None
            )
            try:
                return self._send(attempt, asking, question.prompt, read, relay, recorded)
            except (CallFailed, Unusable) as error:
                self._recover(course, attempt, error)

    def embed(self, model: str, text: str) -> str:
        """One attempt, which is none of the stage's operations. Gives the vector as JSON."""
        catalog = self.journal.runtime.catalog
        resolved = catalog.resolve(random.choice(catalog.targets(model)))
        return self._send(attempts.for_embedding(resolved, text), _APART, None, _read_vector)

    def _course(self, question: Question, recorded: Sequence[CallRow]) -> Course:
        job = self.journal.job
        # A resumed job starts its attempts afresh, and our own interruptions never count.
        misses = [
            Miss(Target(call.model, call.endpoint), call.error_code, call.error_message or "")
            for call in recorded
            if call.run == job.run
            and call.error_code
            and call.error_code not in ledger.INTERRUPTIONS
        ]
        return Course(self.journal.runtime.catalog, question, str(job.id), misses, self._setbacks)

    @cached_property
    def _setbacks(self) -> dict[str, float]:
        return dict(self.journal.lease.setbacks)

    def _recover(self, course: Course, attempt: Attempt, error: CallFailed | Unusable) -> None:
        """Returns if the next attempt may be made at once."""
        wait, lasting = (
            (error.retry_after, error.lasting) if isinstance(error, CallFailed) else (0, False)
        )
        miss = Miss(attempt.model.target, error.code, error.message)
        for subject, seconds in course.missed(miss, retry_after=wait, lasting=lasting).items():
            with self.journal.runtime.database.statements() as db:
                setbacks.note(db, subject, seconds)
        if seconds := course.delay(wait):
            raise Postponed(seconds)

    def _send(
        self,
        attempt: Attempt,
        asking: Asking,
        prompt: Prompt | None,
        read: Callable[[Completion], T],
        relay: Relay | None = None,
        recorded: Sequence[CallRow] = (),
    ) -> T:
        """With no `prompt`, the call is for an embedding."""
        journal = self.journal
        journal.abort.check()
        data = files.bytes_for(journal, attempt)
        attempt, opened = self._open(attempt, asking, prompt, recorded)
        call_id = opened.id
        journal.runtime.last_parts.note(journal.job.id, call_id, opened.parts)
        headers = {
            "X-Ponder-Request-Id": str(journal.job.id),
            "X-Ponder-Stage": journal.lease.key,
            "X-Ponder-Call-Id": str(call_id),
        }
        model = attempt.model
        task = "chat" if prompt else "embeddings"
        attributes = {
            "gen_ai.operation.name": task,
            "gen_ai.provider.name": model.litellm_name.rpartition("/")[0].partition("/")[0] or None,
            "gen_ai.request.model": model.litellm_name,
            "gen_ai.request.max_tokens": attempt.max_tokens,
            "gen_ai.request.temperature": attempt.temperature,
            "gen_ai.conversation.id": str(journal.job.id),
            "ponder.prompt": journal.traced(lambda: [turn.shown for turn in attempt.turns]),
        }
        with traces.span(f"{task} {model.name}", attributes, kind=SpanKind.CLIENT):
            if prompt:
                hear = relay.received.append if relay else None
                call = self.gateway.send(attempt, headers, hear, data)
            else:
                call = self.gateway.embed(attempt, headers)
            journal.abort.watch(call_id, call)
            try:
                completion = relay.until_done(call_id, call) if relay else outcome_of(call)
            except CallFailed as error:
                journal.close_call(call_id, _failed(error), model.name)
                raise
            unusable = None
            try:
                return read(completion)
            except Unusable as error:
                unusable = error
                raise
            finally:
                outcome, thinking = _settled(completion, unusable), completion.thinking
                answers = prompt is not None and unusable is None
                journal.close_call(call_id, outcome, model.name, thinking=thinking, answers=answers)

    def _open(
        self, attempt: Attempt, asking: Asking, prompt: Prompt | None, recorded: Sequence[CallRow]
    ) -> tuple[Attempt, NewCall]:
        journal = self.journal
        catalog, job, invocation = journal.runtime.catalog, journal.job, journal.invocation
        version = prompt.version if prompt else ledger.EMBEDDING
        caches = prompt is not None and caching.may_pay(attempt, prompt)
        plain = not (recorded or attempt.shortening or caches)
        if plain and not is_paced(catalog, job, attempt, invocation):
            call = self._call(attempt, asking, version)
            needs = full_price(catalog, job, attempt, invocation)
            commits, tenant = journal.runtime.database.commits, job.user.tenant
            last = journal.runtime.last_parts.of(job.id)
            if step_number := ledger.open_if_clear(
                commits, journal.lease, call, tenant=tenant, needs_usd=needs, last=last
            ):
                journal.deferral.follow(step_number)
                return attempt, call

        with journal.holding() as db:
            # A late reply may have come since `recorded` was read. Under this lock none can.
            for row in ledger.attempts_at(db, journal.lease, asking) if recorded else ():
                if row.status == "settled" and not row.error_code and row not in recorded:
                    raise Postponed
            if prompt and caches:
                attempt = caching.with_marks(db, journal, attempt, prompt.turns_left)
            attempt = afford(db, catalog, job, attempt, invocation)
            if attempt.shortening:
                said = f"The prompt was shortened to fit the model: {attempt.shortening}."
                journal.note(db, "prompt_shortened", said)
            ledger.open_call(db, call := self._call(attempt, asking, version))
        return attempt, call

    def _call(self, attempt: Attempt, asking: Asking, version: str) -> NewCall:
        journal = self.journal
        opening = ModelOpening(
            **vars(asking),
            run=journal.job.run,
            model=attempt.model.name,
            provider_model=attempt.model.litellm_name,
            endpoint=attempt.model.target.endpoint,
            prompt_version=version,
            cached_prefix=attempt.prefix if attempt.marks else None,
            temperature=attempt.temperature,
            max_tokens=attempt.max_tokens,
            reserved_tokens=attempt.most_input_tokens + attempt.most_output_tokens,
            reserved_usd=attempt.most_usd,
        )
        visibility = journal.visibility("tool_call") or "full"  # Its step quotes nothing.
        return ledger.model_call(journal.lease, opening, attempt.turns, journal.phase, visibility)


def _as_it_came(call: CallRow, reply: str) -> Completion:
    counts = (call.input_tokens, call.output_tokens, call.cached_tokens, call.reasoning_tokens)
    usage = None if call.input_tokens is None else TokenUsage(*(each or 0 for each in counts))
    state = ReasoningState(**json.loads(call.state)) if call.state else None
    return Completion(reply, call.finish_reason or "stop", usage, None, state=state)


def _read_vector(completion: Completion) -> str:
    vector = json.loads(text := completion.text)
    sound = isinstance(vector, list) and 0 < len(vector) <= _MOST_DIMENSIONS
    if sound and all(isinstance(x, int | float) and math.fabs(x) < 1e30 for x in vector):
        return text
    raise Unusable("reply_malformed", "The embedder's reply was not a vector.")


def _settled(completion: Completion, unusable: Unusable | None) -> CallOutcome:
    counts = vars(completion.usage) if completion.usage else {}
    return CallOutcome(
        status="settled",
        reply=completion.text,
        state=json.dumps(completion.state.model_dump()) if completion.state else None,
        finish_reason=completion.finish_reason,
        error_code=unusable.code if unusable else None,
        error_message=unusable.message if unusable else None,
        cost_usd=completion.cost_usd,
        cache_saving_usd=completion.cache_saving_usd,
        **{name: count for name, count in counts.items() if hasattr(CallOutcome, name)},
    )


def _failed(error: CallFailed) -> CallOutcome:
    outcome = CallOutcome(status=error.status, error_code=error.code, error_message=error.message)
    if error.status != "failed":
        return outcome
    free = Decimal(0)
    return replace(outcome, input_tokens=0, output_tokens=0, cost_usd=free, cache_saving_usd=free)
