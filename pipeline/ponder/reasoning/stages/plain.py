"""Answers from the request alone."""

from ponder.reasoning.engine import ReasoningEngine
from ponder.reasoning.fields import Confidence, FinalReply
from ponder.reasoning.finding import Finding
from ponder.reasoning.grading.matching.answers import split_confidence
from ponder.reasoning.prompts import compose
from ponder.reasoning.stage import stage
from ponder.records.request import Task


class PlainReply(FinalReply):
    confidence: Confidence = None


class PlainAnswer(Finding):
    answer: str
    confidence: float | None
    """As the model stated it. There is nothing to derive a missing one from."""


@stage("plain")
def answer_plainly(engine: ReasoningEngine, task: Task) -> PlainAnswer:
    reply = engine.call_llm(
        compose("plain", task), PlainReply, temperature=0.3, max_tokens=8192, final=True
    )
    if reply.confidence is None:  # Prose may end with one.
        text, stated = split_confidence(reply.answer)
        reply = PlainReply.model_validate({"answer": text, "confidence": stated})
    answer = PlainAnswer(answer=reply.answer, confidence=reply.confidence)
    step = engine.add_synthesis(
        answer.answer, data=answer.step_data(), sources=[], summary="Answered in one call."
    )
    return answer.recorded_as(step)
