"""An agent's request and its reply in the form of Responses, as a Chat Completions turn."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from ponder.errors import PonderError
from ponder.runtime.agents import chat
from ponder.runtime.agents.chat import AgentReply, AgentTurn, Json, unsupported

_IGNORED = ("include", "truncation")
_READ = ("input", "instructions", "previous_response_id", "text", "reasoning", "max_output_tokens")
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


class ResponseStore:
    """What one run of a stage has been told. A rerun is told it all again, under the same IDs."""

    def __init__(self) -> None:
        self._conversations: dict[str, list[Json]] = {}
        self._items: dict[str, Json] = {}

    def read(self, body: Json) -> tuple[AgentTurn, Callable[[AgentReply], Json | list[Json]]]:
        items = self._items_of(body)
        turn = chat.read(_as_chat(body, items))

        def write(reply: AgentReply) -> Json | list[Json]:
            response = _response(turn, reply)
            self._conversations[response["id"]] = [*items, *response["output"]]
            self._items |= {item["id"]: item for item in response["output"]}
            if not turn.stream:
                return response
            return [
                {"type": f"response.{kind}", "sequence_number": number, **fields}
                for number, (kind, fields) in enumerate(_events(response))
            ]

        return turn, write

    def _items_of(self, body: Json) -> list[Json]:
        given, previous = body.get("input") or [], body.get("previous_response_id")
        own = [{"role": "user", "content": given}] if isinstance(given, str) else given
        try:
            earlier = self._conversations[previous] if previous else []
            return [*earlier, *(self._items[i["id"]] if _refers(i) else i for i in own)]
        except KeyError as error:
            message = f"{str(error)[:80]} is not from this stage. Send the items themselves."
            raise PonderError("invalid_request", message) from None


def _refers(item: Json) -> bool:
    return item.get("type") == "item_reference" or item.keys() == {"id"}


def _as_chat(body: Json, items: list[Json]) -> Json:
    fields = {name: value for name, value in body.items() if name not in (*_IGNORED, *_READ)}
    if fields.pop("background", None):
        raise unsupported("background")
    first = [{"role": "system", "content": said}] if (said := body.get("instructions")) else []
    text = body.get("text") or {}
    return fields | {
        "messages": [*first, *_messages(items)],
        "tools": [_nested(tool, "function") for tool in body.get("tools") or ()],
        "tool_choice": _nested(body.get("tool_choice"), "function"),
        "response_format": _nested(text.get("format"), "json_schema"),
        "verbosity": text.get("verbosity"),
        "reasoning_effort": (body.get("reasoning") or {}).get("effort"),
        "max_completion_tokens": body.get("max_output_tokens"),
    }


def _nested(flat: Any, kind: str) -> Any:
    """Chat Completions has an object's fields one level down, under the name of its type."""
    match flat:
        case {"type": found, **fields} if found == kind:
            return {"type": kind, kind: {k: v for k, v in fields.items() if v is not None}}
    return flat


def _messages(items: list[Json]) -> list[Json]:
    messages: list[Json] = []
    for item in items:
        match item:
            case {"type": "function_call", "call_id": id, "name": name}:
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant"})
                call = {"id": id, "function": {"name": name, "arguments": item.get("arguments")}}
                messages[-1].setdefault("tool_calls", []).append(call)
            case {"type": "function_call_output", "call_id": id, "output": output}:
                messages.append({"role": "tool", "tool_call_id": id, "content": _content(output)})
            case {"role": role, "content": content}:
                messages.append({"role": role, "content": _content(content)})
            case {"type": "reasoning"}:
                pass
            case _:
                raise unsupported(f"input of type {item.get('type')}")
    return messages


def _content(content: Any) -> Any:
    return list(map(chat_part, content)) if isinstance(content, list) else content


def chat_part(part: Any) -> Any:
    match part:
        case {"type": "input_image", "image_url": str(url)}:
            return {"type": "image_url", "image_url": {"url": url, "detail": part.get("detail")}}
        case {"type": "input_file", "file_data": str(data)}:
            return {"type": "file", "file": {"file_data": data, "filename": part.get("filename")}}
        case {"type": "refusal", "refusal": str(text)}:
            return {"type": "text", "text": text}
    return part


def _response(turn: AgentTurn, reply: AgentReply) -> Json:
    status, usage = "incomplete" if reply.is_cut else "completed", reply.usage
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    message = {"type": "message", "id": f"msg_{reply.id}", "role": "assistant", "content": [part]}
    calls: list[Json] = [
        {"type": "function_call", "id": f"fc_{reply.id}_{place}", "call_id": call.id}
        | {"name": call.name, "arguments": call.arguments}
        for place, call in enumerate(reply.calls)
    ]
    output: list[Json] = [message, *calls] if reply.text or not calls else calls
    return {
        "id": f"resp_{reply.id}",
        "object": "response",
        "created_at": int(time.time()),
        "model": turn.model,
        "status": status,
        "incomplete_details": {"reason": _INCOMPLETE[reply.finish_reason]}
        if reply.is_cut
        else None,
        "output": [item | {"status": status} for item in output],
        "parallel_tool_calls": turn.parallel_tool_calls is not False,
        "tool_choice": "auto",
        "tools": [],
        "usage": usage and usage.for_responses(),
    }


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    opening: Json = {"response": response | {"status": "in_progress", "output": [], "usage": None}}
    yield "created", opening
    yield "in_progress", opening
    for index, item in enumerate(response["output"]):
        place, begun = {"output_index": index, "item_id": item["id"]}, {"status": "in_progress"}
        if item["type"] == "message":
            [part], within = item["content"], place | {"content_index": 0}
            yield "output_item.added", place | {"item": item | begun | {"content": []}}
            yield "content_part.added", within | {"part": part | {"text": ""}}
            yield "output_text.delta", within | {"delta": part["text"], "logprobs": []}
            yield "output_text.done", within | {"text": part["text"], "logprobs": []}
            yield "content_part.done", within | {"part": part}
        else:
            whole = {"name": item["name"], "arguments": item["arguments"]}
            yield "output_item.added", place | {"item": item | begun | {"arguments": ""}}
            yield "function_call_arguments.delta", place | {"delta": item["arguments"]}
            yield "function_call_arguments.done", place | whole
        yield "output_item.done", place | {"item": item}
    yield response["status"], {"response": response}
