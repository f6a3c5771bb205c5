"""Sums up the grades, comparing the variants on the questions that all of them finished."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from ponder.reasoning.grading.statistics import estimates
from ponder.reasoning.grading.statistics.estimates import Calibration, Estimate, Latency
from ponder.records.base import Record, Usd
from ponder.records.job import total_usd
from ponder_service.bulk.eval.marks.grades import MODEL_LABELLED, Grade
from ponder_service.bulk.eval.marks.judges import JudgeSummary
from ponder_service.bulk.eval.variants import BASELINE, LETTERS, PinnedVariant


class Score(Record):
    """How one variant did. All but `not_run` and `ungraded` is about the compared questions."""

    letter: str
    mode: str
    model: str | None
    options: dict[str, Any]
    not_run: int
    """The questions that it has not finished."""
    correct: int
    accuracy: Estimate | None
    difference_from_plain: Estimate | None
    failures: dict[str, int]
    """By error code. They count as wrong."""
    cost_usd: Usd | None
    mean_cost_usd: Usd | None
    mean_tokens: float | None
    latency: Latency | None
    calibration: Calibration | None
    version: int | None
    """The strategy's."""
    canned_tools: list[str]
    model_labelled: int
    """The grades that a judge gave."""
    ungraded: int
    """The answers that their grader did not manage to grade."""

    @property
    def label(self) -> str:
        return " ".join([self.mode, *(f"{name}={value}" for name, value in self.options.items())])


class Report(Record):
    name: str
    questions: int
    compared: int
    variants: list[Score]
    judge: JudgeSummary | None


def make_report(
    name: str,
    variants: Sequence[PinnedVariant],
    grades: Sequence[Grade],
    judge: JudgeSummary | None = None,
) -> Report:
    """`grades` are in the order of the entries: each question's variants together."""
    columns = [grades[place :: len(variants)] for place in range(len(variants))]
    shared = [all(each.correct is not None for each in row) for row in zip(*columns, strict=True)]
    compared = [[g for g, kept in zip(column, shared, strict=True) if kept] for column in columns]
    baselines = {v.model: compared[place] for place, v in enumerate(variants) if v.mode == BASELINE}
    scores = [
        _score(
            LETTERS[place], variant, columns[place], compared[place], baselines.get(variant.model)
        )
        for place, variant in enumerate(variants)
    ]
    return Report(
        name=name, questions=len(shared), compared=sum(shared), variants=scores, judge=judge
    )


def _score(
    letter: str,
    variant: PinnedVariant,
    every: Sequence[Grade],
    own: list[Grade],
    baseline: list[Grade] | None,
) -> Score:
    correct = [bool(each.correct) for each in own]
    cost = total_usd(each.cost_usd for each in own)
    difference = None
    if baseline and variant.mode != BASELINE:
        difference = estimates.paired_difference(correct, [bool(each.correct) for each in baseline])
    return Score(
        letter=letter,
        mode=variant.mode,
        model=next((each.model for each in every if each.model), None),
        options=variant.options,
        not_run=sum(each.correct is None and not each.lacks_verdict for each in every),
        correct=sum(correct),
        accuracy=estimates.accuracy(correct) if own else None,
        difference_from_plain=difference,
        failures=Counter(each.error_code for each in own if each.error_code),
        cost_usd=cost,
        mean_cost_usd=round(cost / len(own), 12) if own and cost is not None else None,
        mean_tokens=fmean(each.tokens for each in own) if own else None,
        latency=estimates.latency([each.latency_ms for each in own if each.latency_ms is not None]),
        calibration=estimates.calibration(
            [(each.confidence, bool(each.correct)) for each in own if each.confidence is not None]
        ),
        version=variant.preview.version,
        canned_tools=variant.rehearsal.tools if variant.rehearsal else [],
        model_labelled=sum(each.graded_by == MODEL_LABELLED for each in own),
        ungraded=sum(each.lacks_verdict for each in every),
    )
