"""Adds the answer to a job's feed while the model writes it, a few pieces each second."""

from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import UUID

from ponder.errors import Unavailable
from ponder.models.completion import Completion
from ponder.models.replies.fragments import answer_so_far
from ponder.runtime.stage.journal import Journal, outcome_of
from ponder.store.work import feed
from ponder.store.work.leases import LeaseLost

_PIECE_SECONDS = 0.1


@dataclass
class Relay:
    """For one call. The gateway appends to `received`, on a thread of its own."""

    journal: Journal
    may_be_prose: bool
    received: list[str] = field(default_factory=list)
    _sent: str = ""

    def until_done(self, call_id: UUID, call: Future[Completion]) -> Completion:
        """Whatever becomes of the pieces, the reply is waited for, because it is being paid for."""
        while True:
            try:
                return outcome_of(call, _PIECE_SECONDS)
            except TimeoutError:
                with suppress(Unavailable, LeaseLost):
                    self._pass_on(call_id)

    def _pass_on(self, call_id: UUID) -> None:
        text = answer_so_far("".join(self.received), may_be_prose=self.may_be_prose)
        if len(text) > len(self._sent) and text.startswith(self._sent):
            piece = {"text": text[len(self._sent) :], "offset": len(self._sent)}
            with self.journal.holding() as db:
                data = piece | {"correlation_id": str(call_id)}
                feed.add_event(db, self.journal.job.id, "reasoning.answer.delta", data=data)
            self._sent = text
