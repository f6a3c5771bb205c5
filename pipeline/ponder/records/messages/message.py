"""Messages: as a caller sends them, and as a model is sent them."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from ponder.records.base import Record
from ponder.records.lasting import Lasting
from ponder.records.messages.parts import (
    Attachment,
    FilePart,
    ImagePart,
    ReasoningState,
    TextPart,
    ToolAnswer,
    ToolCall,
    as_function_call,
)

Part = Annotated[TextPart | ImagePart | FilePart | Attachment, Field(discriminator="type")]
"""An accepted job holds only text and attachments, which its images and files have become."""

_TYPES = ("text", "image_url", "file", "attachment")


def _simplest(content: Any) -> Any:
    """Parts that are all text become one string."""
    if not isinstance(content, list):
        return content
    parts = [_typed(part) for part in content]
    if all(isinstance(part, TextPart) for part in parts):
        return "\n".join(part.text for part in parts)
    return parts


def _typed(part: Any) -> Any:
    match part:
        case {"text": str(text)}:
            return TextPart(text=text)
        case {"type": "file", "file": {"file_id": str()} as file} if not file.get("file_data"):
            raise ValueError(
                "a file needs its bytes in file_data. Ponder fetches no file_id or URL"
            )
        case {"type": kind} if kind not in _TYPES:
            raise ValueError(f"a part is text, image_url or file, and not {str(kind)[:40]!r}")
    return part


Content = Annotated[
    Annotated[str, Tag("text")] | Annotated[list[Part], Field(fail_fast=True), Tag("parts")],
    Discriminator(lambda content: "parts" if isinstance(content, list) else "text"),
    BeforeValidator(_simplest),
]


class Message(Record):
    """One message of a conversation. Its `content` is a string, unless it has attachments."""

    role: Literal["system", "developer", "user", "assistant"]
    content: Content

    @property
    def instructs(self) -> bool:
        return self.role in ("system", "developer")

    @property
    def parts(self) -> list[Part]:
        return [TextPart(text=self.content)] if isinstance(self.content, str) else self.content

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if isinstance(part, TextPart))

    @property
    def attachments(self) -> list[Attachment]:
        return attachments_in(self.parts)

    def reworded(self, text: str) -> "Message":
        """With other text, which follows its attachments."""
        if text == self.text:
            return self
        return Message(role=self.role, content=[*self.attachments, TextPart(text=text)])

    @model_validator(mode="after")
    def _is_text_unless_the_users(self) -> Self:
        if self.role != "user" and isinstance(self.content, list):
            raise ValueError("only a user's message may have an image or a file")
        return self


def attachments_in(parts: Iterable[object]) -> list[Attachment]:
    return [part for part in parts if isinstance(part, Attachment)]


PromptPart = str | Attachment | ToolCall | ToolAnswer | ReasoningState


class PromptMessage(Lasting):
    """A message in parts. Each distinct part is stored once for a job."""

    role: str
    parts: list[PromptPart]

    @property
    def text(self) -> str:
        return "\n\n".join(part for part in self.parts if isinstance(part, str))

    def attachments(self) -> list[Attachment]:
        return attachments_in(self.parts)

    @property
    def shown(self) -> dict[str, Any]:
        """In OpenAI's form, with attachments by digest and without any reasoning state."""
        message: dict[str, Any] = {"role": self.role, "content": self.text}
        if self.attachments():
            message["content"] = [
                (TextPart(text=part) if isinstance(part, str) else part).model_dump()
                for part in self.parts
                if isinstance(part, str | Attachment)
            ]
        for part in self.parts:
            if isinstance(part, ToolAnswer):
                message["tool_call_id"] = part.id
            elif isinstance(part, ToolCall):
                message.setdefault("tool_calls", []).append(as_function_call(part))
        return message
