"""A request for a response."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, model_validator

from ponder.reasoning.strategy import Effort
from ponder_service.openai.items import Called, Item, Returned, said_by, text_of
from ponder_service.openai.orders import Order
from ponder_service.openai.parameters import Asked, KeptTerms, Many, Retrievable, unsupported


class ResponseReasoning(BaseModel):
    model_config = ConfigDict(extra="allow")

    effort: Effort | None = None

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        """The others concern reasoning items, and a response has none."""
        for name, value in (self.model_extra or {}).items():
            if name not in ("summary", "generate_summary", "context") and value is not None:
                raise unsupported(f"reasoning.{name}")
        return self


class ResponseRequest(Retrievable, Asked):
    harmless: ClassVar = Asked.harmless | {"truncation": None, "include": None}

    input: str | Many[dict[str, Any]]
    instructions: str | None = None
    previous_response_id: str | None = None
    text: dict[str, Any] | None = None
    reasoning: ResponseReasoning | None = None

    def order(self, models: list[str] | None, items: list[Item]) -> Order:
        """The caller reads the `items` of its input, because they may refer to earlier jobs."""
        text = self.text or {}
        if text.get("verbosity") not in (None, "medium"):
            raise unsupported("text.verbosity")
        return Order(
            self,
            models,
            items,
            text.get("format"),
            self.reasoning.effort if self.reasoning else None,
            instructions=self.instructions or "",
            kept=KeptTerms(**self.model_dump(include=set(Retrievable.model_fields))),
        )


def is_reference(given: dict[str, Any]) -> bool:
    """Its type may be left out, as a message's may."""
    kind = given.get("type") or ("message" if "role" in given else "item_reference")
    return kind == "item_reference" and isinstance(given.get("id"), str)


def item_of(given: dict[str, Any]) -> Item | None:
    match given:
        case {"type": "function_call", "call_id": str(id), "name": str(name)}:
            return Called(id, name, str(given.get("arguments", "")))
        case {"type": "function_call_output", "call_id": str(id), "output": output}:
            return Returned(id, text_of(output, "input"))
        case {"type": "reasoning"}:
            return None
        case {"role": str(role), "content": content}:
            return said_by(role, content, "input")
    kinds = "a message, a function call, its output or an item_reference"
    raise unsupported("input", f"An item may be {kinds}.")
