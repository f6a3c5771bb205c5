"""A plainer fit to measure Ponder's against: the first three cheap models, then two, then one."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist

from ponder.reasoning.grading.statistics.bounds import Changes, chance_of_so_good
from ponder.reasoning.grading.statistics.panels import Contest


def panel_for(contest: Contest, cheap: Sequence[str], risk: float) -> tuple[str, ...]:
    """The cheapest of those that pass before one fails, which is empty for the strong model."""
    passed: list[tuple[str, ...]] = [()]
    for panel in (tuple(cheap[:size]) for size in (3, 2, 1)):
        if not _passes(contest.candidate(panel).changes, contest.tolerance, risk):
            break
        passed.append(panel)
    return min(passed, key=lambda panel: cost_share(contest, panel))


def cost_share(contest: Contest, panel: Sequence[str]) -> float:
    """Of the strong model's cost, with the whole panel asked at once."""
    usd = sum(
        each.responses[model].usd
        for each, passage in zip(contest.specimens, contest.candidate(panel).passages, strict=True)
        for model in [*panel, *[contest.strong] * (passage.answered_by == "fallback")]
    )
    return usd / contest.strong_alone.usd


def _passes(changes: Changes, tolerance: float, risk: float) -> bool:
    """By Bonett and Price's bound or, with no expected answers, by Clopper and Pearson's."""
    if changes.gained is None:
        return chance_of_so_good(changes, tolerance) <= risk
    count = changes.questions + 2
    gained, lost = (changes.gained + 1) / count, (changes.lost + 1) / count
    margin = NormalDist().inv_cdf(1 - risk) * sqrt((gained + lost - (gained - lost) ** 2) / count)
    return gained - lost - margin >= -tolerance
