"""Refuses a job whose tenant has too many queued, without counting them for each one."""

from collections import Counter

from sqlalchemy import Connection

from ponder.errors import PonderError
from ponder.store.work import queue

MAX_BACKLOG = 200_000
"""Queued jobs, for each tenant."""

_SHARE = 100
"""A process counts again once it has used a hundredth of the room that it last saw."""


class Backlogs:
    def __init__(self) -> None:
        self._uncounted: Counter[int] = Counter()

    def require_room(self, db: Connection, tenant_id: int) -> None:
        self._uncounted[tenant_id] -= 1
        if self._uncounted[tenant_id] >= 0:
            return
        room = MAX_BACKLOG - queue.backlog_of(db, tenant_id)
        if room <= 0:
            raise PonderError("backlog_full", f"The tenant has {MAX_BACKLOG:,} jobs queued.")
        self._uncounted[tenant_id] = room // _SHARE
