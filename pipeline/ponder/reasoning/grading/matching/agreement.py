"""Decides whether two models gave the same answer. Users add their own way with `@comparison`.

A false disagreement costs one call to a better model, and a false agreement costs a wrong answer.
So whatever is in doubt differs.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from typing import Any, TypeVar

from ponder.errors import PonderError, suggestion
from ponder.reasoning.grading.matching.amounts import amount_of, same_amount
from ponder.reasoning.grading.matching.answers import final_part, matches, normalise
from ponder.reasoning.grading.matching.values import equal

F = TypeVar("F", bound=Callable[[Any, Any], bool])
Same = Callable[[str | None, str | None], bool]

BUILT_IN = ("auto", "number", "choice", "exact", "text", "fields")
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {}
"""Users' own, by name."""

_LONGEST_SHORT_ANSWER = 200
_LONGEST_READ = 20_000
"""Reading a longer answer for its kind would take seconds, and none is a mere number or letter."""
_MISSING = object()
_ASKS_FOR_EXACT_TEXT = re.compile(
    r"`|\b(?:def|function|fn|func) \w++\(|\bassert\b|\blambda \w++:|[\w)\]]\.\w++\(|\bprint\(|==|=>"
    r"|\b(?i:regex|verbatim|case.sensitive|password|(?:upper|lower) ?case|capitali[sz]\w++"
    r"|exact (?:text|string|output|words))\b"
)
_VERSION = re.compile(r"\d++\.\d++")
_LABEL = re.compile(r"\(([A-Z])\)|(?<![\w.])([A-Z])[.)](?!\w)")
_OPTION = re.compile(r"(?<!\S)\(?([A-Za-z])[.):] ++((?:(?! \(?[A-Z][.)] ).){0,500}+)")
_ANNOUNCED = re.compile(r"(?i:\banswer is):? \*{0,2}(?=(\([A-Z]\)[^\n.]{0,200}))")
_BARE_LETTER = re.compile(r"(?i:(?:option|choice) )?(?:\(([A-Za-z])\)|([A-Za-z])\)?)\.?")
_LETTER_FIRST = re.compile(
    r"(?i:(?:option|choice) )?\(?([A-Z])(?:[).:]| -)(?!,? ?(?:(?:or|and|&) )?\(?[A-Z](?:[).]|\Z))"
)
_WORD = re.compile(r"\b[^\W\d]{2,}")
_MORE_THAN_AN_AMOUNT = re.compile(r"[\[{]|\b(?:or|at least|at most|than|over|under|up to) ")
_PLAIN_WORDS = re.compile(r"(?:[^\W_]|[\s,.;:!?’。、]|(?<=\w)[-'](?=\w))++")
_FENCED = re.compile(r"\s*+```\w*+\n(.*)\n```\s*+", re.DOTALL)
_STATED = re.compile(
    r"""^[^\n'"(=]*?\b(?i:answer(?: is:?|:)) ++(.{1,500}?)\.?\s*+\Z""", re.MULTILINE
)


def comparison(name: str) -> Callable[[F], F]:
    """Register a function of two answers that says whether they agree, for the mode `cascade`.

    It gets two texts or, if the job has an `output_schema`, two values that fit it.
    """
    if is_comparison(name):
        raise ValueError(f"The comparison {name!r} is taken.")

    def declare(function: F) -> F:
        COMPARISONS[name] = function
        return function

    return declare


def unknown_comparison(name: str) -> PonderError:
    known = [*BUILT_IN, *COMPARISONS]
    return PonderError(
        "invalid_request",
        f"There is no comparison {name!r}, only {', '.join(known)}.{suggestion(name, known)}",
    )


def require_comparison(name: str) -> None:
    if not is_comparison(name):
        raise unknown_comparison(name)


def require_fields(paths: Sequence[str], schema: dict[str, Any] | None) -> None:
    """A misspelt field would have every job escalate."""
    known = (schema or {}).get("properties")
    for name in (path.partition(".")[0] for path in paths if isinstance(known, dict)):
        if known and name not in known:
            message = f"fields: the output schema has no {name!r}.{suggestion(name, known)}"
            raise PonderError("invalid_request", message)


def asks_for_exact_text(question: str) -> bool:
    """As a question about code does. Then case, spaces and punctuation are part of the answer."""
    return bool(_ASKS_FOR_EXACT_TEXT.search(question))


def is_comparison(name: str) -> bool:
    return name in BUILT_IN or name in COMPARISONS


