"""The retry policy: given how the attempts at a question went, what to send next, and where.

The misses come from the ledger and the setbacks from Postgres too, so every worker decides alike.
"""

import hashlib
import random
from dataclasses import dataclass, replace

from ponder.errors import PonderError
from ponder.models.catalog import Catalog, Target
from ponder.models.failures import (
    LIMIT_REFUSED,
    REFUSALS,
    SCHEMA_REFUSED,
    TEMPERATURE_REFUSED,
    TOO_LONG,
    TOOLS_REFUSED,
    TRANSIENT,
)
from ponder.models.replies.reader import OVERLONG, UNUSABLE
from ponder.models.requests import attempts
from ponder.models.requests.attempts import Attempt, Question
from ponder.models.requests.schemas import given_schema
from ponder.reasoning.prompts import render

MAX_UNUSABLE_REPLIES = 3
MAX_SHORTENINGS = 8
_SHORTENINGS_BESIDE_FILES = 2
"""Where files outweigh a prompt's text, more cuts would only upload them again."""
MAX_BACKOFF_SECONDS = 60

_NO_CREDIT = "no_quota"
_CLOSED = (_NO_CREDIT, "bad_key")
"""An endpoint that gave one of these is not asked the same question again."""
_LASTING = (SCHEMA_REFUSED, TEMPERATURE_REFUSED, LIMIT_REFUSED)
_REMEMBERED_SECONDS = 24 * 3600
_CLOSED_SECONDS = 60
_REST_SECONDS = 10


@dataclass(frozen=True)
class Miss:
    """An attempt that brought no usable reply."""

    target: Target
    code: str
    message: str


@dataclass
class Course:
    """The attempts at one question."""

    catalog: Catalog
    question: Question
    affinity: str
    """Questions that share this prefer the same endpoint, whose cache may hold their prefix."""
    misses: list[Miss]
    setbacks: dict[str, float]
    """The seconds for which each still stands, by subject."""

    def next_attempt(self) -> Attempt:
        """Raises the last miss's cause when there is nothing left to try."""
        target, question = self._next_target(), self.question
        met = [miss.code for miss in self.misses if miss.target.name == target.name]
        met += [code for code in _LASTING if self._standing(Target(target.name), code)]
        unusable = [miss for miss in self.misses if miss.code in UNUSABLE]
        if unusable and not question.verbatim:
            again = render("ask_again", cause=unusable[-1].message)
            question = replace(question, prompt=question.prompt.adding(again))
        return attempts.build(self.catalog.resolve(target, question.tuning), question, met)

    def missed(
        self, miss: Miss, *, retry_after: float = 0, lasting: bool = False
    ) -> dict[str, float]:
        """Gives what other questions should know of it, as setbacks.

        `lasting` says that the model refused a feature, and not only this request's use of it.
        """
        self.misses.append(miss)
        target, code, entry = miss.target, miss.code, self.catalog.entry(miss.target.name)
        # A caller's schema can put any words into a refusal, so nothing is learnt from that.
        is_ours = given_schema(self.question.reply) is None and not self.question.verbatim
        if code in _LASTING and lasting and is_ours:
            learnt = {self._subject(Target(target.name), code): float(_REMEMBERED_SECONDS)}
        elif code in _CLOSED and (target.endpoint or (entry.fallback and code == _NO_CREDIT)):
            learnt = {self._subject(target, code): _CLOSED_SECONDS}
        elif code in TRANSIENT and target.endpoint:
            learnt = {self._subject(target, "rest"): retry_after or _REST_SECONDS}
        else:
            learnt = {}
        self.setbacks |= learnt
        return learnt

    def delay(self, retry_after: float) -> float:
        """Seconds to wait before the next attempt. Raises as `next_attempt` does."""
        target, last = self._next_target(), self.misses[-1]
        outages = self._outages(target)
        if not outages or last.code not in (*TRANSIENT, *_CLOSED):
            return 0
        asked = retry_after if target == last.target else self._standing(target, "rest")
        backoff = min(2.0 ** (outages - 1), MAX_BACKOFF_SECONDS)
        # Jitter keeps jobs that failed together from returning together.
        return max(asked, backoff * random.uniform(0.5, 1))

    def _next_target(self) -> Target:
        model = self.question.model
        names = [model] if self.question.replies == 1 else self.catalog.with_fallbacks(model)
        if len(names) > 1 and (files := self.question.prompt.attachments):
            names[1:] = [name for name in names[1:] if not self.catalog.blind_spot(name, files)]
        if self.misses and (last := self.misses[-1]).code == "bad_key":
            names = [last.target.name]  # A wrong key is for the operator to mend.
        best = [] if self._is_hopeless() else list(filter(None, map(self._best_endpoint, names)))
        if best:
            return next((each for each in best if not self._standing(each, _NO_CREDIT)), best[0])
        raise self._failure()

    def _failure(self) -> PonderError:
        last, files = self.misses[-1], self.question.prompt.own_attachments
        message = last.message
        if len(self.misses) > 1:
            message += f" (Gave up after {len(self.misses)} attempts.)"
        if files and last.code in (TOO_LONG, "request_rejected"):
            message += f" It was sent {'; '.join(each.described for each in files)}."
        return PonderError(last.code, message)

    def _is_hopeless(self) -> bool:
        if not self.misses or (last := self.misses[-1]).code in (*TRANSIENT, *_CLOSED):
            return False
        if last.code == OVERLONG:
            return True  # Its provider ignores the output limit, so no budget bounds another try.
        if last.code in UNUSABLE:
            most = self.question.replies or MAX_UNUSABLE_REPLIES
            return sum(miss.code in UNUSABLE for miss in self.misses) >= most
        if last.code == TOO_LONG and self.question.prompt.is_exact:
            return True
        if last.code in (SCHEMA_REFUSED, TOOLS_REFUSED) and self.question.verbatim:
            return True
        allowed = self._shortenings(last) if last.code == TOO_LONG else int(last.code in REFUSALS)
        alike = [m for m in self.misses if (m.target.name, m.code) == (last.target.name, last.code)]
        return len(alike) > allowed

    def _shortenings(self, miss: Miss) -> int:
        prompt, sight = self.question.prompt, self.catalog.profile(miss.target).rules.sight
        outweighed = sum(map(sight.tokens, prompt.task.attachments)) > prompt.size
        return _SHORTENINGS_BESIDE_FILES if outweighed else MAX_SHORTENINGS

    def _best_endpoint(self, name: str) -> Target | None:
        def rank(target: Target) -> tuple[bool, float, int, bytes]:
            closed = any(self._standing(target, code) for code in _CLOSED)
            lot = hashlib.sha256(f"{self.affinity} {target.endpoint}".encode()).digest()
            return closed, self._standing(target, "rest"), self._outages(target), lot

        shut = {miss.target for miss in self.misses if miss.code in _CLOSED}
        most = self.catalog.entry(name).max_attempts
        keyed = self.catalog.keyed_targets(name)
        left = [each for each in keyed if each not in shut and self._outages(each) < most]
        return min(left, key=rank, default=None)

    def _outages(self, target: Target) -> int:
        return sum(miss.target == target and miss.code in TRANSIENT for miss in self.misses)

    def _standing(self, target: Target, what: str) -> float:
        return self.setbacks.get(self._subject(target, what), 0) if self.setbacks else 0

    def _subject(self, target: Target, what: str) -> str:
        return f"{self.catalog.identity(target)} {what}"
