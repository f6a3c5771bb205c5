"""What stages say to models. The wording is in the templates beside this file.

A prompt runs from what all of a job's calls share to what is particular to one (system text,
history, query, notes, instruction), so that a provider can cache its beginning.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any, ClassVar, Self

from jinja2 import Environment, PackageLoader, StrictUndefined

from ponder.reasoning.move import Exchange
from ponder.records.lasting import of_each
from ponder.records.messages.message import Message, PromptMessage, PromptPart
from ponder.records.messages.parts import Attachment, TextPart, mentioned_in
from ponder.records.request import Task
from ponder.records.text import clipped, counted
from ponder.records.tools import ToolInfo

OWN = "own"
"""The version of a prompt that a user wrote."""

_LOADER = PackageLoader("ponder.reasoning", "prompts")
_TEMPLATES = Environment(
    loader=_LOADER,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters["json"] = partial(json.dumps, ensure_ascii=False)
_CUT = "\n[… cut to fit the model …]\n"
_SHORTEST_PART = 200
_SENDABLE = (TextPart, Attachment)


@dataclass(frozen=True)
class Prompt:
    task: Task
    notes: Sequence[str]
    """Earlier work, oldest first."""
    instructions: Sequence[str]
    version: str
    tools: Sequence[ToolInfo] = ()
    trail: Sequence[Exchange] = ()
    """The model's own earlier turns with those tools."""
    turns_left: int = 0
    """How many more of those it may take after this one."""
    files: Sequence[Attachment] = ()
    """From tools' results. Each is sent after the text that first mentions it."""
    system: str | None = None
    """In place of Ponder's own system text."""

    is_exact: ClassVar[bool] = False
    """Whether its messages are a user's own, which are never shortened."""

    def as_text(self) -> Self:
        """With the tools and the trail as notes, for a call that is not offered native tools."""
        if not (self.tools or self.trail):
            return self
        tools = [render("tools_note", tools=self.tools)] if self.tools else []
        trail = [render("exchange_note", exchange=exchange) for exchange in self.trail]
        return replace(self, notes=[*tools, *self.notes, *trail], tools=(), trail=())

    def adding(self, instruction: str) -> Self:
        return replace(self, instructions=[*self.instructions, instruction])

    def turns(self) -> list[PromptMessage]:
        """One system turn, then the conversation: the order that every chat template accepts."""
        return [*self._turns]

    @cached_property
    def _turns(self) -> list[PromptMessage]:
        *history, last = self.task.messages
        system = [self.system or fixed("system"), *(m.text for m in history if m.instructs)]
        shown = labelled(self._mentioned([*self.notes, *self.instructions]))
        return [
            PromptMessage(role="system", parts=[*system]),
            *(PromptMessage(role=m.role, parts=_parts(m)) for m in history if not m.instructs),
            PromptMessage(
                role="user", parts=[*_parts(last), *self.notes, *shown, *self.instructions]
            ),
        ]

    def shown_with_trail(self) -> Iterator[list[PromptPart]]:
        """For each exchange, the files that its results are the first to mention."""
        if not self.files:
            yield from [[]] * len(self.trail)
            return
        seen = self._mentioned([*self.notes, *self.instructions])
        for exchange in self.trail:
            new = [each for each in self._mentioned(exchange.observations) if each not in seen]
            seen += new
            yield labelled(new)

    @property
    def shared(self) -> tuple[int, int]:
        """The turn of the query, and how many parts the query has."""
        *history, last = self.task.messages
        return 1 + sum(not message.instructs for message in history), len(last.parts)

    @property
    def mentions(self) -> list[str]:
        texts = chain.from_iterable(of_each(_mentioning, self.trail))
        return mentioned_in([*self.notes, *self.instructions, *texts])

    @property
    def own_attachments(self) -> list[Attachment]:
        """Those without which it cannot be asked."""
        return self.task.attachments

    @property
    def attachments(self) -> list[Attachment]:
        return [*self.own_attachments, *self.files]

    @cached_property
    def size(self) -> int:
        """The length of its text, in characters."""
        parts = [part for turn in self.turns() for part in turn.parts if isinstance(part, str)]
        return sum(map(len, parts)) + sum(of_each(_length, self.trail))

    def _mentioned(self, texts: Sequence[str]) -> list[Attachment]:
        starts = mentioned_in(texts) if self.files else []
        return [each for start in starts for each in self.files if each.digest.startswith(start)]

    @property
    def _observations(self) -> list[str]:
        return [text for exchange in self.trail for text in exchange.observations]

    def shortened(self, size: int) -> tuple[Self, str]:
        """Fit the prompt into about `size` characters, and say what that cost.

        History goes first, oldest first. Then the longest of the remaining parts lose their
        middles. The instructions are never touched.
        """
        excess = self.size - size
        history: list[Message] = []
        dropped = 0
        for message in self.task.history:
            # A conversation must not open with an answer whose question is gone.
            orphaned = dropped and message.role == "assistant" and all(m.instructs for m in history)
            if not message.instructs and (excess > 0 or orphaned):
                excess -= len(message.text)
                dropped += 1
            else:
                history.append(message)

        parts = [self.task.query, *self.notes, *self._observations, *(m.text for m in history)]
        limit = _fair_limit([len(part) for part in parts], excess)
        if self.trail and excess > 0:
            limit = _rounded_down(limit)
        cut = sum(len(part) > limit for part in parts)
        task = Task(
            query=_clip(self.task.query, limit),
            parts=self.task.parts,
            history=[m.reworded(_clip(m.text, limit)) for m in history],
        )
        losses = [f"dropped the {counted(dropped, 'oldest message')} of history"] if dropped else []
        if cut:
            which = "the query among them" if len(self.task.query) > limit else "not the query"
            losses.append(f"cut the middle from {cut} of its parts, {which}")
        notes = [_clip(note, limit) for note in self.notes]
        trail = of_each(_with_clipped, self.trail, limit)
        return replace(self, task=task, notes=notes, trail=trail), " and ".join(losses)


