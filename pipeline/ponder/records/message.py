"""Messages: as a caller sends them, and as a model is sent them."""

import json
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from ponder.records.base import Record


def _plain_text(content: Any) -> Any:
    """Accept OpenAI's list of text parts in place of a string."""
    if not isinstance(content, list):
        return content
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content):
        raise ValueError("only text is supported")
    return "\n".join(part["text"] for part in content)


class Message(Record):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[str, BeforeValidator(_plain_text)]


class PromptMessage(Record):
    """A message in parts. Each distinct part is stored once for a job."""

    role: str
    parts: list[str]
    extra: str = ""
    """The message's other fields, such as its tool calls, as a JSON object."""

    @property
    def content(self) -> str:
        return "\n\n".join(self.parts)

    @property
    def message(self) -> dict[str, Any]:
        extra: dict[str, Any] = json.loads(self.extra or "{}")
        return {"role": self.role, "content": self.content} | extra
