"""A plan as a model writes it."""

import json
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field, WithJsonSchema, model_validator

from ponder.reasoning.fields import (
    NUMERAL,
    Confidence,
    Line,
    Lines,
    Names,
    Prose,
    Reply,
    Share,
    essentials,
    lines,
)

MAX_STEPS = 200
_LONGEST_ID = 200
"""An ID is repeated in the sentence for each defect, and in each step that depends on it."""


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
    model_config = essentials("description")

    id: Annotated[Line, NUMERAL] = Field(
        "",
        max_length=_LONGEST_ID,
        validation_alias=AliasChoices("id", "step_id", "step", "step_number"),
    )
    description: Prose = Field(validation_alias=AliasChoices("description", "title", "task"))
    action: Line = Field("", description="one verb")
    parameters: _Parameters = Field(
        {},
        description="what the action needs, if anything",
        validation_alias=AliasChoices("parameters", "arguments", "args"),
    )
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
            case {"action": action} | {"tool": action}:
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
    model_config = essentials("goal", "steps", "confidence")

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


class ToolStepReply(StepReply):
    model_config = essentials("id", "description", "parameters", "dependencies", "tool")

    tool: Line = Field("", description="the name of the tool that it calls, or empty")


class ToolPlanReply(PlanReply):
    """For a job with tools."""

    steps: Annotated[
        list[ToolStepReply], Field(min_length=1, max_length=MAX_STEPS), BeforeValidator(_steps)
    ] = Field(validation_alias=AliasChoices("steps", "plan"))  # type: ignore[assignment]
    result: _Parameters = Field({}, description="references to the results that the answer needs")
