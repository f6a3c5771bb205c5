"""Adds the answer to a job's feed while the model writes it, a few pieces each second."""

from concurrent.futures import Future
from contextlib import suppress
from uuid import UUID

from ponder.errors import Unavailable
from ponder.models.replies.fragments import Fragments
from ponder.models.transport.completion import Completion
from ponder.runtime.stage.abort import outcome_of
from ponder.runtime.stage.journal import Journal
from ponder.store.work import feed
from ponder.store.work.leases import LeaseLost

_PIECE_SECONDS = 0.1


class Relay:
    """For one call. The gateway appends to `received`, on a thread of its own."""

    def __init__(self, journal: Journal, *, may_be_prose: bool) -> None:
        self.journal = journal
        self.received = Fragments(may_be_prose)
        self._sent = 0

    def until_done(self, call_id: UUID, call: Future[Completion]) -> Completion:
        """Whatever becomes of the pieces, the reply is waited for, because it is being paid for."""
        while True:
            try:
                return outcome_of(call, _PIECE_SECONDS)
            except TimeoutError:
                with suppress(Unavailable, LeaseLost):
                    self._pass_on(call_id)

    def _pass_on(self, call_id: UUID) -> None:
        if text := self.received.answer()[self._sent :]:
            with self.journal.holding() as db:
                data = {"text": text, "offset": self._sent, "correlation_id": str(call_id)}
                feed.add_event(db, self.journal.job.id, "reasoning.answer.delta", data=data)
            self._sent += len(text)
