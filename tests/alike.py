"""Requests and answers on which two ways of sending OpenAI's wire format must agree."""

import json

import pytest
from pydantic import BaseModel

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
