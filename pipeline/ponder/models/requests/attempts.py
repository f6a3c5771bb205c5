"""Builds one request for a model. What it may cost is worked out from what it sends."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from itertools import chain
from typing import Any, Self

from pydantic import BaseModel

from ponder.errors import PonderError
from ponder.models.catalog import Model
from ponder.models.failures import (
    LIMIT_REFUSED,
    SCHEMA_REFUSED,
    TEMPERATURE_REFUSED,
    TOO_LONG,
    TOOLS_REFUSED,
)
from ponder.models.library import token_count
from ponder.models.parameters import USUAL_ROOM
from ponder.models.replies.reader import TRUNCATED
from ponder.models.requests import native, wire
from ponder.models.requests.digests import digest_of_prompt
from ponder.models.requests.schemas import (
    BRIEF,
    describe,
    has_open_map,
    is_object,
    move_format,
    response_format,
)
from ponder.reasoning.fields import TextReply
from ponder.reasoning.move import MoveReply
from ponder.reasoning.prompts import Prompt, fixed, render
from ponder.records.lasting import of_each
from ponder.records.messages.message import PromptMessage
from ponder.records.messages.parts import Attachment, ToolCall, as_function_call
from ponder.records.tools import ToolInfo

LEAST_ANSWER_TOKENS = 256

_SHRINK = 0.6
"""What is kept of a prompt each time that the provider calls it too long."""
_TOKENS_FOR_TEMPLATE = 256
"""More than a chat template adds around a request."""
_TOKENS_FOR_SCHEMA = 768
"""More than a hosted provider adds to explain a response schema, or tools."""


@dataclass(frozen=True)
class Verbatim:
    """What an agent's own request adds. Ponder rewords none of it, and does not judge the reply."""

    fields: dict[str, Any]
    """Its tools, and its choice among them."""
    response_format: dict[str, Any] | None
    sets_limit: bool
    """If it does, the limit is never lowered, and a reply that reaches it is given as it is."""