@dataclass(frozen=True)
class Likeness:
    """What counts as the same answer to one question."""

    question: str
    compare: str = "auto"
    fields: Sequence[str] = ()
    """The only fields that are compared, as paths such as `total.amount`."""
    structured: bool = False
    """Whether the answers are JSON under a schema."""

    def __call__(self, first: str | None, second: str | None) -> bool:
        if first is None or second is None:
            return False
        if own := COMPARISONS.get(self.compare):
            read = json.loads if self.structured else str
            return bool(own(read(first), read(second)))
        match self._kind(first, second):
            case "fields":
                return self._same_fields(first, second)
            case "choice":
                return self._letter(first) == (self._letter(second) or _MISSING)
            case "number":
                return self._same_number(first, second)
            case "text":
                return _same_words(first, second)
            case "exact":
                return _as_written(first) == _as_written(second)
        raise unknown_comparison(self.compare)

    def _kind(self, first: str, second: str) -> str:
        if self.compare != "auto":
            return self.compare
        if self.structured or self.fields:
            return "fields"
        if max(len(first), len(second)) > _LONGEST_READ:
            return "exact"
        letters = self._letter(first) and self._letter(second)
        if letters and self._options:
            return "choice"
        if self._wants_exact_text:
            return "exact"
        finals = [final_part(each)[0] for each in (first, second)]
        if letters and any(map(_BARE_LETTER.fullmatch, finals)):
            return "choice"
        if all(isinstance(_parsed(each), dict) for each in (first, second)):
            return "fields"
        if all(map(_VERSION.fullmatch, finals)) and re.search(r"(?i)\bversion", self.question):
            return "exact"
        if amount_of(first) or amount_of(second):
            return "number"
        return "text" if all(map(_PLAIN_WORDS.fullmatch, finals)) else "exact"

    @cached_property
    def _wants_exact_text(self) -> bool:
        return asks_for_exact_text(self.question)

    @cached_property
    def _options(self) -> dict[str, str]:
        """The text of each that the question offers, by its letter."""
        found = {letter.upper(): text for letter, text in _OPTION.findall(self.question)}
        return found if {"A", "B"} <= found.keys() else {}

    def _letter(self, answer: str) -> str | None:
        text = final_part(answer)[0]
        if self._options and (announced := list(_ANNOUNCED.finditer(answer))):
            text = announced[-1][1]  # A note may follow it, with words that look like another.
        if bare := _BARE_LETTER.fullmatch(text):
            return (bare[1] or bare[2]).upper()
        quoted = [letter for letter, option in self._options.items() if option == text]
        if len(quoted) == 1:
            return quoted[0]
        labels = {"".join(label) for label in _LABEL.findall(text)} & self._options.keys()
        first = _LETTER_FIRST.match(text)
        own = first and self._options.get(first[1], "")
        others = labels - {"".join(label) for label in _LABEL.findall(own or "")}
        return first[1] if first and others <= {first[1]} else None

    def _same_number(self, first: str, second: str) -> bool:
        """One of them may be a sentence that commits to the other."""
        one, other = amount_of(first), amount_of(second)
        if one and other:
            return same_amount(one, other, self.question)
        bare, sentence = (first, second) if one else (second, first)
        ending = final_part(sentence)[0][-_LONGEST_SHORT_ANSWER:]
        is_prose = len(_WORD.findall(sentence)) > 1 and not _MORE_THAN_AN_AMOUNT.search(ending)
        return bool(one or other) and is_prose and matches(sentence, bare)

    def _same_fields(self, first: str, second: str) -> bool:
        one, other = _parsed(first), _parsed(second)
        if _MISSING in (one, other):
            return False
        pairs = [(_at(one, path), _at(other, path)) for path in self.fields] or [(one, other)]
        # A path that neither has may be misspelt, and would let any two answers agree.
        return any(each is not _MISSING for each, _ in pairs) and all(starmap(equal, pairs))


def _as_written(answer: str) -> str:
    """Models differ on whether to fence, quote or announce a text, and nothing else is let pass."""
    if wrapped := _FENCED.fullmatch(answer) or _STATED.search(answer[-600:]):
        answer = wrapped[1]
    for marks in ("`", "'\""):
        if len(answer) > 1 and answer[0] == answer[-1] in marks:
            answer = answer[1:-1]
    return answer


def _same_words(first: str, second: str) -> bool:
    """Two replies that go on after the same yes or no may go on to say opposite things."""
    words = [re.findall(r"\w+", final_part(each)[0].casefold()) for each in (first, second)]
    if (form := normalise(first)) in ("yes", "no") and min(map(len, words)) > 1:
        return words[0] == words[1]
    return form == normalise(second)


def _parsed(answer: str) -> Any:
    try:
        return json.loads(fenced[1] if (fenced := _FENCED.fullmatch(answer)) else answer)
    except (ValueError, RecursionError):
        return _MISSING


def _at(whole: Any, path: str) -> Any:
    name, _, rest = path.partition(".")
    if isinstance(whole, list):
        found = [_at(item, path) for item in whole]
        return _MISSING if found and all(each is _MISSING for each in found) else found
    part = whole.get(name, _MISSING) if isinstance(whole, dict) else _MISSING
    return _at(part, rest) if rest else part
