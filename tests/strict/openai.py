"""OpenAI's two protocols, and the providers that speak the older one with rules of their own."""

import re

from strict.provider import THINKING, Provider, objects_in, require, signature

USAGE = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}


def completion(message, finish_reason="stop", usage=USAGE):
    choice = {
        "index": 0,
        "message": {"role": "assistant", **message},
        "finish_reason": finish_reason,
    }
    head = {"id": "1", "object": "chat.completion", "created": 0, "model": "any"}
    return head | {"choices": [choice], "usage": usage}


def check_strict(form):
    for each in objects_in(form.get("schema")) if form.get("strict") else ():
        require(each.get("additionalProperties") is False, "Invalid schema for response_format.")
        require(each.get("required") == list(each["properties"]), "Invalid schema: required.")


class Chat(Provider):
    def reply(self, sent):
        body = sent.body
        self.check(body)
        check_strict(body.get("response_format", {}).get("json_schema", {}))
        turns = [message for message in body["messages"] if message.get("tool_calls")]
        for number, turn in enumerate(turns):
            require(
                self.state(number).items() <= turn.items(), "The reasoning must be passed back."
            )
        asked = [call["id"] for turn in turns for call in turn["tool_calls"]]
        results = [message for message in body["messages"] if message["role"] == "tool"]
        require(asked == [each["tool_call_id"] for each in results], "A call has no result.")
        require("image_url" not in str(results), "Only a user's message may have an image.")

        tools = [tool["function"]["name"] for tool in body.get("tools", ())]
        tool, text = self.move(sent, tools, len(turns))
        function = {"name": tool, "arguments": '{"order": "7"}'}
        calls = [{"id": f"call_{len(turns)}", "type": "function", "function": function}]
        message = {"content": text, "tool_calls": calls if tool else None, **self.state(len(turns))}
        return completion(message, "tool_calls" if tool else "stop")

    def check(self, body):
        pass

    def state(self, turn):
        return {}


class ReasoningChat(Chat):
    def check(self, body):
        require(
            "max_tokens" not in body,
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        )
        require(body.get("temperature", 1) == 1, "'temperature' does not support that value.")


class DeepSeek(Chat):
    def check(self, body):
        form = body.get("response_format", {}).get("type")
        require(form != "json_schema", "This response_format type is unavailable now")
        require(not form or "json" in str(body["messages"]).lower(), "The prompt must say JSON.")

    def state(self, turn):
        return {"reasoning_content": f"{THINKING} ({turn})"}


class OpenRouter(Chat):
    def state(self, turn):
        return {"reasoning_details": [{"type": "reasoning.encrypted", "data": signature(turn)}]}


class Mistral(Chat):
    def check(self, body):
        roles = " ".join(message["role"] for message in body["messages"])
        require("tool user" not in roles, "Unexpected role 'user' after role 'tool'")
        for each in filter(None, (message.get("tool_call_id") for message in body["messages"])):
            require(re.fullmatch("[a-zA-Z0-9]{9}", each), "An ID is nine letters and digits.")


class Responses(Provider):
    def reply(self, sent):
        body = sent.body
        require(body.get("temperature", 1) == 1, "'temperature' is not supported with this model.")
        check_strict(body.get("text", {}).get("format", {}))
        items = body["input"]
        places = [at for at, item in enumerate(items) if item.get("type") == "function_call"]
        for number, at in enumerate(places):
            thought = self._thought(number)
            require(items[at - 1].get("id") == thought["id"], "A call lacks its reasoning item.")
            require(items[at - 1].get("encrypted_content") == signature(number), "It was changed.")
        tool, text = self.move(sent, [tool["name"] for tool in body.get("tools", ())], len(places))
        if tool:
            said = {"type": "function_call", "name": tool, "arguments": '{"order": "7"}'}
            said |= {"id": f"fc_{len(places)}", "call_id": f"call_{len(places)}"}
        else:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            said = {"type": "message", "id": "msg_1", "role": "assistant", "content": content}
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 0,
            "status": "completed",
            "model": body["model"],
            "output": [self._thought(len(places)), said | {"status": "completed"}],
            "usage": {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120},
        }

    def _thought(self, turn):
        summary = [{"type": "summary_text", "text": THINKING}]
        item = {"type": "reasoning", "id": f"rs_{turn}", "summary": summary}
        return item | {"encrypted_content": signature(turn)}


class Ollama(Provider):
    def reply(self, sent):
        body = sent.body
        if sent.path == "/api/show":
            about = {"qwen3.context_length": 40_960}
            return {"model_info": about, "capabilities": ["completion", "tools"]}
        require(body["options"].get("num_ctx", 4096) > 4096, "The default window would cut this.")
        turn = sum(message["role"] == "assistant" for message in body["messages"])
        tool, text = self.move(
            sent, [each["function"]["name"] for each in body.get("tools", ())], turn
        )
        calls = [{"function": {"name": tool, "arguments": {"order": "7"}}}] if tool else []
        message = {"role": "assistant", "content": text or "", "tool_calls": calls}
        counts = {"prompt_eval_count": 100, "eval_count": 20}
        return {"model": body["model"], "message": message, "done_reason": "stop", **counts}
