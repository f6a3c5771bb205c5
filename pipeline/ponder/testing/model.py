"""A scripted model: an OpenAI-compatible server on loopback."""

import json
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

from ponder.records.step import kind_in
from ponder.testing.loopback import LoopbackServer, QuietHandler

REPLIES: dict[str, dict[str, Any]] = {
    "complexity": {"reasoning": "A scripted assessment.", "score": 0.5},
    "thought": {
        "reasoning": "A scripted thought.",
        "approaches": ["A scripted approach"],
        "assumptions": ["A scripted assumption"],
        "uncertainties": ["A scripted uncertainty"],
        "confidence": 0.8,
    },
    "planner": {
        "goal": "A scripted goal",
        "steps": [
            {"id": "1", "description": "A first scripted step"},
            {"id": "2", "description": "A second scripted step", "dependencies": ["1"]},
        ],
        "confidence": 0.8,
    },
    "critic": {"verdict": "accept"},
    "react": {"thought": "A scripted thought.", "final_answer": "A scripted answer."},
    "plan_step": {"result": "A scripted finding.", "proceed": True},
    "propose": {"thoughts": ["A scripted step", "Another scripted step"]},
    "score": {"score": 0.5},
    "tree_answer": {"answer": "A scripted answer."},
    "evaluate": {"passed": True},
    "reflect": {"reflection": "A scripted reflection."},
    "panel_critic": {"issues": []},
    "verifier": {"sound": list(range(1, 11))},
    "synthesizer": {"answer": "A scripted answer."},
    "program": {"code": "ans = 6 * 7"},
    "sample": {"reasoning": "A scripted sample.", "answer": "A scripted answer."},
    "answer": {"answer": "A scripted answer."},
    "plain": {"answer": "A scripted answer.", "confidence": 0.8},
    "cascade-vote": {"answer": "A scripted answer."},
    "cascade-fallback": {"answer": "A scripted answer."},
    "cascade-audit": {"answer": "A scripted answer."},
}


@dataclass(frozen=True)
class ModelRequest:
    """A request that the model received."""

    request_id: str
    stage: str
    """The stage's key, such as `thought.2`."""
    headers: dict[str, str]
    """By lower-case name."""
    body: dict[str, Any]

    @property
    def kind(self) -> str:
        return kind_in(self.stage)

    @property
    def prompt(self) -> str:
        """The text of its messages, without any images or files."""
        said: list[str] = []
        for content in (message.get("content") or "" for message in self.body.get("messages", ())):
            blocks = [{"text": content}] if isinstance(content, str) else content
            said += [block["text"] for block in blocks if "text" in block]
        return "\n\n".join([*said, *self.body.get("input", ())])


@dataclass(frozen=True)
class Text:
    """A reply, word for word."""

    content: str | None
    finish_reason: str = "stop"
    usage: dict[str, Any] | None = field(
        default_factory=lambda: {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    )
    tool_calls: list[dict[str, Any]] | None = None
    midway: "Hold | None" = None
    """If the reply is streamed, it stops here halfway. With `Hold(Disconnect())` it then ends."""


def ToolCalls(*calls: tuple[str, dict[str, Any] | str], content: str | None = None) -> Text:
    """A reply with native tool calls, each given as a name and its arguments."""
    functions = [
        {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)}
        for name, given in calls
    ]
    listed = [
        {"id": f"scripted{number}", "type": "function", "function": function}
        for number, function in enumerate(functions)
    ]
    return Text(content, "tool_calls", tool_calls=listed)


@dataclass(frozen=True)
class Failure:
    """An HTTP error."""

    status: int
    message: str = "A scripted failure."
    retry_after: float | None = None


@dataclass(frozen=True)
class Disconnect:
    """The connection closes with no reply."""


@dataclass(frozen=True)
class Hold:
    """The request waits until the test releases it, then gets `then` or the default reply."""

    then: "Script" = None
    _reached: threading.Event = field(default_factory=threading.Event, init=False)
    _released: threading.Event = field(default_factory=threading.Event, init=False)

    def wait(self, seconds: float = 60) -> None:
        """Block until a request is being held."""
        if not self._reached.wait(seconds):
            raise TimeoutError(f"No request came to be held within {seconds} s.")

    def release(self) -> None:
        self._released.set()


Script: TypeAlias = (
    "dict[str, Any] | str | Text | Failure | Disconnect | Hold"
    " | Callable[[ModelRequest], Script] | None"
)
"""A dict is sent as JSON, a string as it is, and None stands for the default reply.

To a request for an embedding, the reply is the vector as a string of JSON.
"""


