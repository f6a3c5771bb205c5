"""Finds the JSON values in a model's text, among prose, code fences and private thinking."""

import ast
import json
import re
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import json_repair

FENCED = r"(?ms:```\w*\n(.*?)(?:\n```|```[ \t]*+$|\Z))"
"""A fence closes at the start or the end of a line, so one inside a JSON string is text."""

_MOST_OBJECTS = 100
_LONGEST_REPAIR = 100_000
"""Repair is slow, so only valid JSON may be longer than this."""
_REPAIR_LINES, _REPAIR_LINES_A_CHARACTER = 20_000, 250
"""Of json_repair's code, that one repair may run. Usual slips take under 100 a character."""

_TAG = r"think(?:ing)?|scratchpad|reflection"
_LANDMARK = re.compile(
    rf"^[ \t]*[<\[](?P<opens>{_TAG})[>\]]"
    # Some chat templates open the thinking in the prompt, so that only its end is seen.
    rf"|(?P<closes></(?:{_TAG})>)(?=[ \t]*\r?\n\s*\S|\s*[{{`])"
    r"""|\{(?=\s*(?:["'“#]|\w+\s*:|/[/*]|\Z))""",
    re.IGNORECASE | re.MULTILINE,
)
# Between two objects, any of these says that the first was a draft.
_AFTER_DRAFT = re.compile(r"</\w+>|\[/\w+\]|\b(?:final|corrected|revised)\b", re.IGNORECASE)
# In loose JSON, a quote ends its string only if punctuation follows, so apostrophes are text.
_TOKEN = re.compile(
    r"""(?P<open>[{\[])|(?P<close>[}\]])|(?P<comment>(?<!:)//[^\n]*|/\*(?:(?!/\*).)*?\*/|\#[^\n]*)
    |(?<![\w])(?:"(?:\\.|[^\\])*?(?:"(?=\s*[,:}\]/]|\s*\n)|\\?\Z)
               |'(?:\\.|[^\\])*?(?:'(?=\s*[,:}\]/]|\s*\n)|\\?\Z)
               |“.*?(?:”|\Z))""",
    re.VERBOSE | re.DOTALL,
)
_DECODER = json.JSONDecoder(strict=False)


@dataclass
class Scan:
    text: str = ""
    """The reply without its thinking."""
    values: list[Any] = field(default_factory=list)
    unclosed: list[int] = field(default_factory=list)
    """Where in `text` an object opens and never closes."""
    still_thinking: bool = False


def scan(reply: str) -> Scan:
    found = Scan()
    position = 0
    for _ in range(_MOST_OBJECTS):
        if (landmark := _LANDMARK.search(reply, position)) is None:
            break
        start, end = landmark.span()
        before = reply[position:start]
        found.text += before
        if landmark["opens"]:
            closing = re.compile(rf"[<\[]/{landmark['opens']}[>\]]", re.I).search(reply, end)
            if closing is None:
                found.still_thinking = True
                return found
            end = closing.end()
        elif landmark["closes"]:
            found = Scan()
        elif closed := _object_at(reply, start):
            value, end = closed
            found.values = [*([] if _AFTER_DRAFT.search(before) else found.values), value]
            found.text += reply[start:end]
        else:
            found.unclosed.append(len(found.text))
            if not found.text.strip():  # All the rest is inside it, whatever it looks like.
                position = start
                break
            found.text += reply[start:end]
        position = end
    found.text += reply[position:]
    return found


def _object_at(text: str, start: int) -> tuple[Any, int] | None:
    """The object that opens at `start`, and where it ends. An unclosed one is never completed."""
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        cut_in_escape = "escape" in error.msg and len(text) - error.pos <= len("u0000")
        if error.pos == len(text) or error.msg.startswith("Unterminated") or cut_in_escape:
            return None  # It is valid as far as it goes, so a brace in its last string is text.
    depth, comments = 0, []
    for token in _TOKEN.finditer(text, start, start + _LONGEST_REPAIR):
        depth += bool(token["open"]) - bool(token["close"])
        comments.append(token["comment"] or "")
        if depth == 0:
            return _repaired(text[start : token.end()], " ".join(comments)), token.end()
    return None


def _repaired(loose: str, comments: str) -> Any:
    """None if the repair lost words, as it does where it misjudges which quote ends a string."""

    def words(text: str) -> int:
        return len(re.findall(r"\w+", re.sub(r"\\u\w{4}|\\.", " ", text)))

    with suppress(ValueError, SyntaxError, TypeError):
        if "\\" not in loose.replace("\\'", "").replace("\\n", ""):  # Other escapes are JSON's.
            return json.loads(json.dumps(ast.literal_eval(loose)))
    value = _repaired_in_linear_time(loose)
    sentence_as_key = isinstance(value, dict) and any(words(key) > 4 for key in value)
    whole = words(json.dumps(value, ensure_ascii=False)) >= words(loose) - words(comments)
    return value if whole and not sentence_as_key else None


def _repaired_in_linear_time(loose: str) -> Any:
    """None for text on which json_repair would take quadratic time, such as a run of colons.

    It has no limit of its own. Lines are counted, and not seconds, so that a replay reads alike.
    """
    left = _REPAIR_LINES + _REPAIR_LINES_A_CHARACTER * len(loose)

    def count(*_: object) -> Any:
        nonlocal left
        if (left := left - 1) < 0:
            raise TimeoutError
        return count

    tracer = sys.gettrace()
    sys.settrace(count)
    try:
        return json_repair.loads(loose)
    except TimeoutError:
        return None
    finally:
        sys.settrace(tracer)
