"""The retry policy: given how the attempts at a question went, what to send next.

It keeps no state. The history comes from the ledger, so every worker decides alike.
"""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from ponder.errors import PonderError
from ponder.models import native
from ponder.models.catalog import Catalog, Model
from ponder.models.failures import SCHEMA_REFUSED, TOO_LONG, TOOLS_REFUSED, TRANSIENT
from ponder.models.library import litellm
from ponder.models.replies.reader import TRUNCATED, UNUSABLE
from ponder.models.schemas import BRIEF, Dialect, describe, move_format, response_format
from ponder.reasoning.fields import TextReply
from ponder.reasoning.move import MoveReply
from ponder.reasoning.prompts import Prompt, render
from ponder.records.message import PromptMessage
from ponder.records.tools import ToolInfo

MAX_UNUSABLE_REPLIES = 3
MAX_SHORTENINGS = 8
MAX_BACKOFF_SECONDS = 60

_LEAST_TOKENS = 256
_SHRINK = 0.6
"""What is kept of a prompt each time that the provider calls it too long."""
_TOKENS_FOR_TEMPLATE = 256
"""More than a chat template adds around a request."""
_TOKENS_FOR_SCHEMA = 768
"""More than a hosted provider adds to explain a response schema, or tools."""
_TOKENS_FOR_A_TURN = 16


@dataclass(frozen=True)
class Question:
    """What a stage wants from a model."""

    model: str
    prompt: Prompt
    reply: type[BaseModel]
    temperature: float
    max_tokens: int
    streams: bool = False


@dataclass(frozen=True)
class Miss:
    """An attempt that brought no usable reply."""

    model: str
    code: str
    message: str


@dataclass(frozen=True)
class Attempt:
    """One request, ready to send."""

    model: Model
    turns: list[PromptMessage]
    response_format: dict[str, Any] | None
    tools: Sequence[ToolInfo]
    """Those that are offered natively."""
    temperature: float
    max_tokens: int
    least_tokens: int
    """The lowest output limit that is still worth paying for."""
    shortening: str
    """What was left out to fit the model, if anything."""

    @property
    def messages(self) -> list[dict[str, Any]]:
        return [turn.message for turn in self.turns]

    @cached_property
    def most_input_tokens(self) -> int:
        """An upper bound, and no estimate: no tokenizer makes more than one token of a byte."""
        tokens = _TOKENS_FOR_TEMPLATE
        if self.response_format:
            tokens += len(json.dumps(self.response_format))
            tokens += 0 if self.model.litellm_name.startswith("openai/") else _TOKENS_FOR_SCHEMA
        if self.tools:
            tokens += len(json.dumps(native.definitions(self.tools))) + _TOKENS_FOR_SCHEMA
        texts = (turn.content + turn.extra for turn in self.turns)
        return tokens + sum(len(text.encode()) + _TOKENS_FOR_A_TURN for text in texts)

    @property
    def most_output_tokens(self) -> int:
        return self.max_tokens + self.model.thinking_tokens

    @property
    def most_usd(self) -> Decimal | None:
        price = self.model.price
        return price.at_most(self.most_input_tokens, self.most_output_tokens) if price else None


