"""Reads the accepted answers in a cell."""

import ast
import json
import re
import unicodedata
import warnings
from contextlib import suppress
from typing import Any

from ponder.records.text import storable
from ponder_service.bulk.files.rows import trimmed
from ponder_service.bulk.files.source import quoted

_MOST_ANSWERS = 500
_LONGEST_LITERAL = 100_000
_ANSWER_KEYS = ("text", "value", "aliases")
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|CALC!|#+)")
_DECIMAL_COMMA = re.compile(
    r"[-−+$€£ ]{0,3}(?:\d+,(?:\d{1,2}|\d{4,})|0,\d+|\d{1,3}(?:[. ]\d{3})+,\d+)[ %€]{0,2}"
)
_LEDGER_NEGATIVE = re.compile(r"\([$€£]?\d+(?:,\d{3})*(?:\.\d+)?\)|\d[\d,.]*-")
_POINT_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?:\.\d{3})+")
_GROUPED = re.compile(r"[-−+$]{0,2}[1-9]\d{0,2}(?:[ '’]\d{3})+(?:\.\d+)?")
_ALTERNATIVES = re.compile(r"[^|()\[\]{}\n]++(?:\|[^|()\[\]{}\n]++)++")


def accepted_answers(cell: Any, *, semicolons: bool = False, numbers: bool = True) -> list[str]:
    """Raises `ValueError` with the rest of a sentence that begins with the column's name.

    A table with `semicolons` may come from a country where a point groups thousands. That is no
    matter to a grader that reads no `numbers`.
    """
    return _checked(
        _in_text(cell, semicolons, numbers) if isinstance(cell, str) else _in_value(cell)
    )


def as_written(cell: Any) -> list[str]:
    """Text is one answer, whatever it holds. Only a JSON file's own list is several."""
    if isinstance(cell, dict) and not any(key in cell for key in _ANSWER_KEYS):
        return [json.dumps(cell, ensure_ascii=False)]
    return _checked(_in_value(_sound(cell) if isinstance(cell, str) else cell))


def _checked(found: list[str]) -> list[str]:
    answers = list(dict.fromkeys(found))
    if not answers:
        raise ValueError("is empty. Fill it in, or delete the whole row.")
    if len(answers) > _MOST_ANSWERS:
        raise ValueError(f"has more than {_MOST_ANSWERS} accepted answers.")
    return answers


def _sound(cell: str) -> str:
    if _SPREADSHEET_ERROR.fullmatch(text := trimmed(cell)):
        raise ValueError(f"holds the spreadsheet error {quoted(text)}. Put the answer there.")
    return text


def _in_text(cell: str, semicolons: bool, numbers: bool) -> list[str]:
    if listed := _list_of_texts(text := _sound(cell)):
        return _in_value(listed)
    parts = text.split("|") if _ALTERNATIVES.fullmatch(text) else [text]
    if not numbers:
        return _in_value(parts)
    if text.lower() in ("nan", "n/a"):
        raise _unclear(text, "may stand for a missing value", "Put the answer there")
    if _LEDGER_NEGATIVE.fullmatch(text):
        raise _unclear(text, "may be negative", "Put a minus sign before it")
    if semicolons and _POINT_GROUPED.fullmatch(text):
        raise _unclear(text, "may be in thousands", "Write it without the points")
    return _in_value([] if text == "[]" else [_with_plain_digits(part.strip()) for part in parts])


def _with_plain_digits(text: str) -> str:
    number = unicodedata.normalize("NFKC", text[:100])
    if _DECIMAL_COMMA.fullmatch(number):
        raise _unclear(text, "may have a decimal comma", "Write it with a decimal point")
    return re.sub("[ '’]", "", number) if _GROUPED.fullmatch(number) else text


def _unclear(text: str, doubt: str, remedy: str) -> ValueError:
    return ValueError(
        f"holds {quoted(text)}, which {doubt}. {remedy}, or write {[text[:40]]} to keep it as is."
    )


def _list_of_texts(text: str) -> list[str]:
    """As JSON or Python writes it. `[1, 2]` is one answer, which is itself a list."""
    if text.startswith("[") and len(text) <= _LONGEST_LITERAL:
        for read in (json.loads, ast.literal_eval):
            unreadable = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
            with suppress(*unreadable), warnings.catch_warnings(action="ignore"):
                value = read(text)
                if isinstance(value, list) and all(isinstance(item, str) for item in value):
                    return [storable(item) for item in value]
    return []


def _in_value(value: Any) -> list[str]:
    match value:
        case None:
            return []
        case str():
            return [value.strip()] if value.strip() else []
        case list():
            return [
                answer
                for item in value
                for answer in ([json.dumps(item)] if isinstance(item, list) else _in_value(item))
            ]
        case dict() if any(key in value for key in _ANSWER_KEYS):
            return [answer for key in _ANSWER_KEYS for answer in _in_value(value.get(key))]
        case dict():
            raise ValueError(
                "is an object. Give text, a number or a list of answers, or use --grader json."
            )
    return [json.dumps(value)]
