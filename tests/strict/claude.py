"""Claude, on Anthropic's API with its cache and prices, and on Bedrock."""

import json
import threading
import time
from decimal import Decimal

from strict.provider import THINKING, Provider, objects_in, require, signature

USD_PER_MTOK = {
    "input_tokens": 3,
    "cache_creation_input_tokens": Decimal("3.75"),
    "cache_read_input_tokens": Decimal("0.3"),
    "output_tokens": 15,
}
LEAST_CACHED = 1024
LOOK_BACK = 20


def check_thinking(thinking, limit, temperature, forces_a_tool):
    """Gives whether the model thinks."""
    require(temperature is None or temperature <= 1, "temperature: range: 0..1")
    if not thinking or thinking["type"] == "disabled":
        return False
    require(temperature in (None, 1), "`temperature` may only be set to 1 when thinking is on")
    require(not forces_a_tool, "Thinking may not be enabled when tool_choice forces tool use.")
    if thinking["type"] == "enabled":
        require(thinking["budget_tokens"] >= 1024, "budget_tokens must be at least 1024")
        require(thinking["budget_tokens"] < limit, "max_tokens must be over budget_tokens")
    return True


class Anthropic(Provider):
    """A token is four characters of a block's JSON. Each reply is 300 tokens long."""

    def __init__(self, tool_turns=1, seconds=0):
        super().__init__(tool_turns)
        self.usages = []
        self._seconds, self._cache, self._lock = seconds, set(), threading.Lock()

    @property
    def bill(self):
        rates = USD_PER_MTOK.items()
        return sum(usage[name] * rate for usage in self.usages for name, rate in rates) / 10**6

    def reply(self, sent):
        body = sent.body
        forced = body.get("tool_choice", {}).get("type") in ("tool", "any")
        thinks = check_thinking(
            body.get("thinking"), body["max_tokens"], body.get("temperature"), forced
        )
        form = body.get("output_format") or body.get("output_config", {}).get("format")
        for each in objects_in(form):
            require(each.get("additionalProperties") is False, "additionalProperties must be false")
        turns = [
            message["content"] for message in body["messages"] if message["role"] == "assistant"
        ]
        turns = [turn for turn in turns if turn[-1]["type"] == "tool_use"]
        for number, turn in enumerate(turns if thinks else ()):
            require(
                turn[:2] == self._thought(number), "A turn must start with its thinking blocks."
            )

        tools = [tool["name"] for tool in body.get("tools", ())]
        if "json_tool_call" in tools:
            tool, text, arguments = "json_tool_call", None, json.loads(self.text(sent))
        else:
            (tool, text), arguments = self.move(sent, tools, len(turns)), {"order": str(len(turns))}
        use = {"type": "tool_use", "id": f"toolu_{len(turns)}", "name": tool, "input": arguments}
        content = self._thought(len(turns)) if thinks else []
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [*content, use if tool else {"type": "text", "text": text}],
            "stop_reason": "tool_use" if tool else "end_turn",
            "usage": self._usage(body, form),
        }

    def _thought(self, turn):
        return [
            {"type": "thinking", "thinking": THINKING, "signature": signature(turn)},
            {"type": "redacted_thinking", "data": signature(turn)},
        ]

    def _usage(self, body, form):
        blocks = [*body.get("tools", ()), *body.get("system", ())]
        blocks += [block for message in body["messages"] for block in message["content"]]
        require(all(block.get("text", "x").strip() for block in blocks), "A text block is empty.")
        prefix, prefixes, marks = json.dumps([body["model"], form, body.get("thinking")]), [], []
        for place, block in enumerate(blocks):
            if "cache_control" in (text := json.dumps(block, sort_keys=True)):
                marks.append(place)
            prefix += text.replace('"cache_control": {"type": "ephemeral"}, ', "")
            prefixes.append(prefix)
        require(len(marks) <= 4, "A maximum of 4 blocks with cache_control may be provided.")

        reachable = {p for at in marks for p in prefixes[max(at - LOOK_BACK, 0) : at + 1]}
        wanted = {prefixes[at] for at in marks if len(prefixes[at]) // 4 >= LEAST_CACHED}
        with self._lock:
            read = max(map(len, reachable & self._cache), default=0) // 4
        time.sleep(self._seconds)  # An entry can be read only once its first reply has begun.
        written = max(max(map(len, wanted), default=0) // 4 - read, 0)
        usage = {
            "input_tokens": len(prefix) // 4 - read - written,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": read,
            "output_tokens": 300,
        }
        with self._lock:
            self._cache |= wanted
            self.usages.append(usage)
        return usage


class Bedrock(Provider):
    def reply(self, sent):
        body = sent.body
        settings, offered = body["inferenceConfig"], body.get("toolConfig", {})
        thinks = check_thinking(
            body.get("additionalModelRequestFields", {}).get("thinking"),
            settings["maxTokens"],
            settings.get("temperature"),
            offered.get("toolChoice", {}).keys() & {"tool", "any"},
        )
        turns = [
            message["content"] for message in body["messages"] if message["role"] == "assistant"
        ]
        for number, turn in enumerate(turns if thinks else ()):
            require(turn[0] == self._thought(number), "A turn must start with its reasoning.")
        tools = [
            tool["toolSpec"]["name"] for tool in offered.get("tools", ()) if "toolSpec" in tool
        ]
        if "json_tool_call" in tools:
            tool, text, arguments = "json_tool_call", None, json.loads(self.text(sent))
        else:
            (tool, text), arguments = self.move(sent, tools, len(turns)), {"order": "7"}
        use = {"toolUse": {"toolUseId": f"tooluse_{len(turns)}", "name": tool, "input": arguments}}
        content = [self._thought(len(turns))] * thinks + [use if tool else {"text": text}]
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": "tool_use" if tool else "end_turn",
            "usage": {"inputTokens": 100, "outputTokens": 20, "totalTokens": 120},
        }

    def _thought(self, turn):
        text = {"text": THINKING, "signature": signature(turn)}
        return {"reasoningContent": {"reasoningText": text}}
