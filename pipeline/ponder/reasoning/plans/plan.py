"""A plan, and how far it has been carried out."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field

from ponder.reasoning.finding import Finding
from ponder.reasoning.prompts import render
from ponder.records.base import Record
from ponder.records.result import PathEntry

StepStatus = Literal["pending", "in_progress", "completed", "failed", "skipped"]


class PlanStep(Record):
    id: str
    order: int
    description: str
    action: str
    tool: str | None = None
    parameters: dict[str, Any]
    """For a tool, its arguments, with any references as they were written."""
    expected_outcome: str
    dependencies: list[str]
    """IDs of steps that come before it."""
    status: StepStatus = "pending"


class Plan(Finding):
    goal: str
    steps: list[PlanStep]
    result: dict[str, Any] = Field(default_factory=dict)
    """By name, references to the results that the answer needs."""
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

    def with_statuses(self, statuses: Mapping[str, StepStatus]) -> Self:
        steps = [s.model_copy(update={"status": statuses.get(s.id, s.status)}) for s in self.steps]
        return self.model_copy(update={"steps": steps})

    def note(self) -> str:
        return render("plan_note", plan=self)

    def path_entry(self) -> PathEntry:
        return PathEntry(step_number=self.step_number, type="thought", content=self.outline)
