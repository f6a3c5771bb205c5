"""When a vote may stop. The test is that of Adaptive-Consistency (Aggarwal et al. 2023)."""

from collections.abc import Iterable
from math import comb


def next_wave(counts: Iterable[int], remaining: int, certainty: float) -> int:
    """How many samples to draw: the fewest that could settle it, so that none is ever wasted."""
    leader, rival, *_ = [*sorted(counts, reverse=True), 0, 0]
    for more in range(remaining):
        cannot_be_caught = leader + more > rival + remaining - more
        if cannot_be_caught or chance_of_leading(leader + more, rival) >= certainty:
            return more
    return remaining


def chance_of_leading(leader: int, rival: int) -> float:
    """That the leader is truly the likelier of the two, under a uniform prior."""
    draws = leader + rival + 1
    return sum(comb(draws, heads) for heads in range(leader + 1)) / (1 << draws)
