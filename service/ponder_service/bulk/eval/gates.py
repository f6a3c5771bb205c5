"""Decides whether a finished eval passes: by its accuracy, and against an earlier eval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from fractions import Fraction

from ponder.errors import PonderError
from ponder.reasoning.grading.statistics import estimates
from ponder.records.base import Record
from ponder.records.text import counted
from ponder_service.bulk.eval.marks.grades import Grade
from ponder_service.bulk.eval.precedent import PastVariant
from ponder_service.bulk.eval.report import Report, Score
from ponder_service.bulk.eval.variants import BASELINE, Variant
from ponder_service.bulk.files.source import quoted

BELOW_THE_BAR = 3
"""The exit code. An unfinished eval has 1, and a mistyped flag 2."""


class Ruling(Record):
    passed: bool
    reason: str


@dataclass(frozen=True)
class Gate:
    held: Sequence[int]
    """The places of the variants that must pass."""
    fail_under: Decimal | None
    max_drop: Decimal
    against: str
    counterparts: dict[int, PastVariant]

    @property
    def is_set(self) -> bool:
        return self.fail_under is not None or bool(self.counterparts)

    def rulings(self, report: Report, keys: Sequence[str], grades: Sequence[Grade]) -> list[Ruling]:
        """`keys` are the questions', and `grades` are in the order of the entries."""
        if not self.is_set:
            return []
        if report.compared < report.questions or not all(each.is_final for each in grades):
            counts = f"{report.compared:,} of {counted(report.questions, 'question')}"
            return [Ruling(passed=False, reason=f"the eval is unfinished, with {counts} graded")]
        width = len(report.variants)
        return [
            ruling
            for place in self.held
            for ruling in self._rule(place, report.variants[place], keys, grades[place::width])
        ]

    def _rule(
        self, place: int, score: Score, keys: Sequence[str], grades: Sequence[Grade]
    ) -> Iterator[Ruling]:
        who = f"{score.label} on {score.model}"
        if self.fail_under is not None:
            passed = Fraction(100 * score.correct, len(keys)) >= self.fail_under
            yield Ruling(
                passed=passed,
                reason=f"{who} got {score.correct:,} of {len(keys):,} right "
                f"({score.correct / len(keys):.1%}), which "
                f"{'meets' if passed else 'is below'} --fail-under {self.fail_under:f}",
            )
        if past := self.counterparts.get(place):
            pairs = [
                (bool(grade.correct), past.correct[key])
                for key, grade in zip(keys, grades, strict=True)
                if key in past.correct
            ]
            lost, gained = pairs.count((False, True)), pairs.count((True, False))
            change = estimates.paired_difference(*zip(*pairs, strict=True))
            passed = Fraction(100 * (lost - gained), len(pairs)) <= self.max_drop
            yield Ruling(
                passed=passed,
                reason=f"{who} lost {lost:,} and gained {gained:,} of the "
                f"{counted(len(pairs), 'question')} shared with {past.mode} on {past.model} in "
                f"{self.against}: {100 * change.value:+.1f} points (95%: {100 * change.low:+.1f} "
                f"to {100 * change.high:+.1f}), {'within' if passed else 'beyond'} "
                f"--max-drop {self.max_drop:f}",
            )


def percentage(text: str | None, flag: str) -> Decimal | None:
    if text is None:
        return None
    try:
        amount = Decimal(text.strip().removesuffix("%"))
        is_sound = 0 <= amount <= 100 and amount == round(amount, 6)
    except InvalidOperation:
        is_sound = False
    if not is_sound:
        raise PonderError("invalid_request", f"{flag} is from 0 to 100, unlike {quoted(text)}.")
    if flag == "--fail-under" and 0 < amount < 1 and "%" not in text:
        cause = f"{flag} is a percentage. Write {100 * amount:.4g}, or {amount}% if you mean that."
        raise PonderError("invalid_request", cause)
    return amount


def held_to_it(variants: Sequence[Variant], *, baseline_named: bool) -> list[int]:
    """The baseline that every eval adds is there to be beaten, so it need not pass."""
    held = [place for place, v in enumerate(variants) if baseline_named or v.mode != BASELINE]
    return held or list(range(len(variants)))


def counterparts(
    variants: Sequence[Variant], held: Sequence[int], past: Sequence[PastVariant]
) -> dict[int, PastVariant]:
    """The same mode on the same model, or else the one that has been replaced."""
    found = {}
    for place in held:
        mode, model = variants[place].mode, variants[place].model
        kin = [each for each in past if _unversioned(each.mode) == _unversioned(mode)]
        kin = kin or [each for each in past if each.mode != BASELINE] or list(past)
        kin = [each for each in kin if each.model == model] or kin
        kin = [each for each in kin if each.mode == mode] or kin
        if len(names := {f"{each.mode} on {each.model}" for each in kin}) > 1:
            raise PonderError(
                "invalid_request",
                f"--against: {mode} on {model} could be compared with any of "
                f"{', '.join(sorted(names))}. Give an eval that has it, or only one of those.",
            )
        found[place] = kin[0]
    return found


def _unversioned(mode: str) -> str:
    return mode.partition("@")[0]
