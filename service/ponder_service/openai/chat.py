"""A request for a chat completion."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, Field

from ponder.reasoning.strategy import Effort
from ponder_service.openai.items import Called, Item, Returned, said_by, text_of
from ponder_service.openai.orders import Order
from ponder_service.openai.parameters import Asked, Many

_Stop = Annotated[str, Field(max_length=1000)]


class _Function(BaseModel):
    name: str
    arguments: str = ""


class _ToolCall(BaseModel):
    id: str
    function: _Function


class ChatMessage(BaseModel):
    role: str
    content: Any = None
    tool_calls: Many[_ToolCall] | None = None
    tool_call_id: str = ""

    def items(self) -> Iterator[Item]:
        if self.role == "tool":
            yield Returned(self.tool_call_id, text_of(self.content, "messages"))
        else:
            yield said_by(self.role, self.content, "messages")
        for call in self.tool_calls or ():
            yield Called(call.id, call.function.name, call.function.arguments)


class ChatRequest(Asked):
    harmless: ClassVar = Asked.harmless | {
        "n": (1,),
        "logprobs": (False,),
        "frequency_penalty": (0,),
        "presence_penalty": (0,),
        "modalities": (["text"],),
        "seed": None,
        "prediction": None,
    }

    messages: Many[ChatMessage] = Field(min_length=1)
    response_format: dict[str, Any] | None = None
    max_completion_tokens: int | None = Field(None, ge=1)
    max_tokens: int | None = Field(None, ge=1)
    stop: _Stop | Annotated[Many[_Stop], Field(max_length=16)] | None = None
    reasoning_effort: Effort | None = None

    @property
    def stops(self) -> list[str]:
        given = [self.stop] if isinstance(self.stop, str) else self.stop or []
        return [each for each in given if each]

    @property
    def limit(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens

    def order(self, models: list[str] | None) -> Order:
        items = [item for message in self.messages for item in message.items()]
        return Order(self, models, items, self.response_format, self.reasoning_effort)
