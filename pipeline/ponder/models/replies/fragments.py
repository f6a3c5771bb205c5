"""Finds how an answer begins, in a reply that the model is still writing.

Sent text cannot be taken back, so whatever might yet turn out not to be the answer is held back.
"""

import json
import re
from dataclasses import dataclass, field

from ponder.records.text import storable

_THINKING = re.compile(r"\s*+<(think(?:ing)?)>.*?</\1>", re.DOTALL)
_IN_JSON = re.compile(
    r"""\s*+(?:```\w*\s*)?\{\s*(?:"(?:thought|reasoning)"\s*:\s*"(?:[^"\\]++|\\.)*+"\s*,\s*)?
    "(?:final_)?answer"\s*:\s*"
    ((?:[^"\\]++|\\[^u]|\\u(?![dD][89abAB])[0-9a-fA-F]{4}|(?:\\u[0-9a-fA-F]{4}){2})*+)""",
    re.VERBOSE,
)
_LABEL_OR_DOUBT = re.compile(r"^(?P<label>\**+Final Answer\**:\**\s)|Action\b|[<{]", re.MULTILINE)
_PROSE = re.compile(r"(?![^\n]{0,30}(?:[Aa]nswer|Thought))[^\W_][^\n{`<:]{30}")
_MAY_END = re.compile(r"""\{\s*+(?:["']|\Z)|\b(?:Confidence|Citations?|Sources?)\b""", re.I)
_HELD_BACK = len("\n\n**Confidence")
_GROWTH = 1 + 1 / 128
"""By which a reply must grow to be read again. All readings then cost a multiple of its length."""


@dataclass
class Fragments:
    """One thread may `append` while another reads."""

    may_be_prose: bool
    _pieces: list[str] = field(default_factory=list)
    _length: int = 0
    _length_read: int = 0
    _answer: str = ""

    def append(self, piece: str) -> None:
        self._pieces.append(piece)
        self._length += len(piece)

    def answer(self) -> str:
        """Each answer begins with the one before it."""
        if self._length > self._length_read * _GROWTH:
            reply = "".join(self._pieces)
            self._length_read = len(reply)
            found = answer_so_far(reply, may_be_prose=self.may_be_prose)
            self._answer = found if found.startswith(self._answer) else self._answer
        return self._answer


def answer_so_far(reply: str, *, may_be_prose: bool) -> str:
    if thinking := _THINKING.match(reply):
        reply = reply[thinking.end() :]
    if string := _IN_JSON.match(reply):
        try:
            return str(storable(json.loads(f'"{string[1]}"', strict=False))).strip()
        except ValueError:
            return ""
    if (first := _LABEL_OR_DOUBT.search(reply)) and first["label"]:
        text = reply[first.end() :]
    elif may_be_prose and _PROSE.match(reply.lstrip()):
        text = reply
    else:
        return ""
    end = _MAY_END.search(text)
    return str(storable(text[: end.start() if end else -_HELD_BACK])).strip().rstrip("*_(` \n")
