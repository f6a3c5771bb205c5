"""The pieces of a message: text, images, files, tool calls and a model's reasoning state."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ponder.records.base import Record
from ponder.records.text import counted

MAX_ATTACHMENTS = 50
MAX_ATTACHMENT_BYTES = 32_000_000
"""For a job: those of its request and of its tools' results together."""

PDF = "application/pdf"

Detail = Literal["auto", "low", "high", "original"]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]

_MENTION = re.compile(r"\[attachment ([0-9a-f]{16}): ")


class TextPart(Record):
    type: Literal["text"] = "text"
    text: str


class ImageSource(Record):
    url: str
    """A `data:` URL, or an `https:` one for a provider that fetches images itself."""
    detail: Detail | None = None


def _bare_url(source: Any) -> Any:
    return {"url": source} if isinstance(source, str) else source


class ImagePart(Record):
    type: Literal["image_url"]
    image_url: Annotated[ImageSource, BeforeValidator(_bare_url)]


class FileSource(Record):
    file_data: str
    """A `data:` URL, or base64 alone."""
    filename: str | None = Field(None, max_length=1000)


class FilePart(Record):
    type: Literal["file"]
    file: FileSource


class Attachment(Record):
    """An image or a PDF that a job holds. It stands for the bytes, which are stored by digest."""

    type: Literal["attachment"]
    digest: Digest
    """The SHA-256 of its bytes, or of its `url`."""
    name: str = Field("", max_length=1000)
    media_type: str | None = None
    size_bytes: int = 0
    width: int | None = None
    height: int | None = None
    pages: int | None = None
    text_bytes: int = 0
    """How much text a PDF holds."""
    detail: Detail | None = None
    url: str | None = None
    """Set on an image that the provider is to fetch. Nothing else is known of such a one."""

    @property
    def is_pdf(self) -> bool:
        return self.media_type == PDF

    @property
    def mention(self) -> str:
        """Stands for it in a tool's result. A prompt that quotes this is sent the file too."""
        return mention_of(self.digest, f"{self.name}, {self._extent}")

    @property
    def described(self) -> str:
        """Its name and its measures, for a person."""
        return self.name if self.url else f"{self.name} ({self._extent}, {self.size_bytes:,} bytes)"

    @property
    def _extent(self) -> str:
        return counted(self.pages, "page") if self.pages else f"{self.width}x{self.height} pixels"


def mention_of(digest: str, label: str) -> str:
    return f"[attachment {digest[:16]}: {label}]"


def mentioned_in(texts: Iterable[str]) -> list[str]:
    """The start of the digest of each attachment that the texts mention."""
    return list(dict.fromkeys(start for text in texts for start in _MENTION.findall(text)))


class ToolCall(Record):
    type: Literal["tool_call"] = "tool_call"
    id: str
    name: str
    arguments: str
    """A JSON object."""


def as_function_call(call: ToolCall) -> dict[str, Any]:
    """As an entry of OpenAI's `tool_calls`."""
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


class ToolAnswer(Record):
    """Names the call whose result the rest of its message is."""

    type: Literal["tool_answer"] = "tool_answer"
    id: str


class ReasoningState(Record):
    """What a provider must be given back with a turn's tool calls. No reader is ever shown it."""

    type: Literal["reasoning"] = "reasoning"
    model: str
    """LiteLLM's name for the model that wrote it. No other model is sent it."""
    fields: dict[str, Any]
    """Of LiteLLM's message: signed blocks of thinking, encrypted items and the like."""
    calls: list[dict[str, Any]]
    """The same for each tool call, with its ID, which may hold a signature too."""
    tokens: int
    """The most that it may unfold to as input, which its size does not tell."""
