"""What the mocks share: a model that uses a tool so many times, and then answers."""

import json

from ponder.testing.model import REPLIES
from wire import Answer

THINKING = "Let me weigh this."
SIGNATURE = "c2lnbmF0dXJlLW9mLXRoZS1wcm92aWRlcg"
"""Each signature starts with this."""
ANSWER = "A scripted answer."


class Refused(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refused(message)


def signature(turn):
    return f"{SIGNATURE}{turn:02}"


class Provider:
    """Give it to a `Wire` as its `answer`."""

    def __init__(self, tool_turns=1):
        self.tool_turns = tool_turns
        self.refusals = []

    def __call__(self, sent):
        try:
            return Answer(self.reply(sent))
        except Refused as refusal:
            self.refusals.append(str(refusal))
            error = {"type": "invalid_request_error", "message": str(refusal)}
            return Answer({"error": error, "message": str(refusal)}, 400)

    def text(self, sent):
        """Outside a job there is no stage, and the reply suits any of the doctor's questions."""
        if not sent.kind:
            return json.dumps({"city": "Paris", "colour": "red", "code": 4815})
        return json.dumps(REPLIES[sent.kind]) if sent.kind in REPLIES else "{}"

    def move(self, sent, tools, turn):
        """The name of the tool to call, or else the text to say."""
        if tools and turn < self.tool_turns:
            return tools[0], None
        return None, ANSWER if tools and sent.kind else self.text(sent)


def objects_in(schema):
    inner = (
        schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ()
    )
    own = [schema] if isinstance(schema, dict) and schema.get("type") == "object" else []
    return own + [found for each in inner for found in objects_in(each)]
