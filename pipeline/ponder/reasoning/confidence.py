"""The rules by which code, and not a model, sets a confidence."""

from pydantic import Field

from ponder.reasoning.chain import Record


class ConfidenceParts(Record):
    """What a job's confidence is made of."""

    thought: float
    """The last thought's confidence."""
    plan: float
    """The last plan's confidence."""
    objecting: float = Field(0, ge=0, le=1)
    """The share of the last round's critics that asked for a revision."""

    @property
    def overall(self) -> float:
        return round((self.thought + self.plan) / 2 * (1 - self.objecting / 2), 4)


def from_uncertainties(count: int) -> float:
    """The confidence of a thought that states none."""
    return round(max(0.3, 0.8 - 0.1 * count), 4)
