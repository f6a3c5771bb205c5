"""The rules by which code, and not a model, sets a confidence."""

from collections.abc import Sequence
from statistics import fmean

from pydantic import Field

from ponder.records.base import Record

UNSUPPORTED = 0.3
"""The confidence of a conclusion that nothing supports."""


class ConfidenceParts(Record):
    """What a job's confidence is made of."""

    thought: float | None
    """The last thought's confidence, if there was a thought."""
    plan: float | None
    """The last plan's confidence, if there was a plan."""
    observed: float | None = None
    """What the tools' results are worth, if any tool ran."""
    objecting: float = Field(0, ge=0, le=1)
    """The share of the last round's critics that asked for a revision."""

    @property
    def overall(self) -> float:
        known = [part for part in (self.thought, self.plan, self.observed) if part is not None]
        return round(fmean(known or [UNSUPPORTED]) * (1 - self.objecting / 2), 4)


def from_uncertainties(count: int) -> float:
    """The confidence of a thought that states none."""
    return round(max(UNSUPPORTED, 0.8 - 0.1 * count), 4)


def from_observations(successes: Sequence[bool]) -> float:
    """The confidence of an answer that rests on tools' results, given which of them succeeded."""
    return round(UNSUPPORTED + 0.5 * fmean(successes or [False]), 4)
