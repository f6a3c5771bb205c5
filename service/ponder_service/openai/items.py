"""A conversation in either of OpenAI's protocols, and the messages that a job makes of it."""

import json
import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Any
from uuid import UUID

from ponder_service.openai.parameters import unsupported

INSTRUCTING = ("system", "developer")

_CALL_ID = re.compile(r"call_ponder_([0-9a-f]{32})")


@dataclass(frozen=True)
class Called:
    """A tool call, in a reply or in the caller's history."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Returned:
    id: str
    output: str


@dataclass(frozen=True)
class Said:
    role: str
    content: str | list[dict[str, Any]]
    """A list only if it has an image or a file."""


Item = Called | Returned | Said


def call_of(source: UUID, name: str, arguments: Any) -> Called:
    """Its source is a wait, or the job itself where the call delivers the job's output."""
    return Called(f"call_ponder_{source.hex}", name, json.dumps(arguments))


def source_of(call: Called | Returned) -> UUID | None:
    """None for a call that Ponder did not make."""
    return UUID(ours[1]) if (ours := _CALL_ID.fullmatch(call.id)) else None


def text_of(content: Any, name: str) -> str:
    match content:
        case None | str():
            return content or ""
        case list():
            return "\n".join(_words(part, name) for part in content)
    raise unsupported(name, "Content is text, or a list of parts.")


def _words(part: Any, name: str) -> str:
    match part:
        case {"text": str(text)} | {"refusal": str(text)}:
            return text
    raise unsupported(name, "Only a user's message may have more than text.")


def said_by(role: str, content: Any, name: str) -> Said:
    if role == "user" and isinstance(content, list):
        parts = [_part(each, name) for each in content]
        if any(part["type"] != "text" for part in parts):
            return Said(role, parts)
    return Said(role, text_of(content, name))


def _part(given: Any, name: str) -> dict[str, Any]:
    """From either protocol's form, in that of Chat Completions."""
    match given:
        case {"text": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "image_url"} | {"type": "file", "file": {"file_data": str()}}:
            return dict(given)
        case {"type": "input_image", "image_url": str(url)}:
            return {"type": "image_url", "image_url": {"url": url, "detail": given.get("detail")}}
        case {"type": "input_file", "file_data": str(data)}:
            return {"type": "file", "file": {"file_data": data, "filename": given.get("filename")}}
    raise unsupported(name, "A part may be text, an image, or a file with its file_data.")


def instructs(item: Item) -> bool:
    return isinstance(item, Said) and item.role in INSTRUCTING


def results_at_end(items: list[Item]) -> list[Returned]:
    """The tools' results with which a conversation ends, if it does, but for instructions."""
    ending = takewhile(lambda item: isinstance(item, Returned) or instructs(item), reversed(items))
    return [each for each in ending if isinstance(each, Returned)][::-1]


def messages_of(items: list[Item]) -> list[dict[str, Any]]:
    """A job's history has no tool calls, so those of earlier turns are told in words."""
    names = {each.id: each.name for each in items if isinstance(each, Called)}
    messages: list[dict[str, Any]] = []
    for item in items:
        match item:
            case Said(role, content):
                message = {"role": role, "content": content}
            case Called(_, name, arguments):
                message = {"role": "assistant", "content": f"(I called {name} with {arguments})"}
            case Returned(id, output):
                told = (
                    f"(The tool {names.get(id, 'that was called')} returned {json.dumps(output)})"
                )
                message = {"role": "user", "content": told}
        follows = messages and messages[-1]["role"] == message["role"]
        if follows and not isinstance(item, Said) and isinstance(messages[-1]["content"], str):
            messages[-1]["content"] += f"\n{message['content']}"
        elif message["content"] or message["role"] == "user":
            messages.append(message)
    # A job wants the user's message last. Clients put instructions after it, and hand one agent's
    # conversation to the next with nothing added.
    messages.sort(key=lambda message: message["role"] not in INSTRUCTING)
    if messages and messages[-1]["role"] != "user":
        messages.append({"role": "user", "content": "(Give your reply.)"})
    return messages
