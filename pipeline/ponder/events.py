"""The entries in a job's feed, and a reader of its answer. This module is public."""

from ponder.errors import PonderError
from ponder.records.event import (
    Aborted,
    AnswerDelta,
    Completed,
    ConsensusReached,
    Event,
    Failed,
    GraphUpdated,
    Started,
    StepAdded,
    Waiting,
    parse_event,
)

__all__ = [
    "Aborted",
    "AnswerDelta",
    "AnswerText",
    "Completed",
    "ConsensusReached",
    "Event",
    "Failed",
    "GraphUpdated",
    "Started",
    "StepAdded",
    "Waiting",
    "parse_event",
]


class AnswerText:
    """Turns a job's events into pieces of its answer, for output that cannot be taken back."""

    def __init__(self) -> None:
        self.sent = ""

    def take(self, event: Event) -> str:
        """Return the text that this event adds to the answer. Most events add none.

        Raises `PonderError` with the code `answer_restarted` if a retry has voided earlier pieces.
        """
        if isinstance(event, AnswerDelta) and event.offset == len(self.sent):
            piece = event.text
        elif isinstance(event, Completed) and event.answer.startswith(self.sent):
            piece = event.answer[len(self.sent) :]
        elif isinstance(event, AnswerDelta | Completed):
            raise PonderError(
                "answer_restarted",
                "The answer was begun again after part of it had been sent, so that part is void. "
                "The job goes on, and will hold the whole answer.",
            )
        else:
            return ""
        self.sent += piece
        return piece
