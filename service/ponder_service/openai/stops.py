"""Ends an answer at a stop sequence, the same whether it comes whole or in pieces."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass
class Stops:
    sequences: Sequence[str] = ()
    is_reached: bool = False
    _held: str = ""

    def passed(self, piece: str, *, is_last: bool) -> str:
        """What may be sent. An ending that could begin a sequence waits for the next piece."""
        if self.is_reached:
            return ""
        text = self._held + piece
        found = [(at + len(each), at) for each in self.sequences if (at := text.find(each)) >= 0]
        if found:
            self.is_reached = True
            return text[: min(found)[1]]
        end = len(text) if is_last else self._first_doubt(text)
        self._held = text[end:]
        return text[:end]

    def _first_doubt(self, text: str) -> int:
        longest = max(map(len, self.sequences), default=0)
        for at in range(max(len(text) - longest, 0), len(text)):
            if any(each.startswith(text[at:]) for each in self.sequences):
                return at
        return len(text)
