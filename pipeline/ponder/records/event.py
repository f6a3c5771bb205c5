"""The entries in a job's feed, each with a type of its own."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from ponder.records.base import Fault, Record
from ponder.records.result import Consensus, Graph
from ponder.records.step import HiddenStep, Step


class Event(Record):
    """What every event has. One of a type that this release does not know is only this."""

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
    """The job runs, for the first time or after a wait or a failure."""

    type: Literal["reasoning.started"]


class StepAdded(Event):
    type: Literal["reasoning.step"]
    step: Step | HiddenStep = Field(union_mode="left_to_right")


class Waiting(Event):
    type: Literal["reasoning.waiting"]
    error: Fault


class AnswerDelta(Event):
    """A piece of the answer. `AnswerText` puts them together, and adds what they leave."""

    type: Literal["reasoning.answer.delta"]
    text: str
    offset: int
    """The characters before it. Back at 0, a retry has begun the answer again."""
    correlation_id: UUID


class ConsensusReached(Event):
    type: Literal["reasoning.consensus"]
    consensus: Consensus | None = None
    """None for a reader who may not see its step. The agents' traces are in the job's result."""


class GraphUpdated(Event):
    type: Literal["reasoning.graph.updated"]
    graph: Graph


class Completed(Event):
    type: Literal["reasoning.completed"]
    answer: str
    confidence: float | None


class Failed(Event):
    type: Literal["reasoning.failed"]
    error: Fault


class Aborted(Event):
    """The job was cancelled."""

    type: Literal["reasoning.aborted"]


_BY_TYPE: dict[str, type[Event]] = {
    "reasoning.started": Started,
    "reasoning.step": StepAdded,
    "reasoning.waiting": Waiting,
    "reasoning.answer.delta": AnswerDelta,
    "reasoning.consensus": ConsensusReached,
    "reasoning.graph.updated": GraphUpdated,
    "reasoning.completed": Completed,
    "reasoning.failed": Failed,
    "reasoning.aborted": Aborted,
}


def parse_event(fields: dict[str, Any]) -> Event:
    """Make an event of its own type from the JSON of a stream's `data`."""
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