def next_attempt(catalog: Catalog, question: Question, misses: Sequence[Miss]) -> Attempt:
    """Raises the last miss's cause when there is nothing left to try."""
    name = _next_model(catalog, question, misses)
    model = catalog.resolve(name)
    own = [miss.code for miss in misses if miss.model == name]

    dialect = None if SCHEMA_REFUSED in own else model.dialect
    prompt, form = _posed(question, dialect, model.native_tools and TOOLS_REFUSED not in own)
    if unusable := [miss for miss in misses if miss.code in UNUSABLE]:
        prompt = prompt.adding(render("ask_again", cause=unusable[-1].message))
    max_tokens = question.max_tokens * 2 ** own.count(TRUNCATED)
    max_tokens = min(max_tokens, model.max_output_tokens or max_tokens)
    if model.context_tokens:
        max_tokens = min(max_tokens, model.context_tokens // 2)

    size = _room(prompt, model, max_tokens)
    if overflows := own.count(TOO_LONG):
        size = int(size * _SHRINK**overflows)
        # Some servers count the output limit against the window, which no shortening mends.
        max_tokens = max(min(max_tokens, 512), int(max_tokens * _SHRINK ** (overflows - 1)))
    prompt, shortening = prompt.shortened(size) if size < prompt.size else (prompt, "")

    return Attempt(
        model=model,
        turns=_turns(prompt),
        response_format=form,
        tools=prompt.tools,
        temperature=question.temperature,
        max_tokens=max_tokens,
        least_tokens=max_tokens if TRUNCATED in own else min(max_tokens, _LEAST_TOKENS),
        shortening=shortening,
    )


def embedding_attempt(catalog: Catalog, name: str, text: str) -> Attempt:
    return Attempt(
        model=catalog.resolve(name),
        turns=[PromptMessage(role="user", parts=[text])],
        response_format=None,
        tools=(),
        temperature=0,
        max_tokens=0,
        least_tokens=0,
        shortening="",
    )


def _posed(
    question: Question, dialect: Dialect | None, native_tools: bool
) -> tuple[Prompt, dict[str, Any] | None]:
    """The prompt with the form of the reply in words, and that form as a response format."""
    prompt, form = question.prompt, None
    if question.reply is TextReply:
        return prompt.as_text(), None
    if question.reply is not MoveReply:
        words = describe(question.reply, brief=dialect in BRIEF)
        form = response_format(question.reply, dialect) if dialect else None
    elif native_tools and prompt.tools:
        return prompt.adding(render("react_native")), None
    elif dialect and dialect != "strict":
        words, form = render("react_json"), move_format(prompt.tools, dialect)
    else:
        words = render("react_text", tools=prompt.tools)
    # A tiny model writes about whatever it read last, and its grammar supplies the shape.
    return prompt.as_text().adding(prompt.task.query[-500:] if dialect == "tiny" else words), form


def _turns(prompt: Prompt) -> list[PromptMessage]:
    return [*prompt.turns(), *native.trail_turns(prompt)]


def delay(
    catalog: Catalog, question: Question, misses: Sequence[Miss], retry_after: float
) -> float:
    """Seconds to wait before the next attempt. Raises as `next_attempt` does."""
    last = misses[-1]
    if _next_model(catalog, question, misses) != last.model or last.code not in TRANSIENT:
        return 0
    backoff = min(2.0 ** (_outages(last.model, misses) - 1), MAX_BACKOFF_SECONDS)
    # Jitter keeps jobs that failed together from returning together.
    return max(retry_after, backoff * random.uniform(0.5, 1))


def _next_model(catalog: Catalog, question: Question, misses: Sequence[Miss]) -> str:
    if not misses:
        return question.model
    last = misses[-1]
    if last.code in TRANSIENT:
        spent = False
    elif last.code in UNUSABLE:
        spent = sum(miss.code in UNUSABLE for miss in misses) >= MAX_UNUSABLE_REPLIES
    else:
        allowed = {TOO_LONG: MAX_SHORTENINGS, SCHEMA_REFUSED: 1, TOOLS_REFUSED: 1}.get(last.code, 0)
        spent = sum((m.model, m.code) == (last.model, last.code) for m in misses) > allowed
    if not spent:
        for name in catalog.with_fallbacks(question.model):
            if _outages(name, misses) < catalog.entry(name).max_attempts:
                return name
    tries = f" (Gave up after {len(misses)} attempts.)" if len(misses) > 1 else ""
    raise PonderError(last.code, last.message + tries)


def _outages(model: str, misses: Sequence[Miss]) -> int:
    return sum(miss.model == model and miss.code in TRANSIENT for miss in misses)


def _room(prompt: Prompt, model: Model, max_tokens: int) -> int:
    """How many of the prompt's characters fit beside the reply, by an estimate."""
    if model.context_tokens is None:
        return prompt.size
    room = model.context_tokens - max_tokens
    text = "\n".join(turn.content + turn.extra for turn in _turns(prompt))
    text += json.dumps(native.definitions(prompt.tools)) if prompt.tools else ""
    if len(text.encode()) <= room:
        return prompt.size
    tokens: int = litellm().token_counter(text=text)
    return prompt.size if tokens <= room else int(prompt.size * room / tokens * 0.9)
