"""Finds how an answer begins, in a reply that the model is still writing.

Sent text cannot be taken back, so whatever might yet turn out not to be the answer is held back.
"""

import json
import re

from ponder.records.text import storable

_THINKING = re.compile(r"\s*<(think(?:ing)?)>.*?</\1>", re.DOTALL)
_IN_JSON = re.compile(
    r"""\s*(?:```\w*\s*)?\{\s*(?:"(?:thought|reasoning)"\s*:\s*"(?:[^"\\]|\\.)*+"\s*,\s*)?
    "(?:final_)?answer"\s*:\s*"
    ((?:[^"\\]|\\[^u]|\\u(?![dD][89abAB])[0-9a-fA-F]{4}|(?:\\u[0-9a-fA-F]{4}){2})*+)""",
    re.VERBOSE,
)
_LABELLED = re.compile(r"(?:(?!Action\b)[^<{])*?^\**Final Answer\**:\**\s(.*)", re.M | re.DOTALL)
_PROSE = re.compile(r"(?![^\n]{0,30}(?:[Aa]nswer|Thought))[^\W_][^\n{`<:]{30}")
_MAY_END = re.compile(r"""\s*(?:\{\s*(?:["']|\Z)|\b(?:Confidence|Citations?|Sources?)\b)""", re.I)
_HELD_BACK = len("\n\n**Confidence")


def answer_so_far(reply: str, *, may_be_prose: bool) -> str:
    if thinking := _THINKING.match(reply):
        reply = reply[thinking.end() :]
    if string := _IN_JSON.match(reply):
        try:
            return str(storable(json.loads(f'"{string[1]}"', strict=False))).strip()
        except ValueError:
            return ""
    if labelled := _LABELLED.match(reply):
        text = labelled[1]
    elif may_be_prose and _PROSE.match(reply.lstrip()):
        text = reply
    else:
        return ""
    end = _MAY_END.search(text)
    return str(storable(text[: end.start() if end else -_HELD_BACK])).strip().rstrip("*_(` \n")
