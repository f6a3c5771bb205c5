"""The loop of ReAct, which other strategies are built on too."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ponder.reasoning.replay import parallel
from ponder.reasoning.stage import Means
from ponder.reasoning.stages.deliberation.answer import write_answer
from ponder.reasoning.stages.react import Conclusion, Turn, observations_in, take_turn
from ponder.reasoning.stages.tool import Observation, use_tool
from ponder.records.request import Task
from ponder.records.result import PathEntry


@dataclass
class Trajectory:
    trail: list[Turn] = field(default_factory=list)
    conclusion: Conclusion | None = None
    short: bool = False
    """Whether it stopped for want of money or time."""

    @property
    def observations(self) -> list[Observation]:
        return observations_in(self.trail)

    @property
    def path(self) -> list[PathEntry]:
        return [entry for turn in self.trail for entry in turn.path_entries()]


async def reason_and_act(
    task: Task,
    limit: int,
    *,
    notes: Sequence[str] = (),
    before: Sequence[Observation] = (),
    means: Means | None = None,
    final: bool = False,
) -> Trajectory:
    """Take up to `limit` turns. No side effect in `before` is redone.

    `final` says that its answer is the job's own.
    """
    attempt = Trajectory()
    while len(attempt.trail) < limit and not (attempt.conclusion or attempt.short):
        trail, left = attempt.trail, limit - len(attempt.trail) - 1
        turn = take_turn(task, trail, turns_left=left, final=final, notes=notes, before=before)
        if (move := await turn.using(means).optional()) is None:
            attempt.short = True
            break
        earlier, sources = attempt.observations, [move.step_number]
        uses = [
            use_tool(action, earlier=earlier, before=before, sources=sources)
            .using(means)
            .optional()
            for action in move.actions
        ]
        seen = [await uses[0]] if len(uses) == 1 else await parallel(uses)
        attempt.trail.append(Turn(move=move, observations=[each for each in seen if each]))
        attempt.conclusion, attempt.short = move.conclusion, not all(seen)
    return attempt


async def conclude(task: Task, seen: Sequence[Observation], *, final: bool = True) -> Conclusion:
    """Short of money or time, answer from what has been seen."""
    answer = await write_answer(task, [], None, results=seen, final=final)
    fields = answer.model_dump(include={"answer", "confidence", "step_number"})
    return Conclusion(**fields, confidence_derived=True)
