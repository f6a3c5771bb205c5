"""The rows of the table, and the lines that show progress."""

import operator
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

HEADING = "| Measure | What | Median | Spread | Target | Verdict |\n" + "| --- " * 6 + "|"

_HOLDS = {"at most": operator.le, "at least": operator.ge, "under": operator.lt}


@dataclass(frozen=True)
class Figure:
    what: str
    values: Sequence[float]
    """One for each run. Their median is the figure, and is what the target judges."""
    form: str
    """Writes a value with its unit, as `{:.1f} ms` does."""
    target: tuple[Literal["at most", "at least", "under"], float] | None = None

    def line(self, measure: str) -> str:
        write, figure = self.form.format, median(self.values)
        low, high = write(min(self.values)), write(max(self.values))
        target = verdict = ""
        if self.target:
            bound, limit = self.target
            target = f"{bound} {write(limit)}"
            verdict = "met" if _HOLDS[bound](figure, limit) else "missed"
        spread = f"{low} to {high}" if low != high else ""
        return f"| {' | '.join([measure, self.what, write(figure), spread, target, verdict])} |"


def ratios(values: Sequence[float], bases: Sequence[float]) -> list[float]:
    return [value / base for value, base in zip(values, bases, strict=True)]


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
