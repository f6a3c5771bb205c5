"""Fits many random samples of a recording, and holds each outcome against the whole of it."""

import random
from collections import Counter
from dataclasses import dataclass, field
from functools import cache, partial
from statistics import fmean
from typing import Any, Self

from ponder.reasoning.grading.statistics.estimates import calibration
from ponder.reasoning.grading.statistics.panels import Candidate, Contest, Passage, Specimen
from ponder.records.routes import Lineup
from ponder_service.bulk.fit.findings import accuracy_by_path
from replays.cascades import baseline
from replays.cascades.recording import Recording

TOLERANCE, RISK = 0.02, 0.1


@dataclass(frozen=True)
class _Drawn(Specimen):
    """Goes through each cascade only once, however many fits draw it."""

    passages: dict[str, Passage] = field(default_factory=dict)

    @classmethod
    def of(cls, specimen: Specimen, labelled: bool) -> Self:
        unmarked = {model: each._replace(right=None) for model, each in specimen.responses.items()}
        return cls(specimen.responses if labelled else unmarked, specimen.same)

    def through(self, lineup: Lineup, strong: str) -> Passage:
        if (name := lineup.described) not in self.passages:
            self.passages[name] = super().through(lineup, strong)
        return self.passages[name]


def many_fits(
    recording: Recording, cheap: list[str], *, fits: int, questions: int, seed: int, labelled: bool
) -> dict[str, Any]:
    specimens = [_Drawn.of(each, labelled) for each in recording.specimens]
    whole, dice = Contest(specimens, recording.strong, TOLERANCE), random.Random(seed)
    on_the_whole = cache(whole.candidate)
    outcomes, errors, baselines = [], [], []
    for _ in range(fits):
        drawn = dice.choices(range(len(specimens)), k=questions)
        contest = Contest([specimens[each] for each in drawn], recording.strong, TOLERANCE)
        winner = contest.run(cheap, RISK)
        outcomes.append(on_the_whole(tuple(winner.lineup.panel), winner.lineup.tiebreaker))
        baselines.append(baseline.panel_for(contest, cheap, RISK))
        errors += [_calibration_error(winner, outcomes[-1], set(drawn))] if labelled else []
    share_of = cache(partial(baseline.cost_share, whole))
    return {
        "broken": sum(map(_is_broken, outcomes)),
        "mean cost": round(fmean(each.usd for each in outcomes) / whole.strong_alone.usd, 4),
        "mean calibration error": round(fmean(errors), 4) if errors else None,
        "calibration errors over 0.05": sum(each > 0.05 for each in errors) if errors else None,
        "baseline broken": sum(_is_broken(on_the_whole(each)) for each in baselines),
        "baseline mean cost": round(fmean(map(share_of, baselines)), 4),
        "chose": dict(Counter(map(_kind, outcomes)).most_common()),
    }


def _is_broken(outcome: Candidate) -> bool:
    gained, lost, questions = outcome.changes
    return lost - (gained or 0) > TOLERANCE * questions


def _calibration_error(fitted: Candidate, outcome: Candidate, drawn: set[int]) -> float:
    """On the questions that the fit did not see."""
    confidence = accuracy_by_path(fitted)
    unseen = (each for place, each in enumerate(outcome.passages) if place not in drawn)
    found = calibration(
        [(confidence[p.answered_by], bool(p.right)) for p in unseen if p.answered_by in confidence]
    )
    return found.ece if found else 0


def _kind(outcome: Candidate) -> str:
    size = ("strong alone", "one", "pair", "three")[len(outcome.lineup.panel)]
    return f"{size} with tiebreaker" if outcome.lineup.tiebreaker else size
