"""Chooses the cheapest panel that can be shown to keep a promise about its accuracy.

Testing every panel and taking the best would find one that was merely lucky. So panels are put in
order, the safest first, and tested until one fails (Angelopoulos et al. 2021, Learn then Test).
Only the first bad one can then be passed, at the risk that the promise allows. The order comes from
costs and from the cheap models' agreement with each other, never from who was right.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from math import sqrt
from statistics import NormalDist, fmean, pstdev
from typing import Literal, NamedTuple

from ponder.reasoning.grading.matching.agreement import Same
from ponder.reasoning.grading.standing import standing
from ponder.reasoning.grading.statistics import bounds
from ponder.records.routes import Answerer, Lineup

Verdict = Literal["within", "not shown", "outside"]

_FOR_TIEBREAKS = 0.8
"""Their share of the risk. A lone model seldom passes where no tiebreak does."""


class Response(NamedTuple):
    """One model's, to one question."""

    answer: str | None
    right: bool | None
    """None where the question has no expected answer."""
    usd: float
    tokens: int


class Passage(NamedTuple):
    """How one question went through one cascade."""

    answered_by: Answerer
    right: bool | None
    differs: bool
    """From the fallback's answer."""
    usd: float


@dataclass(frozen=True)
class Specimen:
    """One question, with every model's response."""

    responses: Mapping[str, Response]
    same: Same

    def through(self, lineup: Lineup, strong: str) -> Passage:
        fallback, asked = self.responses[strong], list[Response]()
        while (now := standing(lineup, [each.answer for each in asked], self.same)).to_ask:
            asked += [self.responses[model] for model in now.to_ask]
        usd = sum(each.usd for each in asked)
        if not now.majority:
            return Passage("fallback", fallback.right, False, usd + fallback.usd)
        winner = asked[now.majority[0]]
        differs = not self.same(winner.answer, fallback.answer)
        return Passage(lineup.settler(len(asked)), winner.right, differs, usd)


@dataclass(frozen=True)
class Candidate:
    """A cascade, with how it would have done."""

    lineup: Lineup
    passages: Sequence[Passage]
    alone: Sequence[Response]
    """The fallback's."""

    @cached_property
    def usd(self) -> float:
        return sum(each.usd for each in self.passages)

    def surely_saves(self, risk: float) -> bool:
        """Of many panels that cost a little more, one may well look cheaper on a sample."""
        savings = [
            alone.usd - own.usd for own, alone in zip(self.passages, self.alone, strict=True)
        ]
        doubt = NormalDist().inv_cdf(1 - risk) * pstdev(savings) / sqrt(len(savings))
        return fmean(savings) > doubt

    @cached_property
    def escalations(self) -> int:
        return sum(each.answered_by == "fallback" for each in self.passages)

    @cached_property
    def differing(self) -> int:
        return sum(each.differs for each in self.passages)

    @cached_property
    def changes(self) -> bounds.Changes:
        """With no expected answers, each answer that differs may be a loss and is no gain."""
        if self.alone[0].right is None:
            return bounds.Changes(None, self.differing, len(self.passages))
        pairs = [
            (own.right, other.right) for own, other in zip(self.passages, self.alone, strict=True)
        ]
        return bounds.Changes(pairs.count((True, False)), pairs.count((False, True)), len(pairs))


@dataclass(frozen=True)
class Hearing:
    candidate: Candidate
    risk: float
    verdict: Verdict


@dataclass
class Contest:
    specimens: Sequence[Specimen]
    strong: str
    tolerance: float
    """As a share of the questions."""
    hearings: list[Hearing] = field(default_factory=list)

    def run(self, cheap: Sequence[str], risk: float, *, tiebreaks: bool = True) -> Candidate:
        """Gives the winner, whose panel is empty if the strong model is to be kept."""
        triples = map(self._cheapest_order, combinations(cheap, 3))
        pairs = map(self.candidate, combinations(cheap, 2))
        if self._hear([*sorted(triples, key=_most_agreed), *sorted(pairs, key=_most_agreed)], risk):
            ties = [
                self.candidate(pair, third)
                for pair in combinations(cheap, 2)
                for third in cheap
                if tiebreaks and third not in pair
            ]
            # A lone model may be sound where a tiebreak is not, so the two kinds share the risk.
            # The tiebreaks hand theirs on unless one of them fails.
            unspent = self._hear(sorted(ties, key=_most_agreed), risk * _FOR_TIEBREAKS)
            lone = sorted((self.candidate([each]) for each in cheap), key=lambda each: -each.usd)
            self._hear(lone, risk if unspent else risk * (1 - _FOR_TIEBREAKS))
        return self._best

    def candidate(self, panel: Sequence[str], tiebreaker: str | None = None) -> Candidate:
        lineup = Lineup(
            panel=panel, staggered=len(panel) > 2, tiebreaker=tiebreaker, fallback=self.strong
        )
        passages = [each.through(lineup, self.strong) for each in self.specimens]
        return Candidate(lineup, passages, self._alone)

    @cached_property
    def strong_alone(self) -> Candidate:
        return self.candidate([])

    def _cheapest_order(self, trio: Sequence[str]) -> Candidate:
        orders = ([*(each for each in trio if each != last), last] for last in trio)
        return min(map(self.candidate, orders), key=lambda candidate: candidate.usd)

    @cached_property
    def _alone(self) -> list[Response]:
        return [each.responses[self.strong] for each in self.specimens]

    @property
    def _best(self) -> Candidate:
        """Each that passed was cheaper than those before it."""
        passed = [each.candidate for each in self.hearings if each.verdict == "within"]
        return passed[-1] if passed else self.strong_alone

    def _hear(self, candidates: Sequence[Candidate], risk: float) -> bool:
        """Returns whether it reached the end.

        One that is plainly outside does not stop it. A panel near enough to the tolerance to pass
        by luck is seen so only once in 100 times, which adds a hundredth to the risk.
        """
        for candidate in candidates:
            if candidate.usd < self._best.usd and candidate.surely_saves(risk):
                verdict = _verdict(candidate.changes, self.tolerance, risk)
                self.hearings.append(Hearing(candidate, risk, verdict))
                if verdict == "not shown":
                    return False
        return True


def _most_agreed(candidate: Candidate) -> tuple[int, float]:
    return candidate.escalations, candidate.usd


def _verdict(changes: bounds.Changes, tolerance: float, risk: float) -> Verdict:
    if bounds.is_clearly_worse(changes, tolerance):
        return "outside"
    return "within" if bounds.chance_of_so_good(changes, tolerance) <= risk else "not shown"
