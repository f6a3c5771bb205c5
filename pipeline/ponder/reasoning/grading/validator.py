"""Rules that a finished piece of reasoning is held to. Users add their own with `@rule`."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from math import prod
from typing import TypeVar

from ponder.records.base import Record
from ponder.records.request import Task
from ponder.records.result import PathEntry, Violation
from ponder.records.text import counted

logger = logging.getLogger(__name__)

_MOST_MESSAGES = 5
_FIGURE = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?")
_LIST_MARKER = re.compile(r"^\W*(?:step )?\d+[.):]", re.IGNORECASE)
_ADDRESS = re.compile(r"\bhttps?://[^\s)>]*[^\s)>.,;:!?]")
_STEP = r"(?:(?:step|note)s? )?\d{1,5}"
_CITATION = re.compile(rf" ?\[\^?{_STEP}(?: ?[,;\u2013-] ?{_STEP})*\]", re.IGNORECASE)


class Trace(Record):
    """What a rule is given."""

    task: Task
    path: Sequence[PathEntry]
    answer: str
    max_unsupported_claims: int


Check = Callable[[Trace], Iterable[str] | str | None]
F = TypeVar("F", bound=Check)


@dataclass(frozen=True)
class Rule:
    id: str
    remedy: str
    penalty: float
    check: Check

    def broken_by(self, trace: Trace) -> Violation | None:
        try:
            found = self.check(trace) or ()
            messages = [found] if isinstance(found, str) else islice(found, _MOST_MESSAGES)
            message, penalty = " ".join(messages)[:2000], self.penalty
        except Exception as error:  # A fault in a rule must not cost a job its answer.
            logger.exception("Rule %s raised.", self.id)
            message, penalty = f"The rule could not be checked: {type(error).__name__}.", 0
        violation = Violation(rule=self.id, message=message, remedy=self.remedy, penalty=penalty)
        return violation if message else None


RULES: dict[str, Rule] = {}


def rule(id: str, *, remedy: str, penalty: float = 0.2) -> Callable[[F], F]:
    """Hold every job to a function that yields a sentence for each fault that it finds.

    A job that breaks the rule loses `penalty`, as a share, of its confidence.
    """
    if id in RULES or not 0 <= penalty <= 1:
        raise ValueError(f"The rule {id!r} needs an ID of its own, and a penalty from 0 to 1.")

    def declare(check: F) -> F:
        RULES[id] = Rule(id, remedy, penalty, check)
        return check

    return declare


def validate(trace: Trace) -> list[Violation]:
    return [violation for each in RULES.values() if (violation := each.broken_by(trace))]


def discounted(confidence: float, violations: Iterable[Violation]) -> float:
    return round(confidence * prod(1 - violation.penalty for violation in violations), 4)


@rule("require-observation", remedy="Use a tool, and read its result before answering.")
def _observes(trace: Trace) -> Iterator[str]:
    for entry, following in pairwise([*trace.path, None]):
        if entry and entry.type == "action" and not (following and following.type == "observation"):
            yield f"The action in step {entry.step_number} has no observation."
    if trace.task.tools and not any(entry.type == "observation" for entry in trace.path):
        yield "The job has tools, and the answer rests on no observation."


@rule("non-empty-thoughts", remedy="Say why each step is taken.", penalty=0.1)
def _thinks(trace: Trace) -> Iterator[str]:
    for entry in trace.path:
        if entry.type == "thought" and not re.search(r"\w", entry.content):
            yield f"The thought in step {entry.step_number} is empty."


@rule("unsupported-claims", remedy="Look each figure up or work it out, or else leave it out.")
def _supports(trace: Trace) -> Iterator[str]:
    """A claim is a sentence with a figure. Where there are observations, thoughts support none."""
    observed = [entry for entry in trace.path if entry.type == "observation"]
    said = [trace.task.query, *(message.text for message in trace.task.history)]
    known = _figures("\n".join([*said, *(entry.content for entry in observed or trace.path)]))
    sentences = re.split(r"(?<=[^\d\s][.!?])\s+|(?<=\d[.!?])\s+(?=[A-Z])|\n", _uncited(trace))
    claims = [new for s in sentences if (new := _figures(_LIST_MARKER.sub("", s)) - known)]
    if trace.path and len(claims) > trace.max_unsupported_claims:
        figures = ", ".join(sorted(set().union(*claims))[:10])
        yield (
            f"The answer has {counted(len(claims), 'sentence')} with figures that nothing before "
            f"it supports ({figures}), and the limit is {trace.max_unsupported_claims}."
        )


def _uncited(trace: Trace) -> str:
    """The answer without its citations and links.

    A list that names no step, as [20, 35] may, is figures.
    """
    steps = {str(entry.step_number) for entry in trace.path}

    def kept(found: re.Match[str]) -> str:
        numbers = re.findall(r"\d+", found[0])
        return found[0] if len(numbers) > 1 and steps.isdisjoint(numbers) else ""

    return _CITATION.sub(kept, _ADDRESS.sub("", trace.answer))


def _figures(text: str) -> set[str]:
    plain = (figure.replace(",", "") for figure in _FIGURE.findall(text))
    return {figure.rstrip("0").rstrip(".") if "." in figure else figure for figure in plain}
