"""Matches a stage's uses of tools with those on record.

They are matched by what they ask, because concurrent ones come in no fixed order.
"""

import threading
from collections import Counter
from dataclasses import dataclass
from itertools import count

from ponder.records.tools import Action
from ponder.runtime.stage.journal import Journal
from ponder.runtime.stage.signals import StageChanged
from ponder.store.costs import tool_calls
from ponder.store.costs.tool_calls import RecordedUse

_CATCH_UP_SECONDS = 15
"""For the other branches of a stage to reach the uses of a tool that they had reached before."""


@dataclass(frozen=True)
class Slot:
    """Where a use is in the ledger. Its stage is an earlier try's if that try ran the tool."""

    stage: str
    operation: int
    is_new: bool
    identity: str
    """The same in every run of the stage, and in every try at it."""


class Uses:
    def __init__(self, journal: Journal, *, concurrent: bool) -> None:
        self._stage, tries = journal.lease.key, journal.invocation.failed_tries
        self._unclaimed: list[RecordedUse] = []
        if journal.is_rerun or tries:
            with journal.runtime.database.statements() as db:
                self._unclaimed = tool_calls.uses(db, journal.lease, tries)
        own = [use.operation for use in self._unclaimed if use.stage == self._stage]
        self._operations = count(max(own, default=0) + 1)
        self._first_try = (*tries, self._stage)[0] if journal.invocation.retries else None
        self._asked: Counter[str] = Counter()
        self._changed = threading.Condition()
        self._owner = None if concurrent else threading.current_thread()

    def claim(self, action: Action) -> Slot:
        digest = action.digest
        with self._changed:
            if use := next((each for each in self._unclaimed if each.asked == digest), None):
                self._unclaimed.remove(use)
                self._changed.notify_all()
            stage, number = (
                (use.stage, use.operation) if use else (self._stage, next(self._operations))
            )
            self._asked[digest] += 1
            across_tries = self._first_try and f"{self._first_try} {digest} {self._asked[digest]}"
        return Slot(stage, number, use is None, across_tries or f"{stage} {number}")

    def require_unchanged(self, tool: str) -> None:
        """Before a new side effect: it must not stand in the place of one that is on record.

        Where branches run side by side, another tool's use may merely be yet to come.
        """
        is_alone = threading.current_thread() is self._owner

        def rivals() -> list[RecordedUse]:
            weighty = (use for use in self._unclaimed if use.weighty)
            return [u for u in weighty if u.tool == tool or (is_alone and u.stage == self._stage)]

        with self._changed:
            if not self._changed.wait_for(
                lambda: not rivals(), 0 if is_alone else _CATCH_UP_SECONDS
            ):
                raise StageChanged(rivals()[0].tool, tool)
