"""Gemini 3, on Google's own API and on Vertex."""

from strict.provider import THINKING, Provider, require, signature


class Gemini(Provider):
    def reply(self, sent):
        body = sent.body
        settings = body["generationConfig"]
        require(settings.get("temperature", 1) == 1, "Below its default temperature, it may loop.")
        turns = [each["parts"] for each in body["contents"] if each["role"] == "model"]
        for number, parts in enumerate(turns):
            first = next(part for part in parts if {"function_call", "functionCall"} & part.keys())
            require(first.get("thoughtSignature") == signature(number), "A signature is missing.")
        declared = [
            f for tool in body.get("tools", ()) for functions in tool.values() for f in functions
        ]
        tool, text = self.move(sent, [function["name"] for function in declared], len(turns))
        call = {"functionCall": {"name": tool, "args": {"order": "7"}}}
        said = call | {"thoughtSignature": signature(len(turns))} if tool else {"text": text}
        parts = [{"text": THINKING, "thought": True}, said]
        counts = {"promptTokenCount": 100, "candidatesTokenCount": 20, "thoughtsTokenCount": 5000}
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        if settings["max_output_tokens"] < 5020:  # Its thinking counts against the limit.
            candidate = {"content": {"role": "model"}, "finishReason": "MAX_TOKENS"}
        return {"candidates": [candidate], "usageMetadata": counts | {"totalTokenCount": 5120}}
