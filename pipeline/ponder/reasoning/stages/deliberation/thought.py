"""One pass of thinking about a task."""

from collections.abc import Sequence

from pydantic import AliasChoices, Field

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.fields import Confidence, Line, Lines, Names, Prose, Reply, essentials
from ponder.reasoning.finding import Finding
from ponder.reasoning.grading.complexity import Complexity
from ponder.reasoning.grading.confidence import from_uncertainties
from ponder.reasoning.prompts import compose, render
from ponder.reasoning.stage import stage
from ponder.reasoning.stages.deliberation.complexity import score_task
from ponder.records.request import Task
from ponder.records.result import PathEntry

TEMPERATURES = (0.8, 0.6, 0.5)
"""By pass. Passes after the third stay at the last."""


class ThoughtReply(Reply):
    model_config = essentials("reasoning", "confidence")

    reasoning: Prose = Field(description="your analysis")
    approaches: Lines = Field([], description="ways to meet the request")
    constraints: Lines = Field([], description="limits that any answer must respect")
    assumptions: Lines = Field([], description="what you take for granted")
    uncertainties: Lines = Field([], description="what you still do not know")
    primary_approach: Line = Field("", description="the approach that you favour")
    key_insights: Lines = Field(
        [],
        description="what matters most",
        validation_alias=AliasChoices("key_insights", "insights"),
    )
    recommended_tools: Names = Field(
        [],
        description="names of available tools that would help",
        validation_alias=AliasChoices("recommended_tools", "tools"),
    )
    confidence: Confidence = None


class Thought(Finding):
    pass_number: int
    passes_planned: int
    complexity_score: float
    reasoning: str
    approaches: list[str]
    constraints: list[str]
    assumptions: list[str]
    uncertainties: list[str]
    primary_approach: str
    key_insights: list[str]
    recommended_tools: list[str]
    confidence: float
    confidence_derived: bool
    """True where the model stated none, and code derived it from the uncertainties."""

    def note(self) -> str:
        return render("thought_note", thought=self)

    def path_entry(self) -> PathEntry:
        return PathEntry(step_number=self.step_number, type="thought", content=self.reasoning)


@stage("thought", phase="strategy_planning")
def think(
    engine: ReasoningEngine,
    task: Task,
    complexity: Complexity | None = None,
    *,
    earlier: Sequence[Thought] = (),
    issues: Sequence[str] = (),
) -> Thought:
    """Think once more after the `earlier` passes. Without a `complexity`, one pass is planned."""
    number = len(earlier) + 1
    score = (complexity or score_task(engine, task)).score
    planned = complexity.passes if complexity else 1
    tools = engine.get_available_tools()
    prompt = compose(
        "thought",
        task,
        notes=(thought.note() for thought in earlier),
        score=score,
        number=number,
        planned=max(planned, number),
        previous=earlier[-1] if earlier else None,
        issues=issues,
        tools=tools,
    )
    reply = engine.call_llm(prompt, ThoughtReply, temperature=TEMPERATURES[:number][-1])

    known = {tool.name for tool in tools}
    if unknown := [name for name in reply.recommended_tools if name not in known]:
        engine.add_notice(
            "tools_dropped", f"Dropped recommended tools that do not exist: {', '.join(unknown)}."
        )
    derived = from_uncertainties(len(reply.uncertainties))
    thought = Thought(
        **reply.model_dump(exclude={"recommended_tools", "confidence"}),
        pass_number=number,
        passes_planned=planned,
        complexity_score=score,
        recommended_tools=[name for name in reply.recommended_tools if name in known],
        confidence=derived if reply.confidence is None else reply.confidence,
        confidence_derived=reply.confidence is None,
    )
    sources = [previous.step_number for previous in earlier]
    step = engine.add_thinking(
        thought.reasoning,
        data=thought.step_data(),
        sources=sources,
        summary=f"Thought pass {number}, with confidence {thought.confidence:.2f}.",
    )
    return thought.recorded_as(step)
