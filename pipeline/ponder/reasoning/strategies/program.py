"""Program of Thoughts (Chen et al. 2022): the model writes Python, and its value is the answer."""

from typing import Any

from pydantic import Field

from ponder.reasoning.grading.confidence import from_uncertainties
from ponder.reasoning.replay import GiveUp
from ponder.reasoning.stages.program import ProgramStep, run_program, write_program
from ponder.reasoning.strategy import Options, strategy
from ponder.records.base import Record
from ponder.records.request import Task
from ponder.records.result import Result
from ponder.records.text import counted


class ProgramOptions(Options):
    max_repairs: int = Field(2, ge=0, le=10)


class Program(Record):
    step_number: int
    code: str
    value: Any
    steps: list[ProgramStep]
    """Its statements in dependency order, with their values."""
    repairs: int


class ProgramResult(Result):
    program: Program
    confidence_derived: bool = True


@strategy(
    "program",
    options=ProgramOptions,
    uses_tools=False,
    shows=["confidence_derived", "program.repairs"],
)
async def program_of_thoughts(task: Task, options: ProgramOptions) -> ProgramResult:
    source = run = None
    for repairs in range(options.max_repairs + 1):
        source = await write_program(task, source, run)
        confidence = from_uncertainties(repairs)
        run = await run_program(source, confidence)
        if run.error is None:
            program = Program(**dict(source), value=run.value, steps=run.steps, repairs=repairs)
            path = run.path_entries(source)
            return ProgramResult(
                answer=run.answer, confidence=confidence, path=path, program=program
            )
    assert run
    tried = counted(repairs, "repair")
    raise GiveUp("program_failed", f"The program still failed after {tried}: {run.error}")
