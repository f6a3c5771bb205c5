"""Reads answers that are code, in which brackets, case and spaces are part of the answer."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_UNREADABLE = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, OverflowError)

_LONGEST = 100_000
_WRAPPED = re.compile(r"```(?:\w*\n)?(.*)```|`([^`]*)`|\*\*([\[({'].*)\*\*", re.DOTALL)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""", re.DOTALL)
_PIECE = re.compile(
    r"""[\[\](){}]|(?<!\w)(?:'(?:[^'\\\n]|\\.){0,500}+'|"(?:[^"\\\n]|\\.){0,500}+")"""
)
_UNLIKE_WORDS = re.compile(
    r"\A\W*+\Z|\A\s|\s\Z|[a-z][A-Z]++[a-z]++[A-Z]|[a-z][A-Z]{2,}+[a-z]|[A-Za-z][!?#_][A-Za-z]"
)
_CODE_NAME = re.compile(r"[^\s*$\\]++")

# Python warns of an odd escape in the text that it parses. `catch_warnings` is not for threads.
warnings.filterwarnings("ignore", module="<unknown>")


def unwrapped(text: str) -> str:
    """Without the Markdown that sets code off."""
    found = _WRAPPED.fullmatch(text := text.strip())
    return found[found.lastindex or 0].strip() if found else text


def collection(text: str) -> Any:
    """The list, tuple, set or dict that `text` is, in JSON or Python, or else None."""
    if text[:1] in ("[", "(", "{") and len(text) <= _LONGEST:
        for read in (json.loads, ast.literal_eval):
            with suppress(*_UNREADABLE):
                if isinstance(value := read(text), list | tuple | set | dict):
                    return value
    return None


def answer_field(text: str) -> str | None:
    """Its `answer`, if `text` is a JSON object that has one, or ends with one in a fence."""
    text = "".join(text.rpartition("```json\n")[1:])
    with suppress(*_UNREADABLE, KeyError):
        if (text := unwrapped(text)).startswith("{"):
            value = json.loads(text, strict=False)["answer"]
            return value if isinstance(value, str) else json.dumps(value)
    return None


def string(text: str) -> str | None:
    """What `text` holds if it is a string as code writes one. Prose has double quotes too."""
    if len(text) > _LONGEST or not _QUOTED.fullmatch(text):
        return None
    held = unquoted(text)
    return held if text[0] == "'" or _UNLIKE_WORDS.search(held) else None


def unquoted(text: str) -> str:
    if len(text) > _LONGEST or not _QUOTED.fullmatch(text):
        return text
    with suppress(*_UNREADABLE):
        return str(ast.literal_eval(text))
    return text[1:-1]


def is_name(text: str) -> bool:
    """Whether it is one run of characters that no sentence would hold, such as `a_b` or `xYzW`."""
    return bool(_CODE_NAME.fullmatch(text) and _UNLIKE_WORDS.search(text))


def form(text: str) -> str | None:
    """One spelling for each collection, spaced as a formula's tokens are. None for other text."""
    with suppress(RecursionError, ValueError):
        return None if (value := collection(text)) is None else _spelled(value)
    return None


def last_in(text: str) -> tuple[str, str] | None:
    """The last collection or string in some prose, after the text that leads up to it."""
    text, found, previous = text[-_LONGEST:], None, 0
    for start, end in _spans(text):
        if text[start] in "'\"" or collection(text[start:end]) is not None:
            found, previous = (text[previous:start], text[start:end]), end
    return found


def _spans(text: str) -> Iterator[tuple[int, int]]:
    depth = start = 0
    for piece in _PIECE.finditer(text):
        start = start if depth else piece.start()
        closes = piece[0] in ")]}"
        if closes and not depth:
            continue
        depth += (piece[0] in "([{") - closes
        if not depth:
            yield start, piece.end()


def _spelled(value: Any) -> str:
    match value:
        case list():
            return " ".join(["[", *map(_spelled, value), "]"])
        case tuple():
            return " ".join(["(", *map(_spelled, value), ")"])
        case set():
            return " ".join(["{", *sorted(map(_spelled, value)), "}"])
        case dict():
            pairs = (f"{_spelled(key)} : {_spelled(item)}" for key, item in value.items())
            return " ".join(["{", *sorted(pairs), "}"])
        case int() | float() if value < 0:
            return f"- {_spelled(-value)}"
        case float() if value.is_integer():
            return str(int(value))
    return repr(value)
