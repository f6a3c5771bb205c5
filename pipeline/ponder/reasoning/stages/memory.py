"""Recalls similar earlier jobs before a strategy starts, and remembers this one after it."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.finding import Finding
from ponder.reasoning.prompts import render
from ponder.reasoning.stage import stage
from ponder.records.base import Record
from ponder.records.job import ALONE
from ponder.records.memory import NewMemory
from ponder.records.step import Step
from ponder.records.text import clipped, counted

_MOST_MEMORIES = 40
_LONGEST = 1500


class Recollection(Finding):
    note: str
    """For the job's prompts. Empty if nothing was recalled."""


class Remembered(Record):
    count: int


@stage("recall", phase="prompt_analysis")
def recall(engine: ReasoningEngine) -> Recollection:
    jobs = engine.memory.recall()
    note = render("recall_note", jobs=jobs) if jobs else ""
    step = engine.add_step(
        "recall",
        note or "No similar earlier work was found.",
        data={"jobs": [job.model_dump(mode="json", exclude={"memories"}) for job in jobs]},
        summary=f"Recalled {counted(len(jobs), 'earlier job')}.",
    )
    # A rerun may find more than its step records, and the step is what the job is told.
    return Recollection(note=step.content if step.data["jobs"] else "").recorded_as(step)


@stage("remember", phase="result_evaluation")
def remember(
    engine: ReasoningEngine,
    mode: str,
    outcome: str,
    confidence: float | None,
    success: float | None,
) -> Remembered:
    """Any of the tenant's keys can read memories, so only steps that all may see are drawn on."""
    chain = engine.get_steps()
    steps = [step for step in chain if step.visibility == "full"]
    data = {"mode": mode, "confidence": confidence}
    is_secret = mode in ALONE and any(s.type == "thinking" and s not in steps for s in chain)
    episode = NewMemory(kind="episode", content="[hidden]" if is_secret else outcome, data=data)
    found = [episode, _procedure(mode, steps), *_failures(steps), *_thoughts(steps)]
    memories = [
        each.model_copy(update={"content": _brief(each.content), "success": success})
        for each in islice(found, _MOST_MEMORIES)
    ]
    engine.memory.remember(memories)
    return Remembered(count=len(memories))


def _procedure(mode: str, steps: Sequence[Step]) -> NewMemory:
    done = [s.data["tool"] for s in _tool_results(steps) if s.data["status"] == "settled"]
    tools = [tool for tool, _ in groupby(done)][:20]
    pattern = f"{mode}: {' > '.join(tools)}" if tools else mode
    plans = [step.content for step in steps if step.type == "thinking" and "goal" in step.data]
    content = plans[-1] if plans else f"Used {', then '.join(tools) or 'no tool'}."
    return NewMemory(kind="procedure", content=content, data={"tools": tools}, pattern=pattern)


def _failures(steps: Sequence[Step]) -> Iterator[NewMemory]:
    def failure(what: str, mitigation: str | None) -> NewMemory:
        data = {"mitigation": mitigation and _brief(mitigation)}
        return NewMemory(kind="failure", content=what, data=data)

    for step in steps:
        if step.type == "evaluation" and step.data.get("passed") is False:
            lessons = (each.content for each in steps if each.sources == [step.number])
            answer = f" Its answer was: {step.data['answer']}" if step.data.get("answer") else ""
            yield failure(step.content + answer, next(lessons, None))
    asked = {step.correlation_id: step.content for step in steps if step.type == "tool_call"}
    results = _tool_results(steps)
    for place, result in enumerate(results):
        if result.data["status"] == "failed" and (action := asked.get(result.correlation_id)):
            worked = (each for each in results[place:] if each.data["status"] == "settled")
            instead = next((asked.get(each.correlation_id) for each in worked), None)
            yield failure(f"{action} failed: {result.content}", instead and f"{instead} worked.")


def _thoughts(steps: Sequence[Step]) -> Iterator[NewMemory]:
    for step in steps:
        if step.type == "thinking" and (
            number := step.data.get("pass_number", step.data.get("turn"))
        ):
            data = {
                "approach": _brief(step.data.get("primary_approach", "")) or None,
                "confidence": step.data.get("confidence"),
                "pass": number,
                "tools": step.data.get("recommended_tools", step.data.get("tools", [])),
            }
            yield NewMemory(kind="thought", content=step.content, data=data)


def _tool_results(steps: Sequence[Step]) -> list[Step]:
    return [
        s for s in steps if s.type == "tool_result" and s.correlation_id and not s.is_model_call
    ]


def _brief(text: str) -> str:
    return clipped(text, _LONGEST, " […] ")
