"""Providers' recorded replies, served to the real path, are read as the providers meant them."""

import json
import re
from decimal import Decimal

import pytest

from asking import attempt_for
from ponder.models.failures import CallFailed
from ponder.reasoning.move import MoveReply
from ponder.reasoning.prompts import compose
from ponder.records.request import Task
from ponder.records.tools import ToolInfo
from wire import Answer

FILES = (
    *("anthropic", "azure", "bedrock", "deepseek", "gemini", "groq", "mistral", "ollama"),
    *("openai_chat", "openai_responses", "openrouter", "vertex"),
)
ENDINGS = {"refused": "content_filter", "tool_calls": "stop"}
ERRORS = {"bad_reply": "reply_malformed"}
READ_OTHERWISE = {
    # Ponder mends these two requests, so it tells them from other rejections.
    "reasoning-model-legacy-parameter-error": {"error": "limit_refused"},
    "reasoning-model-temperature-error": {"error": "temperature_refused"},
    # LiteLLM drops the usage that comes with an error, so the call's cost stays unknown.
    "openrouter_stream_error#0": {"error": "reply_cut"},
}
ANY_MODEL = {
    "anthropic": "claude-sonnet-4-5",
    "bedrock": "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    "gemini": "gemini-2.5-flash",
    "vertex_ai": "gemini-2.5-flash",
}
COUNTED_APART = {
    "input_tokens": ("cache_read_input_tokens", "cache_creation_input_tokens"),
    "inputTokens": ("cacheReadInputTokens", "cacheWriteInputTokens"),
}
CACHE_COUNT = re.compile(r'("\w*(?:[cC]ache(?!_miss)|ephemeral)\w*": ?)\d+')


def ask(gateway, wire, row):
    names = {call["name"] for call in row["reading"].get("tool_calls", ())} or {"look"}
    about = {"description": "", "kind": "caller", "safety": "read", "approval": False}
    tools = [ToolInfo(name=name, parameters={"type": "object"}, **about) for name in names]
    route = row["route"].replace("*", ANY_MODEL.get(row["route"].partition("/")[0], "any"))
    attempt = attempt_for(
        wire.entry(route, native_tools=True),
        MoveReply,
        compose("react", Task(query="Why?"), tools=tools, done=()),
    )
    wire.answer = lambda _: Answer(row["response"], row["status"], row["headers"] or {})
    streams = not isinstance(row["response"], dict)
    return gateway.send(attempt, {}, (lambda _: None) if streams else None).result()


def as_read(gateway, wire, row):
    """In the form of the row's own reading."""
    try:
        completion = ask(gateway, wire, row)
    except CallFailed as error:
        return {"error": error.code, "retry_after_seconds": error.retry_after}
    said, usage = json.loads(completion.text or "{}"), completion.usage
    calls = [(c["name"], json.loads(c["arguments"] or "{}")) for c in said.get("tool_calls", ())]
    return {
        "text": said.get("content", "").strip(),
        "tool_calls": calls,
        "finish": ENDINGS.get(completion.finish_reason, completion.finish_reason),
        "input": usage and usage.input_tokens,
        "output": usage and usage.output_tokens,
        "cache_read": usage and usage.cached_tokens,
        "cache_write": usage and usage.cache_write_tokens,
        "bill": completion.cost_usd,
    }


def as_meant(reading):
    if error := reading.get("error"):
        delay = {"retry_after_seconds": reading["retry_after_seconds"]} if len(reading) > 1 else {}
        return {"error": ERRORS.get(error, error), **delay}
    tokens = reading["tokens"] or {}
    meant = {name: tokens.get(name) for name in ("input", "output", "cache_read", "cache_write")}
    meant["finish"] = ENDINGS.get(reading["finish"], reading["finish"])
    if reading["finish"] != "refused":
        meant["text"] = reading["text"].strip()
        meant["tool_calls"] = [(call["name"], call["arguments"]) for call in reading["tool_calls"]]
    if (bill := (reading | tokens).get("cost_usd")) is not None:
        bill += (reading | tokens).get("upstream_cost_usd") or 0
        meant["bill"] = pytest.approx(Decimal(str(bill)), abs=Decimal("1e-11"))
    return meant


@pytest.mark.parametrize("name", FILES)
def test_each_recorded_reply_is_read_right(data_folder, gateway, wire, name):
    lines = (data_folder / "providers" / f"{name}.jsonl").read_text("utf-8").strip().split("\n")
    wrong = {}
    for row in map(json.loads, lines):
        read, meant = (
            as_read(gateway, wire, row),
            as_meant(READ_OTHERWISE.get(row["id"], row["reading"])),
        )
        if faults := {
            key: (read.get(key, read), meant[key]) for key in meant if read.get(key) != meant[key]
        }:
            wrong[row["id"]] = faults
    assert len(wire.sent) == len(lines)
    assert wrong == {}


def without_cache(response):
    if isinstance(response, str):
        return CACHE_COUNT.sub(r"\g<1>0", response)
    usage = dict(response.get("usage") or {})
    for name in COUNTED_APART.keys() & usage.keys():
        usage[name] += sum(usage.get(other, 0) for other in COUNTED_APART[name])
    usage.pop("cacheDetails", None)
    plain = json.loads(without_cache(json.dumps(response | ({"usage": usage} if usage else {}))))
    plain.get("usageMetadata", {}).pop("cacheTokensDetails", None)
    return plain


def test_each_recorded_use_of_a_cache_has_its_saving(data_folder, gateway, wire):
    found, expected = {}, {}
    # A bill does not change with the counts, so it gives nothing to compare with.
    for name in set(FILES) - {"openrouter"}:
        text = (data_folder / "providers" / f"{name}.jsonl").read_text("utf-8")
        for row in map(json.loads, text.strip().split("\n")):
            tokens = row["reading"].get("tokens") or {}
            if tokens.get("cache_read") or tokens.get("cache_write"):
                cached = ask(gateway, wire, row)
                plain = ask(gateway, wire, row | {"response": without_cache(row["response"])})
                assert plain.usage == cached.usage.uncached, row["id"]
                found[row["id"]] = cached.cache_saving_usd
                expected[row["id"]] = plain.cost_usd - cached.cost_usd
    assert found == expected
    assert min(found.values()) < 0 < max(found.values())
