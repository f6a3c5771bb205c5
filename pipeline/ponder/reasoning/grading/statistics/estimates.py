"""The statistics of a report. Intervals are at 95%."""

from collections import defaultdict
from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, fmean, quantiles

from ponder.records.base import Record

_Z = NormalDist().inv_cdf(0.975)
_BINS = 10


class Estimate(Record):
    value: float
    low: float
    high: float


class Latency(Record):
    median_ms: float
    p95_ms: float


class Calibration(Record):
    answers: int
    """Those that came with a confidence."""
    brier: float
    ece: float


def accuracy(correct: Sequence[bool]) -> Estimate:
    """With Wilson's interval."""
    right, count = sum(correct), len(correct)
    centre = (right + _Z**2 / 2) / (count + _Z**2)
    margin = _Z * sqrt(right * (count - right) / count + _Z**2 / 4) / (count + _Z**2)
    return _estimate(right / count, centre, margin)


def paired_difference(correct: Sequence[bool], baseline: Sequence[bool]) -> Estimate:
    """With Bonett and Price's interval, which has some width even if the two never disagree."""
    changes = [own - other for own, other in zip(correct, baseline, strict=True)]
    count = len(changes) + 2
    gained, lost = (changes.count(1) + 1) / count, (changes.count(-1) + 1) / count
    margin = _Z * sqrt((gained + lost - (gained - lost) ** 2) / count)
    return _estimate(fmean(changes), gained - lost, margin)


def ratio(own: Sequence[float], baseline: Sequence[float]) -> Estimate | None:
    """Of their sums, with the delta method's interval. None if the baseline's sum is nothing."""
    if not (total := sum(baseline)):
        return None
    share = sum(own) / total
    residuals = (one - share * other for one, other in zip(own, baseline, strict=True))
    margin = _Z * sqrt(sum(each**2 for each in residuals)) / total
    low, high = max(share - margin, 0), share + margin
    return Estimate(value=round(share, 6), low=round(low, 6), high=round(high, 6))


def latency(milliseconds: Sequence[int]) -> Latency | None:
    if not milliseconds:
        return None
    cuts = quantiles([*milliseconds] * (1 + (len(milliseconds) == 1)), n=20, method="inclusive")
    return Latency(median_ms=cuts[9], p95_ms=cuts[18])


def calibration(answers: Sequence[tuple[float, bool]]) -> Calibration | None:
    """Of pairs of a confidence and whether the answer was right."""
    if not answers:
        return None
    gaps: dict[int, float] = defaultdict(float)
    for confidence, right in answers:
        gaps[min(int(confidence * _BINS), _BINS - 1)] += confidence - right
    return Calibration(
        answers=len(answers),
        brier=round(fmean((confidence - right) ** 2 for confidence, right in answers), 6),
        ece=round(sum(map(abs, gaps.values())) / len(answers), 6),
    )


def _estimate(value: float, centre: float, margin: float) -> Estimate:
    low, high = max(centre - margin, -1), min(centre + margin, 1)
    return Estimate(value=round(value, 6), low=round(low, 6) + 0.0, high=round(high, 6))
