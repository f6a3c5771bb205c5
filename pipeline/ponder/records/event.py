"""The entries in a job's feed, each with a type of its own."""

from datetime import datetime
from typing import Any, Literal, get_args
from uuid import UUID

from pydantic import Field

from ponder.records.base import Fault, Record
from ponder.records.result import Consensus, Graph
from ponder.records.step import HiddenStep, Step


class Event(Record):
    """An entry in a job's feed. An event whose type this release does not know has this class."""

    id: int
    """Counts 1, 2, 3… within the job, with no gaps."""
    request_id: UUID
    type: str
    run: int
    """1, and one more each time that a failed job is resumed."""
    step: Step | HiddenStep | None = Field(None, union_mode="left_to_right")
    error: Fault | None = None
    created_at: datetime


class Started(Event):
    """The job began to run, for the first time or after a wait or a failure."""

    type: Literal["reasoning.started"]


class StepAdded(Event):
    """A step was added to the job's chain."""

    type: Literal["reasoning.step"]
    step: Step | HiddenStep = Field(union_mode="left_to_right")


class Waiting(Event):
    """The job is waiting, and holds no worker. `error` says what it waits for."""

    type: Literal["reasoning.waiting"]
    error: Fault


class AnswerDelta(Event):
    """A piece of the answer, in a job with `stream_answer`. `AnswerText` joins the pieces."""

    type: Literal["reasoning.answer.delta"]
    text: str
    offset: int
    """How many characters came before it. A return to 0 means that a retry restarted the answer."""
    correlation_id: UUID


class ConsensusReached(Event):
    """The agents of a `multi-agent` job have settled on an answer."""

    type: Literal["reasoning.consensus"]
    consensus: Consensus | None = None
    """None for a reader who may not see its step. The agents' traces are in the job's result."""


class GraphUpdated(Event):
    """The job's reasoning graph, which is sent just before the job completes."""

    type: Literal["reasoning.graph.updated"]
    graph: Graph


class Completed(Event):
    """The job completed, with this answer."""

    type: Literal["reasoning.completed"]
    answer: str
    confidence: float | None


class Failed(Event):
    """The job failed. `error` has the cause."""

    type: Literal["reasoning.failed"]
    error: Fault


class Aborted(Event):
    """The job was cancelled."""

    type: Literal["reasoning.aborted"]


_BY_TYPE = {
    get_args(kind.model_fields["type"].annotation)[0]: kind for kind in Event.__subclasses__()
}


def parse_event(fields: dict[str, Any]) -> Event:
    """Turn the decoded JSON of a server-sent event's `data` into an event of the right class."""
    return _BY_TYPE.get(fields.get("type", ""), Event).model_validate(fields)


EventType = Literal[
    "reasoning.started",
    "reasoning.step",
    "reasoning.waiting",
    "reasoning.answer.delta",
    "reasoning.consensus",
    "reasoning.graph.updated",
    "reasoning.completed",
    "reasoning.failed",
    "reasoning.aborted",
]
