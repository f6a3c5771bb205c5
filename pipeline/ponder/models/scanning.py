"""Finds the JSON values in a model's text, among prose, code fences and private thinking."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import json_repair

_MOST_VALUES = 100
_LONGEST_REPAIR = 100_000
"""Repair can take quadratic time, so only valid JSON may be longer than this."""

_TAG = r"think(?:ing)?|scratchpad|reflection"
_LANDMARK = re.compile(
    rf"<(?P<opens>{_TAG})>|</(?P<closes>{_TAG})>"
    r"""|\{(?=\s*(?:["'“]|\w+\s*:|/[/*]|\Z))""",
    re.IGNORECASE,
)
# In loose JSON, a quote ends its string only if punctuation follows, so apostrophes are text.
_TOKEN = re.compile(
    r"""(?P<open>[{\[])|(?P<close>[}\]])|(?<!:)//[^\n]*
    |(?<![\w])(?:"(?:\\.|[^\\])*?(?:"(?=\s*[,:}\]/]|\s*\n)|\Z)
               |'(?:\\.|[^\\])*?(?:'(?=\s*[,:}\]/]|\s*\n)|\Z)
               |“.*?(?:”|\Z))""",
    re.VERBOSE | re.DOTALL,
)
_DECODER = json.JSONDecoder(strict=False)


@dataclass
class Scan:
    text: str = ""
    """The reply without its thinking."""
    values: list[Any] = field(default_factory=list)
    unfinished: bool = False
    """Whether the reply ends inside an object or inside its thinking."""


def scan(reply: str) -> Scan:
    found = Scan()
    position = 0
    while len(found.values) < _MOST_VALUES and (landmark := _LANDMARK.search(reply, position)):
        start, end = landmark.span()
        before = reply[position:start]
        if not landmark.lastgroup:
            value, stop = _object_at(reply, start)
            if stop is None:
                found.unfinished = True
                break
            found.values.append(value)
            found.text += reply[position:stop]
            end = stop
        elif landmark["opens"] and not before.rpartition("\n")[2].strip():
            closing = re.compile(f"</{landmark['opens']}>", re.IGNORECASE).search(reply, end)
            found.text += before
            if closing is None:
                found.unfinished = True
                return found
            end = closing.end()
        elif landmark["closes"] and f"<{landmark['closes']}>" not in found.text + before:
            # Some chat templates open the thinking in the prompt, so only its end is seen.
            found = Scan()
        else:
            found.text += reply[position:end]
        position = end
    found.text += reply[position:]
    return found


def _object_at(text: str, start: int) -> tuple[Any, int | None]:
    """The object that opens at `start`, and where it ends. An unclosed one is never completed."""
    try:
        return _DECODER.raw_decode(text, start)
    except ValueError:
        depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += bool(token["open"]) - bool(token["close"])
        if depth == 0:
            loose = text[start : token.end()]
            value = json_repair.loads(loose) if len(loose) <= _LONGEST_REPAIR else None
            return value, token.end()
    return None, None
