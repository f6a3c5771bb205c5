"""What is said about a job: a thought for each step, and the job's own facts for each phase."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ponder.records.job import Job
from ponder.records.step import HiddenStep, Phase, Step, kind_in
from ponder_service.acp.editor import Editor
from ponder_service.acp.record import Notes
from ponder_service.acp.updates.prose import readable
from ponder_service.acp.updates.tool_calls import is_tool_call

logger = logging.getLogger(__name__)

_CALLS = ("tool_call", "tool_result")
_COUNTED = ("model_calls", "tool_calls", "checks", "hidden")
_SHOWN_AS_TOOLS = ("approval_needed", "late_outcome")


@dataclass(frozen=True)
class ThoughtUpdate:
    text: str
    meta: dict[str, Any]


class Thoughts:
    def __init__(self, job: Job, editor: Editor) -> None:
        self._job, self._editor = job, editor
        self._stages: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._confidence: float | None = None
        self._latest = job.created_at

    def opening(self) -> Iterator[ThoughtUpdate]:
        notes = Notes.of(self._job)
        facts = dict(notes) | {"words": len(self._job.query.split())}
        for phase in ("prompt_analysis", "strategy_planning", "tool_selection"):
            yield from self._thought(phase, phase, facts)
        for problem in notes.problems:
            yield from self._thought("step", "tool_selection", {"text": problem})

    def of(self, step: Step | HiddenStep) -> list[ThoughtUpdate]:
        if isinstance(step, HiddenStep):
            self._counts["hidden"] += 1
            return []
        self._count(step)
        if not (template := self._template(step)):
            return []
        facts = {"step": step, "data": step.data, "text": readable(step.content)}
        return list(self._thought(template, step.phase, facts, step))

    def closing(self) -> Iterator[ThoughtUpdate]:
        """With the opening, this leaves no phase unspoken for, whatever the mode."""
        counts = {name: self._counts[name] for name in _COUNTED}
        facts = {**counts, "stages": Counter(self._stages.values()), "confidence": self._confidence}
        if not self._counts["decompositions"]:
            yield from self._thought("problem_decomposition", "problem_decomposition", facts)
        for phase in ("execution", "result_evaluation"):
            yield from self._thought(phase, phase, facts)

    def conclude(self, confidence: float | None) -> None:
        self._confidence = confidence

    def _count(self, step: Step) -> None:
        self._latest = step.created_at
        self._stages[step.stage] = kind_in(step.stage)
        if step.type == "tool_call":
            self._counts["tool_calls" if is_tool_call(step) else "model_calls"] += 1
        elif step.type not in (*_CALLS, "notice", "plan_status") and not step.is_model_thinking:
            self._counts["checks"] += step.phase == "result_evaluation"
            self._counts["decompositions"] += step.phase == "problem_decomposition"

    def _template(self, step: Step) -> str | None:
        verbosity = self._editor.preferences.verbosity
        if step.is_model_call and verbosity == "detailed":
            return "step_model_call" if step.type == "tool_call" else "step_model_reply"
        if step.type in (*_CALLS, "plan_status") or step.data.get("code") in _SHOWN_AS_TOOLS:
            return None
        if step.type == "synthesis":  # Its content is the answer, which is not a thought.
            return "step_brief" if verbosity == "detailed" else None
        if verbosity == "brief" or (step.visibility != "full" and not step.data):
            return "step_brief"
        own = f"step_{kind_in(step.stage)}"
        is_finding = step.type == "thinking" and not step.is_model_thinking
        return own if is_finding and own in self._editor.wording else "step"

    def _thought(
        self, template: str, phase: Phase, facts: dict[str, Any], step: Step | None = None
    ) -> Iterator[ThoughtUpdate]:
        job, preferences = self._job, self._editor.preferences
        if not preferences.shows(phase):
            return
        try:
            text = self._editor.wording.say(
                template, job=job, verbosity=preferences.verbosity, **facts
            )
        except Exception as error:
            logger.warning("A thought of job %s was not rendered: %r", job.id, error)
            text = step.summary if step else ""
        if text:
            yield ThoughtUpdate(text, meta_of(job, self._latest, phase, step))


def meta_of(job: Job, time: datetime, phase: Phase, step: Step | None) -> dict[str, Any]:
    """The record's own times, so that a replay says what was said at first."""
    context: dict[str, Any] = {"requestId": str(job.id), "mode": job.mode, "model": job.model}
    if step:
        context |= {"step": step.number, "stage": step.stage, "type": step.type}
    return {
        "phase": phase,
        "timestamp": time.isoformat(),
        "elapsedSeconds": round((time - job.created_at).total_seconds(), 3),
        "context": context,
    }
