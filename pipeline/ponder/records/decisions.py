"""What people and callers send to a job that waits for them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ponder.records.base import Body

_Person = Annotated[str, Field(min_length=1, max_length=200)]
_Reason = Annotated[str, Field(min_length=1, max_length=10_000)]


class Approval(Body):
    decision: Literal["approve", "reject"]
    arguments: dict[str, Any] | None = None
    """To run the tool with, in place of the model's."""
    reason: _Reason | None = None
    """The model sees the reason for a rejection."""
    by: _Person | None = None
    """Who decided, in the caller's words. It is recorded beside the key that was used."""

    @model_validator(mode="after")
    def _edits_only_to_approve(self) -> Self:
        if self.decision == "reject" and self.arguments is not None:
            raise ValueError("A rejection takes no arguments")
        return self


class Answer(Body):
    """The answer to a question that a strategy has asked."""

    value: Any
    by: _Person | None = None


class ToolOutcome(Body):
    """How a tool went: one that the caller ran, or one whose outcome a crash hid."""

    value: Any = None
    error: _Reason | None = None
    retry: bool = False
    """Run it again. Only an operator's wait takes this."""
    by: _Person | None = None

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        others = (self.error is not None) + self.retry
        has_value = self.value is not None or ("value" in self.model_fields_set and not others)
        if has_value + others != 1:
            raise ValueError("Give exactly one of value, error and retry")
        return self
