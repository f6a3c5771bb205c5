"""How well the complexity score ranks requests by their number of steps, beside length alone.

Usage: python ops/benchmarks/complexity.py DATA_FOLDER
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import correlation, fmean

from ponder import assess_complexity


def ranks(values: Sequence[float]) -> list[float]:
    """Rank from 1, giving tied values the mean of their places."""
    places = defaultdict(list)
    for place, value in enumerate(sorted(values), 1):
        places[value].append(place)
    return [fmean(places[value]) for value in values]


def spearman_by_source(folder: str, measure: Callable[[str], float]) -> dict[str, float]:
    sources = defaultdict(list)
    for line in Path(folder, "complexity_steps.jsonl").read_text("utf-8").splitlines():
        row = json.loads(line)
        sources[row["source"]].append((measure(row["query"]), row["steps"]))
    return {
        source: correlation(*map(ranks, zip(*pairs, strict=True)))
        for source, pairs in sorted(sources.items())
    }


def score(query: str) -> float:
    return assess_complexity(query).score


if __name__ == "__main__":
    for measure in (len, score):
        figures = spearman_by_source(sys.argv[1], measure)
        figures["mean"] = fmean(figures.values())
        print(f"{measure.__name__:6}", *(f"{name} {rho:.3f}" for name, rho in figures.items()))
