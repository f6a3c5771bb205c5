"""A prompt whose messages a stage has chosen itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from ponder.reasoning.prompts import OWN, Prompt
from ponder.records.message import PromptMessage, attachments_in
from ponder.records.parts import Attachment
from ponder.records.request import Task
from ponder.records.tools import ToolInfo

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
        """Only the form of a typed reply, and why a reply was unusable, are ever added."""
        *earlier, last = self.given
        if not self.instructions:
            return [*earlier, last]
        if last.role != "user":
            return [*earlier, last, PromptMessage(role="user", parts=[*self.instructions])]
        return [*earlier, PromptMessage(role="user", parts=[*last.parts, *self.instructions])]

    @property
    def shared(self) -> tuple[int, int]:
        first = next((at for at, turn in enumerate(self.given) if turn.role == "user"), 0)
        return first, len(self.given[first].parts)

    @property
    def own_attachments(self) -> list[Attachment]:
        return attachments_in(part for turn in self.given for part in turn.parts)
