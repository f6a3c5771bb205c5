"""Signs that a cascade has passed for a bad reason, or that its audits will see little."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from ponder.reasoning.grading.statistics.panels import Candidate, Contest
from ponder.records.routes import Measurements

_LEAST_ACCURACY = 0.2
_MOST_BEHIND = 0.1
_MOST_DISAGREEMENT = 0.3


def caveats_of(
    contest: Contest, winner: Candidate, cheap: Sequence[str], measured: Measurements
) -> Iterator[str]:
    if not winner.lineup.panel or measured.marks == "none":
        return
    strong, *others = (
        fmean(bool(each.responses[model].right) for each in contest.specimens)
        for model in (contest.strong, *cheap)
    )
    if strong < max(_LEAST_ACCURACY, max(others) - _MOST_BEHIND):
        yield (
            f"The strong model was marked right on only {strong:.0%} of the questions. If the "
            "grader rejects right answers, the promise means little. Read the marks with --output."
        )
    if measured.allowed_disagreement > _MOST_DISAGREEMENT:
        yield (
            "Audits compare answers without the grader, and must allow "
            f"{measured.allowed_disagreement:.0%} of them to differ. They may miss a loss."
        )
