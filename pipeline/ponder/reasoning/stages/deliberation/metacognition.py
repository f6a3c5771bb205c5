"""Decides whether a plan is good enough to answer from. It calls no model."""

from collections.abc import Sequence
from typing import Literal

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.finding import Finding
from ponder.reasoning.grading.confidence import ConfidenceParts
from ponder.reasoning.plans.plan import Plan
from ponder.reasoning.stage import stage
from ponder.reasoning.stages.deliberation.critic import Critique
from ponder.reasoning.stages.deliberation.thought import Thought
from ponder.records.result import PathEntry
from ponder.records.text import counted


class Review(Finding):
    decision: Literal["stop", "revise"]
    reason: str
    objections: list[str]
    confidence_parts: ConfidenceParts

    def path_entry(self) -> PathEntry:
        return PathEntry(step_number=self.step_number, type="thought", content=self.reason)


@stage("metacognition", phase="result_evaluation")
def review_plan(
    engine: ReasoningEngine,
    thoughts: Sequence[Thought],
    plan: Plan,
    critiques: Sequence[Critique],
    min_confidence: float,
    max_revisions: int,
) -> Review:
    objecting = sum(critique.verdict == "revise" for critique in critiques)
    parts = ConfidenceParts(
        thought=thoughts[-1].confidence if thoughts else None,
        plan=plan.confidence,
        objecting=objecting / len(critiques),
    )
    doubts = []
    if objecting:
        doubts.append(f"{objecting} of {counted(len(critiques), 'critic')} asked for a revision")
    if parts.overall < min_confidence:
        doubts.append(f"confidence {parts.overall:.2f} is under {min_confidence:.2f}")

    revise = bool(doubts) and plan.revision < max_revisions
    if revise:
        reason = f"Thinking again: {', and '.join(doubts)}."
    elif doubts:
        reason = f"Stopping at the revision limit of {max_revisions}: {', and '.join(doubts)}."
    else:
        reason = f"Stopping: every critic accepts the plan, at confidence {parts.overall:.2f}."
    review = Review(
        decision="revise" if revise else "stop",
        reason=reason,
        objections=[objection for critique in critiques for objection in critique.objections],
        confidence_parts=parts,
    )
    sources = sorted(finding.step_number for finding in (*thoughts[-1:], plan, *critiques))
    step = engine.add_thinking(reason, data=review.step_data(), sources=sources, summary=reason)
    return review.recorded_as(step)
