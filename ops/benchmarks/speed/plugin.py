"""What the workers load: the workload as a mode, and the tools that `react` calls."""

from random import Random

from ponder import Options, ReasoningEngine, Result, Task, stage, strategy, tool
from speed.workload import CALLS, MAX_TOKENS, TEMPERATURE, instruction


class RelayOptions(Options):
    calls: int = CALLS


@stage("improve")
def improve(engine: ReasoningEngine, number: int, earlier: str) -> str:
    asked = instruction(number, earlier)
    return engine.call_llm(asked, temperature=TEMPERATURE, max_tokens=MAX_TOKENS)


@strategy("relay", options=RelayOptions)
async def relay(task: Task, options: RelayOptions) -> Result:
    found = ""
    for number in range(options.calls):
        found = await improve(number, found)
    return Result(answer=found, confidence=None)


@tool(safety="read")
def readings(facility: int) -> dict[str, list[float]]:
    """A facility's nitrate readings for each month of the last three years."""
    months = range(12)
    return {str(year): [(year + facility * m) % 90 / 10 for m in months] for year in (1, 2, 3)}


@tool(safety="read")
def page(number: int) -> str:
    """A page of the log."""
    return Random(number).randbytes(448).hex(" ", 4)  # 1 kB that compresses little
