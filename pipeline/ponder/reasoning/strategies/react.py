"""ReAct (Yao et al. 2022): thought, action and observation, until the model has its answer."""

from pydantic import Field

from ponder.reasoning.replay import GiveUp
from ponder.reasoning.strategy import Options, strategy
from ponder.reasoning.trajectory import conclude, reason_and_act
from ponder.records.request import Task
from ponder.records.result import Result
from ponder.records.text import counted


class ReactOptions(Options):
    max_iterations: int = Field(10, ge=1, le=250)


class ReactResult(Result):
    confidence_derived: bool
    iterations: int


@strategy("react", options=ReactOptions, shows=["confidence_derived", "iterations"])
async def react(task: Task, options: ReactOptions) -> ReactResult:
    attempt = await reason_and_act(task, options.max_iterations, final=True)
    conclusion = await conclude(task, attempt.observations) if attempt.short else attempt.conclusion
    turns = len(attempt.trail)
    if conclusion is None:
        taken = counted(turns, "iteration")
        raise GiveUp("iteration_limit", f"The model had no answer after {taken}.")
    return ReactResult(**conclusion.step_data(), path=attempt.path, iterations=turns)
