"""ReAct (Yao et al. 2022): thought, action and observation, until the model has its answer."""

from collections.abc import Sequence

from pydantic import Field

from ponder.reasoning.chain import Result
from ponder.reasoning.replay import GiveUp, parallel
from ponder.reasoning.request import Task
from ponder.reasoning.stages.answer import write_answer
from ponder.reasoning.stages.react import Move, Turn, observations_in, take_turn
from ponder.reasoning.stages.tool import Observation, use_tool
from ponder.reasoning.strategy import Options, strategy


class ReactOptions(Options):
    max_iterations: int = Field(10, ge=1, le=250)


class ReactResult(Result):
    confidence_derived: bool
    iterations: int


@strategy("react", options=ReactOptions)
async def react(task: Task, options: ReactOptions) -> ReactResult:
    trail = await reason_and_act(task, options.max_iterations)
    last = trail[-1].move
    if last.answer is None:
        raise GiveUp("iteration_limit", f"The model had no answer after {len(trail)} iterations.")
    return ReactResult(
        **last.model_dump(include={"answer", "confidence", "confidence_derived"}),
        path=[entry for turn in trail for entry in turn.path_entries()],
        iterations=len(trail),
    )


async def reason_and_act(
    task: Task, limit: int, *, notes: Sequence[str] = (), before: Sequence[Observation] = ()
) -> list[Turn]:
    """The last turn has the answer, unless `limit` came first. No effect in `before` is redone."""
    trail: list[Turn] = []
    while len(trail) < limit:
        move = await take_turn(task, trail, last=len(trail) + 1 == limit, notes=notes).optional()
        if move is None:
            return [*trail, await _conclude(task, observations_in(trail))]
        if move.answer is not None:
            return [*trail, Turn(move=move, observations=[])]

        earlier = observations_in(trail)
        uses = [
            use_tool(action, earlier=earlier, before=before, sources=[move.step_number]).optional()
            for action in move.actions
        ]
        seen = await parallel(uses) if len(uses) > 1 else [await uses[0]]
        trail.append(Turn(move=move, observations=[each for each in seen if each]))
        if not all(seen):
            return [*trail, await _conclude(task, observations_in(trail))]
    return trail


async def _conclude(task: Task, seen: Sequence[Observation]) -> Turn:
    """Short of money or time, answer from what has been seen."""
    answer = await write_answer(task, [], None, results=seen)
    move = Move(
        thought="",
        actions=[],
        answer=answer.answer,
        confidence=answer.confidence,
        confidence_derived=True,
        answer_step_number=answer.step_number,
    )
    return Turn(move=move, observations=[])
