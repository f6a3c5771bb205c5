"""A provider on loopback, which answers in whatever wire format a test gives it."""

import json
import struct
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from ponder.testing.loopback import LoopbackServer, QuietHandler


@dataclass(frozen=True)
class Sent:
    path: str
    headers: dict[str, str]
    body: dict[str, Any]

    @property
    def stage(self):
        return self.headers.get("x-ponder-stage", "")

    @property
    def kind(self):
        return self.stage.rpartition("/")[2].partition(".")[0]


@dataclass(frozen=True)
class Answer:
    """A dict is sent as JSON, text as server-sent events, and a list as Bedrock's events."""

    body: Any
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def encoded(self):
        match self.body:
            case str(events):
                return "text/event-stream", events.encode()
            case list(events):
                return "application/vnd.amazon.eventstream", b"".join(map(aws_event, events))
        return "application/json", json.dumps(self.body).encode()


class Flood(Answer):
    """Its body is pieces of bytes, which are sent for as long as the client reads."""


class Wire(LoopbackServer):
    """`answer` is given each request, and returns an `Answer`."""

    def __init__(self, answer=None):
        super().__init__(_Handler)
        self.answer = answer
        self.sent = []

    def entry(self, route, **more):
        """The fields of a model's entry that sends this LiteLLM route here, with made-up keys."""
        provider = route.partition("/")[0]
        own = {
            "azure": {"api_version": "2025-04-01-preview"},
            "bedrock": {
                "aws_access_key_id": "made-up",
                "aws_secret_access_key": "made-up",
                "aws_region_name": "us-east-1",
            },
            "vertex_ai": {
                "vertex_credentials": json.dumps(self._service_account),
                "vertex_project": "made-up",
                "vertex_location": "us-central1",
            },
        }.get(provider, {})
        parameters = own | more.pop("parameters", {})
        return {"model": route, "api_base": self.url, "parameters": parameters, **more}

    def table(self, route, name="main", **more):
        """That entry, for a ponder.toml."""
        fields = self.entry(route, **more)
        return f"\n[models.{name}]\n" + "".join(f"{k} = {_toml(v)}\n" for k, v in fields.items())

    @property
    def _service_account(self):
        return {
            "type": "service_account",
            "project_id": "made-up",
            "client_email": "ponder@made-up.invalid",
            "private_key": _private_key(),
            "token_uri": f"{self.url}/token",
        }


class _Handler(QuietHandler):
    def do_POST(self):
        if self.path == "/token":
            answer = Answer({"access_token": "made-up", "expires_in": 3600})
        else:
            headers = {name.lower(): value for name, value in self.headers.items()}
            self.server.sent.append(sent := Sent(self.path, headers, json.loads(self.body)))
            answer = self.server.answer(sent)
        if isinstance(answer, Flood):
            headers, pieces = {}, answer.body
        else:
            content_type, payload = answer.encoded
            headers = {"content-type": content_type, "content-length": str(len(payload))}
            pieces = [payload]
        self.send_response(answer.status)
        for name, value in (headers | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.writelines(pieces)


def _toml(value):
    match value:
        case dict():
            return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
        case list():
            return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value)


@cache
def _private_key():
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8)
    return key.private_bytes(*form, serialization.NoEncryption()).decode()


def aws_event(event):
    [(name, payload)] = event.items()
    fields = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))