@dataclass(frozen=True)
class Question:
    """What a stage wants from a model."""

    model: str
    prompt: Prompt
    reply: type[BaseModel]
    temperature: float | None
    max_tokens: int
    """For the answer. Room for the model's thinking comes on top."""
    streams: bool = False
    chosen: Collection[str] = ()
    """Which of `temperature` and `max_tokens` a person chose for this stage or this job."""
    tuning: dict[str, Any] = field(default_factory=dict)
    """Parameters, such as `top_p`, that replace those of the model's entry."""
    verbatim: Verbatim | None = None
    replies: int | None = None
    """How many may be unusable, if fewer than usual. With 1, no other model may stand in."""
    keeps_limit: bool = False
    """Whether its output limit is never lowered to fit a budget."""

    @property
    def digest(self) -> str:
        """Of all that it asks. How an attempt words or shortens that for a model is no part."""
        prompt, settings = self.prompt, (self.model, self.temperature, self.max_tokens)
        shape = (self.reply.__name__, describe(self.reply))
        own = [each for each in (self.tuning, self.verbatim and vars(self.verbatim)) if each]
        return digest_of_prompt([settings, shape], prompt, own)


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One request, ready to send."""

    model: Model
    turns: list[PromptMessage]
    response_format: dict[str, Any] | None = None
    tools: Sequence[ToolInfo] = ()
    """Those that are offered natively."""
    temperature: float | None = None
    max_tokens: int = 0
    limit_name: str = "max_tokens"
    least_tokens: int = 0
    """The lowest output limit that is still worth paying for."""
    shortening: str = ""
    """What was left out to fit the model, if anything."""
    shared: wire.Place = (0, 0)
    """The end of what all of a job's prompts begin with."""
    marks: tuple[wire.Place, ...] = ()
    verbatim: Verbatim | None = None

    @cached_property
    def attachments(self) -> list[Attachment]:
        return list(chain.from_iterable(of_each(PromptMessage.attachments, self.turns)))

    def arguments(self, files: Mapping[str, bytes], *, read_only: bool = False) -> dict[str, Any]:
        """For LiteLLM, which adds only the address and the key."""
        passed = self.model.profile.parameters.passed
        arguments = passed | {
            "messages": wire.messages(self.turns, files, self.marks, read_only=read_only),
            "temperature": self.temperature,
            self.limit_name: self.max_tokens,
            "response_format": self.response_format,
        }
        if self.tools:
            arguments["tools"] = native.definitions(self.tools)
            # LiteLLM would drop them silently for a model that its table does not list.
            arguments["allowed_openai_params"] = [*passed.get("allowed_openai_params", ()), "tools"]
        if self.verbatim:
            arguments |= deepcopy(self.verbatim.fields)  # LiteLLM edits what it is given.
        if self.model.rules.needs_window:
            arguments["num_ctx"] = self.model.context_tokens
        if budget := self.model.profile.thinking_budget:
            arguments |= _thinking_under(self.max_tokens, budget, self.model)
        return arguments

    def marked(self, *marks: wire.Place) -> Self:
        """It goes without a response format, because a change of format empties the cache."""
        return replace(self, marks=marks, response_format=None)

    @cached_property
    def prefix(self) -> str:
        """A digest of all that a provider's cache must match, up to the `shared` place."""
        turn, parts = self.shared
        tools = self.tools or ()  # An empty list must be spelt as an empty tuple is.
        start = [self.model.target, tools, self.turns[:turn], self.turns[turn].parts[:parts]]
        return hashlib.sha256(repr(start).encode()).hexdigest()[:32]

    @cached_property
    def most_input_tokens(self) -> int:
        tokens = _TOKENS_FOR_TEMPLATE + self.model.profile.parameters.size
        if self.response_format:
            tokens += len(json.dumps(self.response_format))
            tokens += 0 if self.model.litellm_name.startswith("openai/") else _TOKENS_FOR_SCHEMA
        if self.tools:
            sent = self.verbatim.fields if self.verbatim else native.definitions(self.tools)
            tokens += len(json.dumps(sent)) + _TOKENS_FOR_SCHEMA
        return tokens + wire.most_tokens(self.turns, self.model.rules.sight)

    @property
    def most_output_tokens(self) -> int:
        covered = self.model.rules.limit_covers_thinking or not self.max_tokens
        return self.max_tokens + (0 if covered else 2 * self.model.thinking_room)

    @property
    def most_usd(self) -> Decimal | None:
        profile = self.model.profile
        if profile.price is None or profile.unbounded:
            return None
        tokens = (self.most_input_tokens, self.most_output_tokens)
        return profile.price.at_most(*tokens, hour=profile.parameters.marks_cache)


def build(model: Model, question: Question, met: Sequence[str]) -> Attempt:
    """`met` has the code of each refusal and each unusable reply that the model has given."""
    prompt, form = _posed(question, model, met)
    room = model.thinking_room or (USUAL_ROOM if LIMIT_REFUSED in met else 0)
    max_tokens = _limit(model, question, room, doublings=met.count(TRUNCATED))
    turns = _turns(prompt, model)
    size = prompt.size if prompt.is_exact else _room(prompt, turns, model, max_tokens)
    if overflows := met.count(TOO_LONG):
        size = int(size * _SHRINK**overflows)
        # Some servers count the output limit against the window, which no shortening mends.
        max_tokens = max(min(max_tokens, 512), int(max_tokens * _SHRINK ** (overflows - 1)))
    shortening = ""
    if size < prompt.size:
        prompt, shortening = prompt.shortened(size)
        turns = _turns(prompt, model)

    least = LEAST_ANSWER_TOKENS + model.profile.least_thinking
    is_last = question.keeps_limit or TRUNCATED in met
    is_fixed = is_last or (question.verbatim and question.verbatim.sets_limit)
    return Attempt(
        model=model,
        turns=turns,
        response_format=form,
        tools=prompt.tools,
        temperature=None if TEMPERATURE_REFUSED in met else _temperature(model, question),
        max_tokens=max_tokens,
        limit_name="max_completion_tokens" if LIMIT_REFUSED in met else "max_tokens",
        least_tokens=max_tokens if is_fixed else min(max_tokens, least),
        shortening=shortening,
        shared=prompt.shared,
        verbatim=question.verbatim,
    )


def for_embedding(model: Model, text: str) -> Attempt:
    return Attempt(model=model, turns=[PromptMessage(role="user", parts=[text])])


