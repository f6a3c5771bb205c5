"""Writes the answer, citing the steps that it rests on."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import AliasChoices, Field

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.fields import NUMERAL, FinalReply, Names
from ponder.reasoning.finding import Finding
from ponder.reasoning.grading.confidence import ConfidenceParts, from_observations
from ponder.reasoning.plans.plan import Plan
from ponder.reasoning.prompts import compose
from ponder.reasoning.stage import stage
from ponder.reasoning.stages.deliberation.metacognition import Review
from ponder.reasoning.stages.deliberation.plan_step import Outcome
from ponder.reasoning.stages.deliberation.thought import Thought
from ponder.records.request import Task


class AnswerReply(FinalReply):
    citations: Annotated[Names, NUMERAL] = Field(
        [],
        description="the numbers of the notes that it rests on",
        validation_alias=AliasChoices("citations", "sources"),
    )


class CitedAnswer(Finding):
    answer: str
    citations: list[int]
    """The numbers of the steps that the answer rests on."""
    citations_derived: bool
    """True where the model cited no real step, or none of the results, and all of them stand in."""
    confidence: float
    confidence_parts: ConfidenceParts


@stage("answer", phase="execution")
def write_answer(
    engine: ReasoningEngine,
    task: Task,
    thoughts: Sequence[Thought],
    plan: Plan | None,
    review: Review | None = None,
    *,
    results: Sequence[Outcome] = (),
    final: bool = True,
) -> CitedAnswer:
    basis: list[Thought | Plan | Outcome] = [*thoughts, *filter(None, [plan]), *results]
    citable = {str(finding.step_number): finding.step_number for finding in basis}
    prompt = compose(
        "answer",
        task,
        notes=(finding.note() for finding in basis),
        objections=review.objections if review else [],
        results=results,
        citable=citable,
    )
    reply = engine.call_llm(prompt, AnswerReply, temperature=0.3, max_tokens=8192, final=final)

    cited = {name: citable.get(cited_number(name)) for name in reply.citations}
    if unknown := [name for name, number in cited.items() if number is None]:
        engine.add_notice(
            "citations_dropped", f"Dropped citations that do not exist: {', '.join(unknown)}."
        )
    citations = {number for number in cited.values() if number is not None}
    grounds = {each.step_number for each in results or basis}
    derived = not citations & grounds
    unreviewed = ConfidenceParts(
        thought=thoughts[-1].confidence if thoughts else None,
        plan=plan.confidence if plan else None,
    )
    parts = review.confidence_parts if review else unreviewed
    if results:
        observed = from_observations([each.success for each in results])
        parts = parts.model_copy(update={"observed": observed})
    answer = CitedAnswer(
        answer=reply.answer,
        citations=sorted(citations | grounds if derived else citations),
        citations_derived=derived,
        confidence=parts.overall,
        confidence_parts=parts,
    )
    step = engine.add_synthesis(
        answer.answer,
        data=answer.step_data(),
        sources=answer.citations,
        summary=f"Answered, with confidence {answer.confidence:.2f}.",
    )
    return answer.recorded_as(step)


def cited_number(citation: str) -> str:
    """Models write a citation as 4, "[4]", "step 4" or "note 4"."""
    return found[1] if (found := re.fullmatch(r"\D*+(\d++)\D*+", citation)) else ""
