"""Decides how many thought passes a task deserves."""

from pydantic import Field

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.fields import Line, Reply, Score
from ponder.reasoning.grading.complexity import Complexity, assess_complexity, passes_for
from ponder.reasoning.prompts import compose
from ponder.reasoning.stage import stage
from ponder.records.request import Task


class ComplexityReply(Reply):
    reasoning: Line = Field("", description="what makes the request easy or hard")
    score: Score = Field(description="from 0 to 1")


@stage("complexity", phase="prompt_analysis")
def assess(
    engine: ReasoningEngine, task: Task, *, passes: int | None = None, ask_model: bool = False
) -> Complexity:
    """Score the task by its text, averaged with the model's own score if `ask_model` is set."""
    complexity = score_task(engine, task)
    if ask_model:
        reply = engine.call_llm(compose("complexity", task), ComplexityReply, temperature=0)
        shares = complexity.factors | {"model_assessment": reply.score}
        score = round((complexity.score + reply.score) / 2, 4)
        factors = {name: round(share / 2, 4) for name, share in shares.items()}
        complexity = Complexity(score=score, passes=passes_for(score), factors=factors)
    if passes:
        complexity = complexity.model_copy(update={"passes": passes})

    factors = complexity.factors
    named = ", ".join(sorted(factors, key=factors.__getitem__, reverse=True)).replace("_", " ")
    engine.add_thinking(
        f"Complexity {complexity.score:.2f} ({named}). "
        f"Thought passes: {complexity.passes}{', as the request says' if passes else ''}.",
        data=complexity,
        summary=f"Scored the complexity at {complexity.score:.2f}.",
    )
    return complexity


def score_task(engine: ReasoningEngine, task: Task) -> Complexity:
    tools = len(engine.get_available_tools())
    return assess_complexity(task.query, history=task.history, tools=tools)
