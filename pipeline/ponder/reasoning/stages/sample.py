"""Draws one answer for a vote, and counts the votes."""

from collections import Counter
from collections.abc import Sequence

from pydantic import AliasChoices, Field

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.fields import Prose, Reply, Working
from ponder.reasoning.finding import Finding
from ponder.reasoning.grading.matching.answers import normalise
from ponder.reasoning.prompts import compose
from ponder.reasoning.stage import stage
from ponder.records.base import Record
from ponder.records.request import Task
from ponder.records.result import PathEntry
from ponder.records.text import counted


class SampleReply(Reply):
    prose_field = "answer"

    reasoning: Working = ""
    answer: Prose = Field(
        description="the final answer alone, as short as it can be",
        validation_alias=AliasChoices("answer", "final_answer"),
    )


class Sample(Finding):
    reasoning: str
    answer: str
    ballot: str
    """The answer, normalised. Stored, so that a change to that cannot upset a running vote."""

    def path_entry(self) -> PathEntry:
        content = self.reasoning or self.answer
        return PathEntry(step_number=self.step_number, type="thought", content=content)


class Vote(Finding):
    """An answer, by the first sample that gave it."""

    answer: str
    count: int


class VoteTally(Record):
    votes: list[Vote]
    """The winner first. A tie goes to the earlier."""
    confidence: float


@stage("sample", phase="strategy_planning")
def draw(engine: ReasoningEngine, task: Task) -> Sample:
    reply = engine.call_llm(compose("sample", task), SampleReply, temperature=0.8)
    sample = Sample(**dict(reply), ballot=normalise(reply.answer))
    content = sample.path_entry().content
    step = engine.add_thinking(content, data={"answer": sample.answer}, summary="Drew a sample.")
    return sample.recorded_as(step)


@stage("tally", phase="result_evaluation")
def count_votes(engine: ReasoningEngine, samples: Sequence[Sample]) -> VoteTally:
    firsts = {sample.ballot: sample for sample in reversed(samples)}
    counts = Counter(sample.ballot for sample in samples).most_common()
    votes = [Vote(**dict(firsts[ballot]), count=count) for ballot, count in counts]
    winner, won = counts[0]
    # Laplace's rule, by which a few samples that agree are not yet certainty.
    confidence = round((won + 1) / (len(samples) + 2), 4)
    engine.add_synthesis(
        votes[0].answer,
        data={"confidence": confidence, "votes": won, "samples": len(samples)},
        sources=sorted(each.step_number for each in samples if each.ballot == winner),
        summary=f"{won} of {counted(len(samples), 'sample')} agree.",
    )
    return VoteTally(votes=votes, confidence=confidence)
