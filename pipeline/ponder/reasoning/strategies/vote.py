"""Self-consistency (Wang et al. 2022), in waves that stop once the leading answer is safe."""

from collections import Counter

from pydantic import Field

from ponder.reasoning.grading.statistics.ballot import next_wave
from ponder.reasoning.replay import parallel
from ponder.reasoning.stages.sample import Sample, Vote, count_votes, draw
from ponder.reasoning.strategy import Options, strategy
from ponder.records.request import Task
from ponder.records.result import Result


class VoteOptions(Options):
    samples: int = Field(20, ge=1, le=200)
    """The most that are drawn."""
    certainty: float = Field(0.95, gt=0.5, le=1)
    """How sure it must be that the leader is the model's likeliest answer."""


class VoteResult(Result):
    votes: list[Vote]
    samples: int
    agreement: float
    """The winner's share of the samples."""


@strategy(
    "vote",
    options=VoteOptions,
    uses_tools=False,
    asks=["sample"],
    shows=["samples", "agreement", "votes.count"],
)
async def vote(task: Task, options: VoteOptions) -> VoteResult:
    samples: list[Sample] = []
    ballots: Counter[str] = Counter()
    drawing = draw(task)
    remaining = options.samples
    while size := next_wave(ballots.values(), remaining, options.certainty):
        wave = await parallel([drawing.optional(calls_after=0, expendable=True)] * size)
        if not any(wave):
            break
        samples += filter(None, wave)
        ballots, remaining = Counter(sample.ballot for sample in samples), remaining - size
    samples = samples or [await drawing]

    tally = await count_votes(samples)
    winner = tally.votes[0]
    return VoteResult(
        answer=winner.answer,
        confidence=tally.confidence,
        path=[each.path_entry() for each in samples if each.step_number == winner.step_number],
        votes=tally.votes,
        samples=len(samples),
        agreement=winner.count / len(samples),
    )
