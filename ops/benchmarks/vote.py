"""Simulates the stopping rule of mode `vote`, beside a majority of a fixed 40 samples.

.venv/bin/python ops/benchmarks/vote.py [QUESTIONS]

A question has a chance p of the right answer, drawn from a Beta distribution. The rest is shared
between some wrong answers, the k-th in proportion to 1/k. Both methods see the same samples.
"""

import random
import sys
from collections import Counter
from statistics import fmean

from ponder.reasoning.grading.statistics.ballot import next_wave

SAMPLES = 40
CERTAINTY = 0.95
RIGHT = 0
DISTRIBUTIONS = {
    "Easy": (2.0, 0.25, 5),
    "Mixed": (0.6, 0.25, 5),
    "Mixed, yes or no": (0.6, 0.25, 1),
    "Hard": (0.4, 0.5, 10),
    "Every question in doubt": (5.0, 5.0, 3),
}
"""Each is Beta's two parameters, and the number of wrong answers."""


def question(chance: random.Random, alpha: float, beta: float, wrong: int) -> list[int]:
    p = chance.betavariate(alpha, beta)
    shares = [1 / rank for rank in range(1, wrong + 1)]
    weights = [p, *((1 - p) * share / sum(shares) for share in shares)]
    return chance.choices(range(wrong + 1), weights, k=SAMPLES)


def drawn(samples: list[int]) -> list[int]:
    count = 0
    while size := next_wave(Counter(samples[:count]).values(), SAMPLES - count, CERTAINTY):
        count += size
    return samples[:count]


def accuracy(votes: list[list[int]]) -> float:
    return 100 * fmean(Counter(samples).most_common(1)[0][0] == RIGHT for samples in votes)


def main(questions: int = 20_000) -> None:
    print("| Questions | p | Wrong | One sample | Fixed 40 | `vote` | Lost | Samples | Saving |")
    print("| --- " * 9 + "|")
    for name, (alpha, beta, wrong) in DISTRIBUTIONS.items():
        chance = random.Random(0)
        fixed = [question(chance, alpha, beta, wrong) for _ in range(questions)]
        early = [drawn(samples) for samples in fixed]
        one, mean = accuracy([samples[:1] for samples in fixed]), fmean(map(len, early))
        print(
            f"| {name} | Beta({alpha:g}, {beta:g}) | {wrong} | {one:.1f}% | {accuracy(fixed):.2f}% "
            f"| {accuracy(early):.2f}% | {accuracy(fixed) - accuracy(early):.2f} | {mean:.1f} "
            f"| {SAMPLES / mean:.1f}× |"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
