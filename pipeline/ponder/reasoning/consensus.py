"""What a group of agents came to."""

from pydantic import Field

from ponder.reasoning.chain import PathEntry, Record, Violation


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
