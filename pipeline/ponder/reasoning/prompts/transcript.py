"""A prompt whose messages a stage has chosen itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar, Self

from ponder.reasoning.prompts import OWN, Prompt, labelled
from ponder.records.messages.message import PromptMessage, attachments_in
from ponder.records.messages.parts import Attachment, mentioned_in
from ponder.records.request import Task
from ponder.records.tools import ToolInfo

_SHOWING = ("user", "tool")
_MANY_TURNS = 2
"""An agent with tools is taken to have further turns, which will read this one from a cache."""


@dataclass(frozen=True)
class Transcript(Prompt):
    given: Sequence[PromptMessage] = ()

    is_exact: ClassVar[bool] = True

    @classmethod
    def of(cls, given: Sequence[PromptMessage], tools: Sequence[ToolInfo] = ()) -> Self:
        turns_left = _MANY_TURNS if tools else 0
        return cls(Task(query=given[-1].text), (), (), OWN, tools, (), turns_left, given=given)

    def turns(self) -> list[PromptMessage]:
        """Only mentioned files, the form of a typed reply and a reply's fault are ever added."""
        *earlier, last = self._with_files()
        if not self.instructions:
            return [*earlier, last]
        if last.role != "user":
            return [*earlier, last, PromptMessage(role="user", parts=[*self.instructions])]
        return [*earlier, PromptMessage(role="user", parts=[*last.parts, *self.instructions])]

    @property
    def mentions(self) -> list[str]:
        return mentioned_in(turn.text for turn in self.given if turn.role in _SHOWING)

    def _with_files(self) -> Iterator[PromptMessage]:
        """Each file follows its first mention. Few providers take one in a tool's own message."""
        seen = self.own_attachments
        for role, turns in groupby(self.given, lambda turn: turn.role):
            alike = list(turns)
            named = self._mentioned([turn.text for turn in alike]) if role in _SHOWING else []
            if new := [each for each in named if each not in seen]:
                seen += new
                said = alike.pop().parts if role == "user" else []
                alike.append(PromptMessage(role="user", parts=[*said, *labelled(new)]))
            yield from alike

    @property
    def shared(self) -> tuple[int, int]:
        first = next((at for at, turn in enumerate(self.given) if turn.role == "user"), 0)
        return first, len(self.given[first].parts)

    @property
    def own_attachments(self) -> list[Attachment]:
        return attachments_in(part for turn in self.given for part in turn.parts)
