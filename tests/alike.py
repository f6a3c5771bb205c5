"""Requests and answers on which two ways of sending OpenAI's wire format must agree."""

import json
import socket
from contextlib import contextmanager

import pytest
from pydantic import BaseModel

from asking import attempt_for
from ponder.models.failures import CallFailed
from ponder.reasoning.move import MoveReply
from ponder.reasoning.prompts import compose
from ponder.records.request import Task
from ponder.records.tools import ToolInfo
from wire import Answer

CHAT_FORMAT = ("openai_chat", "azure", "deepseek", "groq", "mistral", "openrouter")
REPLY = {
    "model": "any",
    "choices": [{"message": {"role": "assistant", "content": "Because."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12},
}
LOOK = ToolInfo(
    name="look",
    description="",
    parameters={"type": "object"},
    kind="caller",
    safety="read",
    approval=False,
)
WITH_TOOLS = {
    "reply": MoveReply,
    "prompt": compose("react", Task(query="Wh¥?"), tools=[LOOK], done=()),
}
ENTRIES = [
    ("openai/unlisted", {}),
    ("openai/org/model", {"parameters": {"top_p": 0.5, "top_k": 3, "seed": 7, "stop": ["x"]}}),
    ("openai/gpt-4o-mini", {"parameters": {"extra_body": {"guided": {"a": [1]}}}}),
    ("openai/gpt-4o-mini", {"parameters": {"extra_headers": {"X-Team": "a"}}}),
    ("openai/gpt-4o", {"parameters": {"service_tier": "priority"}}),
    ("openai/o1", {"parameters": {"reasoning_effort": "low"}}),
    ("openai/gpt-5-mini", {}),
    ("openai/ours", {"base_model": "gpt-4o"}),
]
FAILURES = [
    Answer({"error": {"message": "Slow down."}}, 429, {"Retry-After": "7"}),
    Answer({"error": {"message": "No.", "code": "content_policy_violation"}}, 400),
    Answer({"error": {"message": "This model's maximum context length is 8 tokens."}}, 400),
    Answer({"error": {"message": "Upstream failed.", "code": 502}}),
    *(Answer({"error": {"message": "No."}}, status) for status in (400, 401, 403, 404, 422)),
    *(Answer("<html>Away</html>", status) for status in (200, 500, 502, 503, 504)),
    Answer({}),
    Answer({"choices": []}),
    Answer(REPLY, headers={"content-length": "9999", "connection": "close"}),
]


class Verdict(BaseModel):
    passed: bool
    because: str


each_question = pytest.mark.parametrize(
    "question", [{}, {"reply": Verdict}, WITH_TOOLS], ids=["text", "schema", "tools"]
)


def outcome(gateway, entry, **question):
    """The completion, or what is known of the failure, with its message last."""
    try:
        return gateway.send(attempt_for(entry, **question), {"X-Ponder-Stage": "test"}).result()
    except CallFailed as error:
        message = str(error).partition("Raw keys")[0]  # The SDK puts those in another order.
        return error.code, error.status, round(error.retry_after), error.lasting, message


@contextmanager
def server_that_is_down(**more):
    """Gives an entry for it."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        yield {"model": "openai/any", "api_base": address, **more}


def title(answer):
    return f"{answer.status} {str(answer.body)[:40]}"


def recorded(data_folder, name):
    """A provider's answers that were not streamed, by ID."""
    lines = (data_folder / "providers" / f"{name}.jsonl").read_text("utf-8").strip().split("\n")
    return {
        row["id"]: Answer(row["response"], row["status"], row["headers"] or {})
        for row in map(json.loads, lines)
        if isinstance(row["response"], dict)
    }
