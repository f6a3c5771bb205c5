"""Turns thoughts into a plan, or refines a plan."""

import json
from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field, WithJsonSchema, model_validator

from ponder.reasoning.chain import PathEntry, Record
from ponder.reasoning.confidence import UNSUPPORTED
from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.fields import (
    NUMERAL,
    Confidence,
    Line,
    Lines,
    Names,
    Prose,
    Reply,
    Share,
    lines,
)
from ponder.reasoning.plan_graph import PlanGraph, arrange
from ponder.reasoning.prompts import compose, render
from ponder.reasoning.request import Task
from ponder.reasoning.stage import stage
from ponder.reasoning.stages.finding import Finding
from ponder.reasoning.stages.thought import Thought

MAX_STEPS = 200
_TEMPERATURE = 0.4


def _parameters(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        with suppress(ValueError):
            value = json.loads(value)
    match value:
        case dict():
            return value
        case list() if all(isinstance(pair, dict) and "name" in pair for pair in value):
            return {str(pair["name"]): pair.get("value") for pair in value}
    return {"input": value} if value else {}


# Strict structured output has no free-form objects, so the schema asks for pairs.
_PAIR = {"type": "object", "properties": {"name": {"type": "string"}, "value": {"type": "string"}}}
_Parameters = Annotated[
    dict[str, Any], BeforeValidator(_parameters), WithJsonSchema({"type": "array", "items": _PAIR})
]


class StepReply(Reply):
    id: Annotated[Line, NUMERAL] = Field(
        "", validation_alias=AliasChoices("id", "step_id", "step", "step_number")
    )
    description: Prose = Field(validation_alias=AliasChoices("description", "title", "task"))
    action: Line = Field("", description="one verb")
    parameters: _Parameters = Field({}, description="what the action needs, if anything")
    expected_outcome: Line = ""
    dependencies: Annotated[Names, NUMERAL] = Field(
        [],
        description="IDs of earlier steps",
        validation_alias=AliasChoices("dependencies", "depends_on"),
    )

    @model_validator(mode="before")
    @classmethod
    def _from_sentence(cls, value: Any) -> Any:
        match value:
            case str():
                return {"description": value}
            case {"id": str(sentence)} if " " in sentence and "description" not in value:
                return value | {"id": "", "description": sentence}
            case {"action": action}:
                return {"description": action} | value
        return value


def _steps(value: Any) -> Any:
    match value:
        case str():
            return lines(value)
        case {"description": _}:
            return [value]
        case dict():
            return [{"id": id} | s if isinstance(s, dict) else s for id, s in value.items()]
    return value


class PlanReply(Reply):
    goal: Prose = Field(
        description="what the plan achieves", validation_alias=AliasChoices("goal", "objective")
    )
    steps: Annotated[
        list[StepReply], Field(min_length=1, max_length=MAX_STEPS), BeforeValidator(_steps)
    ] = Field(validation_alias=AliasChoices("steps", "plan"))
    rationale: Line = Field("", description="why this plan")
    alternative_plans: Lines = Field(
        [],
        description="other plans worth knowing of, a sentence each",
        validation_alias=AliasChoices("alternative_plans", "alternatives"),
    )
    estimated_complexity: Share = Field(None, description="how hard to carry out, from 0 to 1")
    confidence: Confidence = None

    def graph(self) -> PlanGraph:
        return arrange([(step.id, step.dependencies) for step in self.steps])


class PlanStep(Record):
    id: str
    order: int
    description: str
    action: str
    parameters: dict[str, Any]
    expected_outcome: str
    dependencies: list[str]
    """IDs of steps that come before it."""
    status: Literal["pending"] = "pending"


class Plan(Finding):
    goal: str
    steps: list[PlanStep]
    rationale: str
    alternative_plans: list[str]
    estimated_complexity: float | None
    """From 0 to 1, or None where the model gave no estimate."""
    confidence: float
    """Never above the mean confidence of the thoughts behind the plan."""
    confidence_derived: bool
    """True where the model stated none, and the thoughts' mean stands in."""
    revision: int
    """0, and one more for each refinement."""

    @property
    def outline(self) -> str:
        return "\n".join([self.goal, *(f"{step.id}. {step.description}" for step in self.steps)])

    def note(self) -> str:
        return render("plan_note", plan=self)

    def path_entry(self) -> PathEntry:
        return PathEntry(step_number=self.step_number, type="thought", content=self.outline)


@stage("planner", phase="problem_decomposition")
def make_plan(
    engine: ReasoningEngine,
    task: Task,
    thoughts: Sequence[Thought],
    *,
    previous: Plan | None = None,
    issues: Sequence[str] = (),
    new_requirements: Sequence[str] = (),
) -> Plan:
    """Plan from `thoughts`, or refine the `previous` plan for `issues` and `new_requirements`."""
    basis: list[Thought | Plan] = [*thoughts, previous] if previous else [*thoughts]
    prompt = compose(
        "planner",
        task,
        notes=(finding.note() for finding in basis),
        previous=previous,
        issues=issues,
        new_requirements=new_requirements,
    )
    reply = engine.call_llm(prompt, PlanReply, temperature=_TEMPERATURE)
    if defects := reply.graph().defects:
        engine.add_notice("plan_sent_back", " ".join(["The plan was sent back.", *defects]))
        prompt = prompt.adding(render("planner_defects", defects=defects, steps=reply.steps))
        reply = engine.call_llm(prompt, PlanReply, temperature=_TEMPERATURE)

    mean = fmean(thought.confidence for thought in thoughts) if thoughts else None
    known = [confidence for confidence in (reply.confidence, mean) if confidence is not None]
    plan = Plan(
        **reply.model_dump(exclude={"steps", "confidence"}),
        steps=_sound_steps(engine, reply),
        confidence=min(known, default=UNSUPPORTED),
        confidence_derived=reply.confidence is None,
        revision=previous.revision + 1 if previous else 0,
    )
    sources = [finding.step_number for finding in basis]
    step = engine.add_thinking(
        plan.outline,
        data=plan.step_data(),
        sources=sources,
        summary=f"Planned {len(plan.steps)} steps, with confidence {plan.confidence:.2f}.",
    )
    return plan.recorded_as(step)


def _sound_steps(engine: ReasoningEngine, reply: PlanReply) -> list[PlanStep]:
    graph = reply.graph()
    if graph.renumbered:
        engine.add_notice("steps_renumbered", " ".join(graph.renumbered))
    if graph.defects:
        repairs = map(" ".join, zip(graph.defects, graph.repairs, strict=True))
        engine.add_notice("plan_repaired", " ".join(["The plan was repaired in code.", *repairs]))
    return [
        PlanStep(
            **reply.steps[position].model_dump(exclude={"id", "dependencies"}),
            id=graph.ids[position],
            order=order,
            dependencies=graph.dependencies[position],
        )
        for order, position in enumerate(graph.order, 1)
    ]
