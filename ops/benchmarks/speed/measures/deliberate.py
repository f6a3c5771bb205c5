"""CPU for each call of whole `deliberate` jobs, beside peers that only send the same requests."""

from collections.abc import Iterator

from speed.bench import Bench
from speed.comparison import Targets, compare
from speed.report import Figure
from speed.scenario import REQUEST
from speed.site import Work

TARGETS: Targets = {
    ("direct", "litellm"): 1,
    ("litellm", "litellm"): None,
    ("direct", "direct"): None,
}


def measure(bench: Bench) -> Iterator[Figure]:
    return compare(bench, Work("deliberate", 8, REQUEST), TARGETS)
