"""Judges how hard a request is from its text alone, with no model call."""

import math
import re
from collections.abc import Mapping, Sequence

from pydantic import Field

from ponder.reasoning.grading import lexicon
from ponder.records.base import Record
from ponder.records.messages.message import Message
from ponder.records.text import in_plain_forms

_WEIGHTS = {
    "length": 0.24,
    "multiple_questions": 0.06,
    "multiple_steps": 0.19,
    "analysis": 0.36,
    "aggregation": 0.04,
    "relations": 0.07,
    "quantities": 0.04,
    "other_language": 0.22,
    "history": 0.06,
    "tools": 0.04,
}
_SHORT_REQUEST = 45
"""The unit of length, in Latin characters: about one plain sentence."""

# One Han character, kana or Hangul syllable says about as much as three Latin letters.
_DENSE = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
# Thai and Lao have no commas, and put a space between clauses.
_CLAUSE_BREAK = re.compile(
    r"[,;.!?،؛؟।።]\s+(?=\S)|[、。](?=.)|\n(?=[^\n])"
    rf"|(?<=[{lexicon.UNSPACED}])[,;!?](?=\S)|(?<=[\u0e00-\u0eff]) (?=[\u0e00-\u0eff])"
)
_QUESTION = re.compile(r"[?؟]+")
_QUANTITY = re.compile(r"\d[\d.,:/-]*")


class Complexity(Record):
    """How hard a request is, and why."""

    score: float = Field(ge=0, le=1)
    passes: int
    """The thought passes that the request deserves."""
    factors: dict[str, float]
    """Each factor that is present, with its share of the score. The shares sum to the score."""


def assess_complexity(
    query: str, *, history: Sequence[Message | Mapping[str, str]] = (), tools: int = 0
) -> Complexity:
    """Score a query from 0 to 1, given the messages before it and the number of tools at hand.

    Each factor is a count with diminishing returns, so that no single one can be piled up.
    """
    counts = _count(query) | {"history": len(history), "tools": tools}
    loads = {name: _WEIGHTS[name] * math.log1p(n) for name, n in counts.items() if n > 0}
    load = sum(loads.values())
    score = round(1 - math.exp(-load), 4)
    shares = {name: round(score * part / load, 4) for name, part in loads.items()}
    return Complexity(score=score, passes=passes_for(score), factors=shares)


def passes_for(score: float) -> int:
    return 3 if score > 0.7 else 2 if score > 0.4 else 1


def _count(query: str) -> dict[str, float]:
    text = in_plain_forms(query).casefold().strip()

    def found(pattern: re.Pattern[str]) -> int:
        return len(pattern.findall(text))

    length = (len(" ".join(text.split())) + 2 * found(_DENSE)) / _SHORT_REQUEST
    return {
        "length": length,
        "multiple_questions": found(_QUESTION) - 1,
        "multiple_steps": found(_CLAUSE_BREAK) + found(lexicon.JOINT),
        "analysis": len(set(lexicon.ANALYSIS.findall(text))),
        "aggregation": found(lexicon.AGGREGATION),
        "relations": found(lexicon.RELATION),
        "quantities": found(_QUANTITY),
        # The word lists see little outside English, so there the length counts for more.
        "other_language": 0 if 6 * found(lexicon.ENGLISH) >= length else length,
    }
