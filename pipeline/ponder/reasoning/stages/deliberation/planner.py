"""Turns thoughts into a plan, or refines a plan."""

from collections.abc import Sequence
from statistics import fmean

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.grading.confidence import UNSUPPORTED
from ponder.reasoning.plans.draft import Draft
from ponder.reasoning.plans.plan import Plan
from ponder.reasoning.plans.reply import PlanReply, ToolPlanReply
from ponder.reasoning.prompts import Prompt, compose, render
from ponder.reasoning.stage import stage
from ponder.reasoning.stages.deliberation.plan_step import Outcome
from ponder.reasoning.stages.deliberation.thought import Thought
from ponder.records.request import Task
from ponder.records.text import counted

_TEMPERATURE = 0.4


@stage("planner", phase="problem_decomposition")
def make_plan(
    engine: ReasoningEngine,
    task: Task,
    thoughts: Sequence[Thought],
    *,
    previous: Plan | None = None,
    results: Sequence[Outcome] = (),
    issues: Sequence[str] = (),
    new_requirements: Sequence[str] = (),
) -> Plan:
    """Plan from `thoughts`, or refine the `previous` plan, which may have `results` already."""
    basis: list[Thought | Plan | Outcome] = [*thoughts, *filter(None, [previous]), *results]
    prompt = compose(
        "planner",
        task,
        notes=(finding.note() for finding in basis),
        tools=engine.get_available_tools(),
        previous=previous,
        results=results,
        issues=issues,
        new_requirements=new_requirements,
    )
    draft = _draft(engine, prompt, previous if results else None)
    reply, graph = draft.reply, draft.graph
    if graph.renumbered:
        engine.add_notice("steps_renumbered", " ".join(graph.renumbered))
    if graph.defects:
        repairs = map(" ".join, zip(graph.defects, graph.repairs, strict=True))
        engine.add_notice("plan_repaired", " ".join(["The plan was repaired in code.", *repairs]))

    mean = fmean(thought.confidence for thought in thoughts) if thoughts else None
    known = [confidence for confidence in (reply.confidence, mean) if confidence is not None]
    plan = Plan(
        **reply.model_dump(exclude={"steps", "confidence"}),
        steps=draft.steps(),
        confidence=min(known, default=UNSUPPORTED),
        confidence_derived=reply.confidence is None,
        revision=previous.revision + 1 if previous else 0,
    )
    size = counted(len(plan.steps), "step")
    step = engine.add_thinking(
        plan.outline,
        data=plan.step_data(),
        sources=[finding.step_number for finding in basis],
        summary=f"Planned {size}, with confidence {plan.confidence:.2f}.",
    )
    return plan.recorded_as(step)


def _draft(engine: ReasoningEngine, prompt: Prompt, begun: Plan | None) -> Draft:
    """A draft with defects is sent back once. After that, only its obstacles are refused."""
    shape = ToolPlanReply if prompt.task.tools else PlanReply
    completed = [step for step in begun.steps if step.status == "completed"] if begun else []

    def draft_of(reply: PlanReply) -> Draft:
        return Draft(reply, prompt.tools, completed)

    draft = draft_of(engine.call_llm(prompt, shape, temperature=_TEMPERATURE))
    if not (defects := draft.defects):
        return draft
    engine.add_notice("plan_sent_back", " ".join(["The plan was sent back.", *defects]))
    again = prompt.adding(render("planner_defects", defects=defects, steps=draft.reply.steps))
    return draft_of(
        engine.call_llm(
            again, shape, temperature=_TEMPERATURE, check=lambda r: draft_of(r).require_sound()
        )
    )
