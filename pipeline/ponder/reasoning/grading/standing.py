"""The rule by which a cascade goes on. A job and a fit both follow this one."""

from collections.abc import Sequence
from itertools import combinations, starmap
from typing import NamedTuple

from ponder.reasoning.grading.matching.agreement import Same
from ponder.records.routes import Lineup


class Standing(NamedTuple):
    """With neither, it is the fallback's turn."""

    majority: Sequence[int] = ()
    """The places of the answers that settle the matter."""
    to_ask: Sequence[str] = ()


def standing(lineup: Lineup, answers: Sequence[str | None], same: Same) -> Standing:
    """`answers` are those of the first of the lineup's cheap models."""
    panel, heard = lineup.panel, len(answers)
    if not answers:
        return Standing(to_ask=lineup.opening)
    if heard > len(panel):
        allies = [place for place in range(heard - 1) if same(answers[place], answers[-1])]
        settled = (
            _unanimous([answers[each] for each in allies], same) and 2 * len(allies) >= heard - 1
        )
        return Standing(majority=[*allies, heard - 1] if settled else [])
    if not _unanimous(answers, same):
        return Standing(to_ask=lineup.cheap[len(panel) :])
    return Standing(to_ask=[panel[heard]]) if heard < len(panel) else Standing(range(heard))


def _unanimous(answers: Sequence[str | None], same: Same) -> bool:
    return None not in answers and all(starmap(same, combinations(answers, 2)))
