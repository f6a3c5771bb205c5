"""The graders that need no model. Each says whether an answer meets one expectation."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import Any

import regex  # type: ignore[import-untyped]

from ponder.errors import PonderError
from ponder.reasoning.grading.matching.answers import final_number, normalise
from ponder.reasoning.grading.matching.numerals import NUMBER, agree, value
from ponder.reasoning.grading.matching.values import equal, holds
from ponder.records.schemas.json_schema import violation

MAX_PATTERN_CHARACTERS = 5_000
MAX_PATTERN_REPEATS = 50_000
"""The library writes out each counted repeat as it compiles, which its time limit leaves out."""
PATTERN_SECONDS = 2
_MOST_JSON_STARTS = 1_000

_PATTERN_PIECE = re.compile(r"\\.|\[\^?\]?(?:[^\]\\]|\\.)*+\]|\{(\d+)(?:,\d*)?\}|.", re.DOTALL)
_VERBOSE = re.compile(r"\(\?[a-zA-Z\d]*x|\(\?#")
_JSON_START = re.compile(r'\{\s*+["}]|\[\s*+[-\d"\[\]{tfn]')


class NoVerdict(PonderError):
    """The grader could not decide, so the answer is neither right nor wrong."""

    def __init__(self, message: str) -> None:
        super().__init__("no_verdict", message)


def exact(answer: str, expected: str) -> bool:
    return answer.strip() == expected.strip()


def contains(answer: str, expected: str) -> bool:
    return expected in answer


def icontains(answer: str, expected: str) -> bool:
    return expected.casefold() in answer.casefold()


def starts_with(answer: str, expected: str) -> bool:
    return answer.lstrip().startswith(expected)


def numeric(
    answer: str, expected: str, tolerance: Fraction = Fraction(0), *, relative: bool = False
) -> bool:
    """Whether the number that it commits to is the expected one. Units and `%` are ignored."""
    wanted = number_of(expected)
    if (stated := final_number(answer)) is None:
        return False
    allowed = tolerance * abs(wanted) if relative else tolerance
    return agree(stated[0], wanted) or abs(stated[0] - wanted) <= allowed


def number_of(expected: str) -> Fraction:
    """Raises `ValueError` unless `expected` is one number."""
    if number := NUMBER.fullmatch(normalise(expected).removesuffix(" %")):
        return value(number)
    raise ValueError("is not one number")


def searches(answer: str, pattern: str) -> bool:
    try:
        return bool(compiled(pattern).search(answer, timeout=PATTERN_SECONDS, concurrent=True))
    except (TimeoutError, MemoryError):
        raise NoVerdict(
            f"The regular expression did not finish in {PATTERN_SECONDS} s. Simplify it."
        ) from None


@lru_cache(maxsize=64)
def compiled(pattern: str) -> Any:
    """Raises `ValueError` with the rest of a sentence about the pattern."""
    if len(pattern) > MAX_PATTERN_CHARACTERS:
        raise ValueError(f"is over the limit of {MAX_PATTERN_CHARACTERS:,} characters")
    if _written_out(pattern) > MAX_PATTERN_REPEATS:
        raise ValueError(f"has counts that multiply to over {MAX_PATTERN_REPEATS:,} repeats")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, KeyError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None


def _written_out(pattern: str) -> int:
    """About how long it is once each `{n}` is replaced by that many copies."""
    if _VERBOSE.search(pattern) or "[:" in pattern or "(?V" in pattern:
        # Comments and nested sets hide its structure, so every count is taken to multiply.
        size = 1
        for count in re.findall(r"\{(\d+)", re.sub(r"\s", "", pattern)):
            size *= max(int(count[:20]), 1)
        return size
    sizes, last = [0], 0
    for piece in _PATTERN_PIECE.finditer(pattern):
        if piece[0] == "(":
            sizes.append(0)
        elif piece[1]:
            copies = max(int(piece[1][:20]), 1)
            sizes[-1] += last * (copies - 1)
            last *= copies
        else:
            last = sizes.pop() if piece[0] == ")" and len(sizes) > 1 else 1
            sizes[-1] += last
    return sum(sizes)


def has_fields(answer: str, expected: Any) -> bool:
    """Whether the answer's JSON, or the last in its prose, has every field of `expected`."""
    return any(holds(given, expected) for given in (_whole(answer) or [*_within(answer)][-1:]))


def equals_json(answer: str, expected: Any) -> bool:
    return any(equal(given, expected) for given in _whole(answer))


def is_json(answer: str, schema: dict[str, Any] | None) -> bool:
    return any(not (schema and violation(schema, given)) for given in _whole(answer))


def contains_json(answer: str, schema: dict[str, Any] | None) -> bool:
    return any(not (schema and violation(schema, given)) for given in _within(answer))


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_refuse)


def _whole(answer: str) -> list[Any]:
    """The value that it is, if any, in a list because null is one."""
    with suppress(ValueError, RecursionError):
        return [_DECODER.decode(answer)]
    return []


def _within(answer: str) -> Iterator[Any]:
    """Its outermost objects and lists."""
    position = 0
    for _ in range(_MOST_JSON_STARTS):
        if (start := _JSON_START.search(answer, position)) is None:
            return
        try:
            found, position = _DECODER.raw_decode(answer, start.start())
        except (ValueError, RecursionError):
            position = start.start() + 1
        else:
            yield found