class ScriptedModel:
    def __init__(self) -> None:
        self.requests: list[ModelRequest] = []
        self._scripts: dict[str, deque[Script]] = {}
        self._holds: list[Hold] = []
        self._lock = threading.Lock()
        self._server = _Server(self)

    def __enter__(self) -> Self:
        self._server.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._release_holds()
        self._server.__exit__()

    @property
    def url(self) -> str:
        return f"{self._server.url}/v1"

    def config(self, name: str = "scripted") -> str:
        """A `ponder.toml` that makes this the default model, at $1 and $2 a million tokens."""
        return (
            f'default_model = "{name}"\n\n[models.{name}]\nmodel = "openai/{name}"\n'
            f'api_base = "{self.url}"\ninput_usd_per_mtok = 1.0\noutput_usd_per_mtok = 2.0\n'
        )

    def script(self, stage: str, *replies: Script) -> None:
        """Queue replies for a stage's key, or for a kind of stage. Each is used once."""
        with self._lock:
            self._scripts.setdefault(stage, deque()).extend(replies)

    def reset(self) -> None:
        """Forget scripts and requests, and release whatever is held."""
        self._release_holds()
        with self._lock:
            self._scripts.clear()
            self.requests.clear()

    def _release_holds(self) -> None:
        while self._holds:
            self._holds.pop().release()

    def _hold(self, hold: Hold) -> Script:
        self._holds.append(hold)
        hold._reached.set()
        hold._released.wait()
        return hold.then

    def _answer(self, request: ModelRequest) -> Text | Failure | Disconnect:
        with self._lock:
            self.requests.append(request)
            queue = self._scripts.get(request.stage) or self._scripts.get(request.kind)
            script = queue.popleft() if queue else None
        while True:
            match script:
                case Text() | Failure() | Disconnect():
                    return script
                case None:
                    missing = f"No reply is scripted. Call model.script({request.kind!r}, ...)."
                    script = REPLIES.get(request.kind) or Failure(400, missing)
                case dict():
                    script = json.dumps(script)
                case str():
                    script = Text(script)
                case Hold():
                    script = self._hold(script)
                case _:
                    script = script(request)


class _Server(LoopbackServer):
    def __init__(self, model: ScriptedModel) -> None:
        super().__init__(_Handler)
        self.model = model


class _Handler(QuietHandler):
    server: _Server

    def do_POST(self) -> None:
        request = ModelRequest(
            request_id=self.headers.get("X-Ponder-Request-Id", ""),
            stage=self.headers.get("X-Ponder-Stage", ""),
            headers={name.lower(): value for name, value in self.headers.items()},
            body=json.loads(self.body),
        )
        match self.server.model._answer(request):
            case Text(content, _, usage) if self.path.endswith("/embeddings"):
                vector = {"object": "embedding", "index": 0, "embedding": json.loads(content or "")}
                self._send(200, {"object": "list", "data": [vector], "usage": usage})
            case Text() as reply if request.body.get("stream"):
                with suppress(ConnectionError):
                    self._stream(reply)
            case Text(content, finish_reason, usage, tool_calls):
                message = {"role": "assistant", "content": content, "tool_calls": tool_calls}
                choice = {"index": 0, "message": message, "finish_reason": finish_reason}
                head = {"id": "scripted", "object": "chat.completion", "created": 0}
                model = request.body["model"]
                self._send(200, head | {"model": model, "choices": [choice], "usage": usage})
            case Failure(status, said, retry_after):
                self._send(status, {"error": {"message": said}}, retry_after)

    def _stream(self, reply: Text) -> None:
        def send(**fields: Any) -> None:
            head = {"id": "scripted", "object": "chat.completion.chunk", "created": 0, "model": ""}
            self.wfile.write(f"data: {json.dumps(head | fields)}\n\n".encode())

        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        text = reply.content or ""
        send(choices=[{"index": 0, "delta": {"content": text[: len(text) // 2]}}])
        if reply.midway and self.server.model._hold(reply.midway) == Disconnect():
            return
        send(choices=[{"index": 0, "delta": {"content": text[len(text) // 2 :]}}])
        send(choices=[{"index": 0, "delta": {}, "finish_reason": reply.finish_reason}])
        if reply.usage:
            send(choices=[], usage=reply.usage)
        self.wfile.write(b"data: [DONE]\n\n")

    def _send(self, status: int, body: dict[str, Any], retry_after: float | None = None) -> None:
        payload = json.dumps(body).encode()
        with suppress(ConnectionError):  # the caller gave up, or was killed
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(payload)))
            if retry_after is not None:
                self.send_header("Retry-After", f"{retry_after:g}")
            self.end_headers()
            self.wfile.write(payload)
