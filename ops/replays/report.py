"""What a replay found."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class ReplayReport:
    figures: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    """Departures from the recording that the recording itself accounts for."""
    faults: list[str] = field(default_factory=list)
    """Departures that it does not. Any of these fails the command."""

    def lines(self) -> list[str]:
        return [
            *(f"{count:6}  {name}" for name, count in self.figures.items()),
            *(f"  note  {note}" for note in self.notes),
            *(f" FAULT  {fault}" for fault in self.faults),
        ]