def _posed(
    question: Question, model: Model, met: Collection[str]
) -> tuple[Prompt, dict[str, Any] | None]:
    """The prompt with the form of the reply in words, and that form as a response format."""
    prompt, form = question.prompt, None
    dialect = None if SCHEMA_REFUSED in met else model.dialect
    if question.verbatim:
        return prompt, question.verbatim.response_format
    if question.reply is TextReply:
        return prompt.as_text(), None
    if question.reply is not MoveReply:
        words = describe(question.reply, brief=dialect in BRIEF)
        if dialect and not model.rules.takes_schemas:
            form = {"type": "json_object"} if is_object(question.reply) else None
        elif dialect and (model.rules.takes_open_maps or not has_open_map(question.reply)):
            form = response_format(question.reply, dialect)
    elif model.native_tools and prompt.tools and TOOLS_REFUSED not in met:
        return prompt.adding(fixed("react_native")), None
    elif dialect and dialect != "strict":
        words, form = fixed("react_json"), move_format(prompt.tools, dialect)
    else:
        words = render("react_text", tools=prompt.tools)
    # A tiny model writes about whatever it read last, and its grammar supplies the shape.
    return prompt.as_text().adding(prompt.task.query[-500:] if dialect == "tiny" else words), form


def _temperature(model: Model, question: Question) -> float | None:
    rules, temperature = model.rules, model.profile.parameters.temperature
    if model.thinking_room and not rules.takes_temperature_while_thinking:
        return None
    if "temperature" in question.chosen or (temperature is None and rules.takes_stage_temperature):
        temperature = question.temperature
    return temperature and min(temperature, rules.most_temperature)


def _limit(model: Model, question: Question, room: int, doublings: int) -> int:
    """An entry's own limit is the whole of a call's output, and is never passed."""
    own = model.profile.parameters.max_tokens
    room = room if model.rules.limit_covers_thinking else 0
    wanted = (question.max_tokens + room) * 2**doublings
    if own:
        wanted = min(own, wanted) if "max_tokens" in question.chosen else own
    half = model.context_tokens and model.context_tokens // 2
    most = min(filter(None, (wanted, model.max_output_tokens, half)))
    if model.profile.thinking_budget and most <= model.rules.least_thinking_budget:
        raise PonderError(
            "invalid_setting",
            f"Model {model.name!r} thinks for at least {model.rules.least_thinking_budget:,} "
            f"tokens, so its output limit of {most:,} leaves no room for an answer. Raise it.",
        )
    return most


def _thinking_under(limit: int, budget: int, model: Model) -> dict[str, Any]:
    """What to send in place of the entry's own thinking budget, if that breaks a rule."""
    parameters, least = model.profile.parameters, model.rules.least_thinking_budget
    fitting = budget if budget < limit else max(least, limit * 3 // 4)
    if fitting == (parameters.thinking_budget or budget):
        return {}
    return {"thinking": {"type": "enabled", "budget_tokens": fitting}, "reasoning_effort": None}


def _turns(prompt: Prompt, model: Model) -> list[PromptMessage]:
    if prompt.is_exact:
        return native.suited(prompt.turns(), model)
    return [*prompt.turns(), *native.trail_turns(prompt, model)]


def _room(prompt: Prompt, turns: list[PromptMessage], model: Model, max_tokens: int) -> int:
    """How many of the prompt's characters fit beside the reply, by an estimate."""
    if model.context_tokens is None:
        return prompt.size
    room = model.context_tokens - max_tokens
    if prompt.tools:
        offered = json.dumps(native.definitions(prompt.tools))
        turns = [PromptMessage(role="system", parts=[offered]), *turns]
    if sum(of_each(_bytes_in, turns)) <= room:
        return prompt.size
    tokens = sum(of_each(_tokens_in, turns))
    return prompt.size if tokens <= room else int(prompt.size * room / tokens * 0.9)


def _bytes_in(turn: PromptMessage) -> int:
    return sum(len(text.encode()) + 2 for text in _texts(turn))


def _tokens_in(turn: PromptMessage) -> int:
    return sum(token_count(text) + 1 for text in _texts(turn))


def _texts(turn: PromptMessage) -> list[str]:
    calls = (as_function_call(part) for part in turn.parts if isinstance(part, ToolCall))
    return [*(part for part in turn.parts if isinstance(part, str)), *map(json.dumps, calls)]
