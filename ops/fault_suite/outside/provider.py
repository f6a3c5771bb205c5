"""The scripted provider. It counts every request and bills it, whether or not its reply arrives."""

import json
import random
import time
import zlib
from collections import Counter, deque
from dataclasses import dataclass
from decimal import Decimal
from email.message import Message
from typing import Any

from fault_suite.outside.server import HttpReply, Outside
from ponder.testing.model import REPLIES

_MICRO_USD = Decimal("0.000001")
_MOST_SPOILT = 2
"""For one stage. A third unusable reply would rightly fail its job."""


@dataclass(frozen=True)
class SeenRequest:
    job: str
    stage: str
    call: str
    prompt: int
    """A hash of the messages."""
    arrived_at: float
    spoilt_by: str | None
    billed_usd: Decimal


class FaultyProvider(Outside):
    def __init__(
        self, seed: int = 0, *, most_seconds: float = 0.2, timeout_seconds: float = 15
    ) -> None:
        super().__init__()
        self.requests: list[SeenRequest] = []
        self._seed, self._most_seconds, self._timeout = seed, most_seconds, timeout_seconds
        self._faults, self._spoilt = deque[str](), Counter[tuple[str, str]]()

    @property
    def config(self) -> str:
        return 'default_model = "scripted"\n' + self._entry("scripted")

    @property
    def more_models(self) -> str:
        return self._entry("strong") + self._entry("direct") + 'transport = "direct"\n'

    def _entry(self, name: str) -> str:
        return (
            f'[models.{name}]\nmodel = "openai/{name}"\n'
            f'api_base = "{self.url}/v1"\ninput_usd_per_mtok = 1.0\noutput_usd_per_mtok = 2.0\n'
            f"timeout_seconds = {self._timeout}\nmax_attempts = 20\n"
        )

    def spoil(self, *faults: str) -> None:
        """Each of the next requests meets one of these."""
        self._faults.extend(faults)

    def answer(self, path: str, headers: Message, body: Any) -> HttpReply:
        job, stage = headers["X-Ponder-Request-Id"], headers["X-Ponder-Stage"]
        query = next(_text(each) for each in body["messages"] if each["role"] == "user")
        chance = random.Random(f"{self._seed} {stage} {query}")
        # The dearest bill that it allows: a token for each byte, and often the whole output limit.
        read = sum(len(_text(each).encode()) for each in body["messages"])
        written = chance.choice((20, body["max_tokens"]))
        with self.lock:
            fault = None
            if self._faults and self._spoilt[job, stage] < _MOST_SPOILT:
                fault = self._faults.popleft()
                self._spoilt[job, stage] += 1
            billed = 0 if fault in ("429", "500") else read + 2 * written
            call, prompt = headers["X-Ponder-Call-Id"], hash(json.dumps(body["messages"]))
            request = SeenRequest(job, stage, call, prompt, time.time(), fault, billed * _MICRO_USD)
            self.requests.append(request)
        if fault is None:
            self.wait_if_held(headers)
        time.sleep(self._timeout + 1 if fault == "hang" else chance.uniform(0, self._most_seconds))
        usage = {"prompt_tokens": read, "completion_tokens": written}
        return _reply(fault, _message(stage, query, body), usage)


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def _message(stage: str, query: str, body: Any) -> dict[str, Any]:
    """A query names its job's tools after "Use:", and the first turn or plan uses them all."""
    kind = stage.rpartition("/")[2].partition(".")[0]
    tools = query.partition("Use: ")[2].partition(".")[0].split()
    if kind in ("react", "agent") and "tools" in body:
        if body["messages"][-1]["role"] == "tool" or not tools:
            return {"content": "It is done.\nConfidence: 0.9"}
        functions = [{"name": tool, "arguments": '{"order": "7"}'} for tool in tools]
        calls = [{"id": each["name"], "type": "function", "function": each} for each in functions]
        return {"content": "Use the tools.", "tool_calls": calls}
    if kind == "remark":
        return {"content": "A scripted remark, of some length."}
    reply = REPLIES[kind]
    if kind == "cascade-vote" and zlib.crc32(f"{query} {body['model']}".encode()) % 3 == 0:
        reply = {"answer": f"What {body['model']} alone says."}
    if stage == "planner.1" and tools:
        order = [{"name": "order", "value": "7"}]
        steps = [
            {"id": t, "description": f"Use {t}", "tool": t, "parameters": order} for t in tools
        ]
        reply = reply | {"steps": steps}
    return {"content": json.dumps(reply)}


def _reply(fault: str | None, message: dict[str, Any], usage: dict[str, int]) -> HttpReply:
    finish_reason = "tool_calls" if "tool_calls" in message else "stop"
    match fault:
        case "429" | "500":
            return HttpReply.of({"error": {"message": "A scripted failure."}}, int(fault))
        case "garbled body":
            return HttpReply(200, b"<html>\xff\x00 not JSON")
        case "garbled text":
            message, finish_reason = {"content": '}{"\x00]['}, "stop"
        case "cut text":
            message, finish_reason = {"content": message["content"][:12]}, "length"
    choice = {"index": 0, "message": {"role": "assistant"} | message}
    head = {"id": "scripted", "object": "chat.completion", "created": 0, "model": "scripted"}
    whole = HttpReply.of(
        head | {"choices": [choice | {"finish_reason": finish_reason}], "usage": usage}
    )
    return HttpReply(200, whole.body[:-40], missing_bytes=40) if fault == "cut body" else whole
