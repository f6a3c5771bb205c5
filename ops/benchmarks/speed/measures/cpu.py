"""CPU for each durable model call in a chain of five, beside DBOS and LangGraph."""

from collections.abc import Iterator

from speed.bench import Bench
from speed.comparison import Targets, compare
from speed.report import Figure
from speed.site import RELAY

TARGETS: Targets = {
    ("direct", "litellm"): 0.8,
    ("litellm", "litellm"): 1.1,
    ("direct", "direct"): None,
}


def measure(bench: Bench) -> Iterator[Figure]:
    return compare(bench, RELAY, TARGETS)