def compose(
    template: str,
    task: Task,
    *,
    notes: Iterable[str] = (),
    tools: Sequence[ToolInfo] = (),
    trail: Sequence[Exchange] = (),
    turns_left: int = 0,
    **values: Any,
) -> Prompt:
    """A prompt about `task` whose instruction is the named template."""
    instruction = render(template, tools=tools, turns_left=turns_left, **values)
    notes = [*task.recalled, *notes]
    return Prompt(task, notes, [instruction], _version(template), tools, trail, turns_left)


def instruct(instruction: str, task: Task, system: str | None = None) -> Prompt:
    """A prompt about `task` whose instruction is a user's own text."""
    return Prompt(task, task.recalled, [instruction], OWN, system=system)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.j2").render(values).strip()


@cache
def fixed(template: str) -> str:
    """The text of a template that takes no values."""
    return render(template)


@cache
def _version(template: str) -> str:
    source, _, _ = _LOADER.get_source(_TEMPLATES, f"{template}.j2")
    return f"{template}@{hashlib.sha256(source.encode()).hexdigest()[:8]}"


def _parts(message: Message) -> list[PromptPart]:
    parts = message.parts
    return [p.text if isinstance(p, TextPart) else p for p in parts if isinstance(p, _SENDABLE)]


def labelled(files: Sequence[Attachment]) -> list[PromptPart]:
    return [part for each in files for part in (f"This is {each.mention}:", each)]


def _fair_limit(lengths: list[int], excess: int) -> int:
    """The largest length to which cutting every longer part saves `excess` characters."""
    if excess <= 0:
        return max(lengths)
    room = sum(lengths) - excess
    for index, length in enumerate(sorted(lengths)):
        share = room // (len(lengths) - index)
        if length > share:
            break
        room -= length
    return max(share, _SHORTEST_PART)


def _rounded_down(limit: int) -> int:
    """By under a third. A growing trail is then cut as it was the last time, for many turns.

    So its parts are not stored again, and a provider's cache still holds them.
    """
    step = 2 ** (limit.bit_length() - 2)
    return max(limit // step * step, _SHORTEST_PART) if limit > _SHORTEST_PART else limit


def _mentioning(exchange: Exchange) -> list[str]:
    return [text for text in exchange.observations if mentioned_in([text])]


def _length(exchange: Exchange) -> int:
    return sum(map(len, exchange.observations))


def _with_clipped(exchange: Exchange, limit: int) -> Exchange:
    observations = [_clip(text, limit) for text in exchange.observations]
    return exchange.model_copy(update={"observations": observations})


def _clip(text: str, limit: int) -> str:
    return clipped(text, limit, _CUT)
