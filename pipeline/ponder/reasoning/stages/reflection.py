"""The stages of Reflexion that follow an attempt: its evaluation, and the lesson drawn from it."""

from collections.abc import Sequence
from typing import Any

from pydantic import AliasChoices, Field, ValidationError, model_validator

from ponder.errors import PonderError, explain
from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.fields import Line, Prose, Reply, Share
from ponder.reasoning.finding import Finding
from ponder.reasoning.prompts import compose
from ponder.reasoning.stage import stage
from ponder.records.base import Record
from ponder.records.request import Task
from ponder.records.result import PathEntry

PASS_MARK = 0.8
"""What a score alone must reach."""


class Evaluation(Record):
    """An evaluator may give this, its fields as a dict, a bool, or a score from 0 to 1."""

    passed: bool
    score: float = Field(ge=0, le=1)
    feedback: str = ""

    @model_validator(mode="before")
    @classmethod
    def _filled_in(cls, given: Any) -> Any:
        if isinstance(given, bool | int | float):
            given = {"passed" if isinstance(given, bool) else "score": given}
        match given:
            case {"passed": bool(), "score": int() | float()}:
                return given
            case {"passed": bool(passed)}:
                return given | {"score": float(passed)}
            case {"score": int() | float() as score}:
                return {"passed": score >= PASS_MARK} | given
        return given


class EvaluationReply(Reply):
    feedback: Line = Field("", description="what is wrong or unsupported, if anything")
    passed: bool = Field(
        description="whether the answer is right and complete",
        validation_alias=AliasChoices("passed", "correct", "success"),
    )
    score: Share = Field(None, description="how good the answer is, from 0 to 1")


class ReflectionReply(Reply):
    prose_field = "reflection"

    reflection: Prose = Field(description="why it failed, and what to do differently")


class Episode(Finding):
    attempt: int
    answer: str | None
    """None if the attempt ran out of turns."""
    passed: bool
    score: float
    feedback: str


class Reflection(Finding):
    attempt: int
    reflection: str

    def note(self) -> str:
        return f"Attempt {self.attempt} failed. The lesson drawn from it: {self.reflection}"

    def path_entry(self) -> PathEntry:
        return PathEntry(step_number=self.step_number, type="thought", content=self.reflection)


@stage("evaluate", phase="result_evaluation")
def evaluate(engine: ReasoningEngine, task: Task, answer: str, path: list[PathEntry]) -> Evaluation:
    prompt = compose("evaluate", task, notes=[*_notes(path), f"Answer: {answer}"])
    reply = engine.call_llm(prompt, EvaluationReply, temperature=0)
    return Evaluation.model_validate(reply.model_dump())


@stage("evaluate_by_tool", phase="result_evaluation")
def evaluate_by_tool(engine: ReasoningEngine, task: Task, answer: str, tool: str) -> Evaluation:
    """A tool that fails, as a test runner does, fails the attempt with its error as feedback."""
    schemas = {each.name: each.parameters for each in engine.get_available_tools()}
    takes = schemas.get(tool, {}).get("properties", {})
    both = {"query": task.query, "answer": answer}
    given = {name: both[name] for name in both if name in takes or not takes}
    result = engine.call_tool(tool, given if "answer" in given else answer)
    if result.error_code == "tool_failed":
        return Evaluation(passed=False, score=0, feedback=result.error or "")
    try:
        return Evaluation.model_validate(result.value)
    except ValidationError as error:
        cause = result.error or f"its value is no bool, score or evaluation: {explain(error)}"
        raise PonderError("evaluator_failed", f"The evaluator {tool} failed: {cause}") from None


@stage("episode", phase="result_evaluation")
def record_episode(
    engine: ReasoningEngine,
    attempt: int,
    answer: str | None,
    evaluation: Evaluation,
    sources: Sequence[int],
) -> Episode:
    episode = Episode(attempt=attempt, answer=answer, **dict(evaluation))
    said = f"Attempt {attempt} {'passed' if episode.passed else 'failed'}."
    content = f"{said} {episode.feedback}".strip()
    data = episode.step_data() | {"confidence": episode.score}
    return episode.recorded_as(
        engine.add_step("evaluation", content, data=data, sources=sources, summary=said)
    )


@stage("reflect", phase="result_evaluation")
def reflect(
    engine: ReasoningEngine,
    task: Task,
    path: list[PathEntry],
    episode: Episode,
    earlier: Sequence[Reflection],
) -> Reflection:
    notes = [*(each.note() for each in earlier), *_notes(path)]
    prompt = compose("reflect", task, notes=notes, episode=episode)
    reply = engine.call_llm(prompt, ReflectionReply, temperature=0.5)
    reflection = Reflection(attempt=episode.attempt, reflection=reply.reflection)
    step = engine.add_thinking(
        reply.reflection,
        data=reflection.step_data(),
        sources=[episode.step_number],
        summary=f"Reflected on attempt {episode.attempt}.",
    )
    return reflection.recorded_as(step)


def _notes(path: list[PathEntry]) -> list[str]:
    return [f"{entry.type.title()}: {entry.content}" for entry in path]
