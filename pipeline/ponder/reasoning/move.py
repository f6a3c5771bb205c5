"""One turn of ReAct: what a model replies, and what it is shown of its earlier turns."""

from collections.abc import Iterable
from typing import Self

from pydantic import Field, PrivateAttr, model_validator

from ponder.reasoning.fields import Confidence, Line, Prose, Reply
from ponder.records.lasting import Lasting
from ponder.records.messages.parts import ReasoningState
from ponder.records.tools import Action

MAX_PARALLEL_ACTIONS = 32


class MoveReply(Reply):
    """Asked for as native tool calls where the model has them, and otherwise as text."""

    thought: Line | None = None
    """None where the model wrote none, and empty where it left one blank."""
    actions: list[Action] = Field([], max_length=MAX_PARALLEL_ACTIONS)
    answer: Prose | None = None
    confidence: Confidence = None
    _state: ReasoningState | None = PrivateAttr(None)

    def keep(self, state: ReasoningState | None) -> None:
        """It is no field, so that nothing in a model's text can set it."""
        self._state = state

    def state_of(self, places: Iterable[int]) -> ReasoningState | None:
        """The reasoning state, with the calls of only these actions."""
        state = self._state
        return state and state.model_copy(update={"calls": [state.calls[at] for at in places]})

    @model_validator(mode="after")
    def _moves(self) -> Self:
        if not self.actions and self.answer is None:
            raise ValueError("it has no action or answer")
        return self


class Exchange(Lasting):
    thought: str
    actions: list[Action]
    observations: list[str]
    """One for each action."""
    state: ReasoningState | None = None
