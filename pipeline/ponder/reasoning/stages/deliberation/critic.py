"""Criticises a plan through one lens."""

import re
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.fields import Lines, Reply
from ponder.reasoning.finding import Finding
from ponder.reasoning.plans.plan import Plan
from ponder.reasoning.prompts import compose
from ponder.reasoning.stage import stage
from ponder.records.request import Task

Lens = Literal["feasibility", "completeness", "risk"]
Verdict = Literal["accept", "revise"]

LENSES: tuple[Lens, ...] = ("feasibility", "completeness", "risk")

# Only the opening words count, so "not acceptable" is never read as "accept".
_VERDICTS = {
    "accept": re.compile(r"\W*(?:accept|approve|pass)", re.IGNORECASE),
    "revise": re.compile(r"\W*(?:(?:needs?|requires?)[ _-])?(?:revis|reject|fail)", re.IGNORECASE),
}


def _verdict(value: Any) -> Any:
    """A reply that names both verdicts is passed on, to be refused."""
    if {"accept", "revise"} <= set(re.findall(r"\w+", str(value).lower())):
        return value
    return next((verdict for verdict, words in _VERDICTS.items() if words.match(str(value))), value)


class CritiqueReply(Reply):
    issues: Lines = Field(
        [],
        description="concrete faults in the plan, if any",
        validation_alias=AliasChoices("issues", "problems", "concerns"),
    )
    verdict: Annotated[Verdict, BeforeValidator(_verdict)]


class Critique(Finding):
    lens: Lens
    verdict: Verdict
    issues: list[str]
    plan_revision: int

    @property
    def text(self) -> str:
        return "\n- ".join([f"On {self.lens}: {self.verdict}.", *self.issues])

    @property
    def objections(self) -> list[str]:
        if self.verdict == "accept":
            return []
        issues = self.issues or ["asked for a revision without naming an issue"]
        return [f"{self.lens}: {issue}" for issue in issues]


@stage("critic", phase="result_evaluation")
def criticise(engine: ReasoningEngine, task: Task, plan: Plan | None, lens: Lens) -> Critique:
    """With no `plan`, the query itself is the plan to criticise."""
    notes = [plan.note()] if plan else []
    prompt = compose("critic", task, notes=notes, tools=engine.get_available_tools(), lens=lens)
    reply = engine.call_llm(prompt, CritiqueReply, temperature=0.3)
    revision = plan.revision if plan else 0
    critique = Critique(**reply.model_dump(), lens=lens, plan_revision=revision)
    step = engine.add_thinking(
        critique.text,
        data=critique.step_data(),
        sources=[plan.step_number] if plan else [],
        summary=f"Judged the plan's {lens}: {reply.verdict}.",
    )
    return critique.recorded_as(step)
