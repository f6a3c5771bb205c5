"""Remembers what each job's last prompt stored, so that its next call need not send that again."""

import threading
from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID

from cachetools import TTLCache

_MOST_JOBS = 1000
_KEPT_SECONDS = 300


class Stored(NamedTuple):
    call_id: UUID
    """If the ledger has this call, its job has the parts for as long as it can run."""
    digests: frozenset[str]


class LastParts:
    """Only a saving: Postgres passes over a part that it has."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: TTLCache[UUID, Stored] = TTLCache(_MOST_JOBS, _KEPT_SECONDS)

    def of(self, job_id: UUID) -> Stored | None:
        with self._lock:
            return self._kept.get(job_id)

    def note(self, job_id: UUID, call_id: UUID, digests: Iterable[str]) -> None:
        """Call this only once the call has been committed."""
        stored = Stored(call_id, frozenset(digests))
        with self._lock:
            self._kept[job_id] = stored
