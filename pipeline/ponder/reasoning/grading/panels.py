"""Chooses the cheapest panel that can be shown to keep a promise about its accuracy.

Testing every panel and taking the best would find one that was merely lucky. So panels are put in
order, the safest first, and tested until one fails (Angelopoulos et al. 2021, Learn then Test).
Only the first bad one can then be passed, at the risk that the promise allows. The order comes from
costs and from the cheap models' agreement with each other, never from who was right.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Literal, NamedTuple

from ponder.reasoning.grading import bounds
from ponder.reasoning.grading.agreement import Same, majority_of
from ponder.records.routes import Answerer, Lineup

Verdict = Literal["within", "not shown", "outside"]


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
        fallback, panel = self.responses[strong], len(lineup.panel)
        asked = [self.responses[model] for model in lineup.cheap]
        rounds: dict[Answerer, list[Response]] = {"panel": asked[:panel], "tiebreaker": asked}
        for answerer, voters in rounds.items():
            if majority := majority_of([each.answer for each in voters], panel, self.same):
                winner = voters[majority[0]]
                differs = not self.same(winner.answer, fallback.answer)
                return Passage(answerer, winner.right, differs, sum(each.usd for each in voters))
        return Passage("fallback", fallback.right, False, sum(r.usd for r in (*asked, fallback)))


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
        triples, pairs = (
            sorted(map(self.candidate, combinations(cheap, size)), key=_most_agreed)
            for size in (3, 2)
        )
        if self._hear([*triples, *pairs], risk):
            ties = [
                self.candidate(pair, third)
                for pair in combinations(cheap, 2)
                for third in cheap
                if tiebreaks and third not in pair
            ]
            # A lone model may be sound where a tiebreak is not, so each kind has half of the risk.
            # The tiebreaks hand theirs on unless one of them fails.
            unspent = self._hear(sorted(ties, key=_most_agreed), risk / 2)
            lone = sorted((self.candidate([each]) for each in cheap), key=lambda each: -each.usd)
            self._hear(lone, risk if unspent else risk / 2)
        return self._best

    def candidate(self, panel: Iterable[str], tiebreaker: str | None = None) -> Candidate:
        lineup = Lineup(panel=list(panel), tiebreaker=tiebreaker, fallback=self.strong)
        passages = [each.through(lineup, self.strong) for each in self.specimens]
        return Candidate(lineup, passages, self._alone)

    @cached_property
    def strong_alone(self) -> Candidate:
        return self.candidate([])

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
            if candidate.usd < self._best.usd:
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
