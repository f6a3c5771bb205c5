"""What a completed job gives back."""

from collections.abc import Collection
from typing import Literal

from pydantic import ConfigDict, Field

from ponder.records.base import Fault, Record


class PathEntry(Record):
    """A thought, action or observation behind an answer."""

    step_number: int
    type: Literal["thought", "action", "observation"]
    content: str


class Violation(Record):
    """A finding of the validator."""

    rule: str
    message: str
    remedy: str
    penalty: float
    """The share of the confidence that it cost."""
    step_number: int = 0

    @property
    def text(self) -> str:
        return f"{self.rule}: {self.message} {self.remedy}"


class Node(Record):
    step_number: int
    type: str
    stage: str
    confidence: float | None


class Edge(Record):
    source: int
    target: int
    kind: Literal["supports", "repeats"]


class Graph(Record):
    """Everything in it is a step's number. The steps themselves hold the text."""

    nodes: list[Node]
    edges: list[Edge]
    cycles: list[list[int]]
    best_path: list[int]

    def without(self, numbers: Collection[int]) -> "Graph":
        return Graph(
            nodes=[node for node in self.nodes if node.step_number not in numbers],
            edges=[e for e in self.edges if e.source not in numbers and e.target not in numbers],
            cycles=[cycle for cycle in self.cycles if not any(n in numbers for n in cycle)],
            best_path=[number for number in self.best_path if number not in numbers],
        )


class Result(Record):
    """What a strategy returns. It accepts any further fields, and each mode adds its own.

    Ponder fills in `violations`, `reasoning_graph` and `dropped` when the job completes.
    """

    model_config = ConfigDict(extra="allow")

    answer: str
    confidence: float | None = Field(ge=0, le=1)
    """From 0 to 1, or None if the strategy has no measure of it."""
    path: list[PathEntry] = Field(default_factory=list)
    """The reasoning behind the answer. By default, every thought, action and observation."""
    violations: list[Violation] = Field(default_factory=list)
    reasoning_graph: Graph | None = None
    dropped: list[Fault] = Field(default_factory=list)
    """The stages that were left out for want of money, time or a usable reply."""


class Participant(Record):
    agent: int
    """Counts from 1."""
    model: str | None
    """None for the job's own."""
    answer: str
    confidence: float
    step_number: int
    """The step with its answer."""
    trace: list[PathEntry]
    violations: list[Violation] = Field(default_factory=list)
    verified: bool | None = None
    """None if there was no money or time for the verifier."""
    agrees: bool = False

    def note(self) -> str:
        trace = [f"{entry.type.title()}: {entry.content}" for entry in self.trace]
        faults = [f"Rule broken: {each.message}" for each in self.violations]
        return "\n".join([f"Agent {self.agent}:", *trace, f"Answer: {self.answer}", *faults])


class Dissent(Record):
    agent: int
    answer: str
    step_number: int


class Consensus(Record):
    step_number: int = 0
    answer: str
    confidence: float
    agreement: float
    """The share of the last round's participants that agree with the answer."""
    rounds: int
    participants: list[Participant]
    dissent: list[Dissent]
