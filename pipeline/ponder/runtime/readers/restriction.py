"""What is left of a job for a reader who may not see all of its steps.

Each record is built anew from the fields that are listed here, so a new field stays hidden until
it is listed too.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

from ponder.records.base import Fault
from ponder.records.job import ALONE, Job, Role, Wait
from ponder.records.reports.evidence import Call
from ponder.records.result import PathEntry, Result, Violation
from ponder.records.step import HiddenStep, Step

M = TypeVar("M", bound=BaseModel)

WITHHELD = "[hidden]"
FOR_APPROVERS = "for_approvers"
"""In the data of a step that asks for an approval or an answer: no rule restricts it."""

SHOWN: dict[type[BaseModel], list[str]] = {
    Job: [
        "id",
        "parent_id",
        "root_id",
        "tenant",
        "status",
        "waiting_for",
        "missing",
        "mode",
        "model",
        "query",
        "attachments",
        "options",
        "canned_tools",
        "user",
        "task_id",
        "agent_id",
        "metadata",
        "budget_usd",
        "on_budget",
        "deadline",
        "priority",
        "run",
        "metrics",
        "stages",
        "created_at",
        "finished_at",
        "pruned_at",
    ],
    Wait: [
        "id",
        "waiting_for",
        "tool",
        "stage",
        "step_number",
        "admin_only",
        "expires_at",
        "created_at",
    ],
    Step: [
        "id",
        "number",
        "stage",
        "type",
        "phase",
        "visibility",
        "summary",
        "sources",
        "correlation_id",
        "tokens",
        "cost_usd",
        "created_at",
    ],
    Call: [
        "id",
        "request_id",
        "stage",
        "kind",
        "tool",
        "model",
        "provider_model",
        "endpoint",
        "prompt_version",
        "temperature",
        "max_tokens",
        "status",
        "error_code",
        "input_tokens",
        "output_tokens",
        "cached_tokens",
        "cache_write_tokens",
        "reasoning_tokens",
        "reserved_usd",
        "cost_usd",
        "started_at",
        "finished_at",
    ],
    Result: ["confidence"],
    PathEntry: ["step_number", "type"],
    Violation: ["rule", "remedy", "penalty", "step_number"],
    Fault: ["code", "stage"],
}
"""The fields that hold no step's text."""

_PLAIN_FAULTS = [
    "approval_needed",
    "tool_result_needed",
    "outcome_unknown",
    "answer_needed",
    "question_expired",
    "sleeping",
    "child_unfinished",
    "budget_exceeded",
    "deadline_near",
    "deadline_exceeded",
    "interrupted",
    "worker_lost",
    "strategy_changed",
    "unknown_price",
    "missing_key",
]
"""Ponder words these itself, and quotes nothing in them."""
_FOR_ADMINS = "Only an admin can read the cause, because it may quote a restricted step."


def bare(record: M, **treated: Any) -> M:
    kind = type(record)
    return kind(**{name: getattr(record, name) for name in SHOWN[kind]}, **treated)


def step_shown(step: Step) -> Step | HiddenStep:
    if step.visibility == "hidden":
        return HiddenStep(number=step.number)
    return step if step.visibility == "full" else bare(step, content=step.summary, data={})


def fault_shown(fault: Fault) -> Fault:
    return fault if fault.code in _PLAIN_FAULTS else bare(fault, message=_FOR_ADMINS)


@dataclass(frozen=True)
class Restriction:
    """Of one job, for one reader."""

    role: Role
    steps: Mapping[int, Step]
    """All of them, whole."""
    spread: bool
    """Whether the job's stages have read restricted text, and may have put it anywhere."""
    sealed: bool
    """Whether it is the child of such a job, so that its request and answer are not shown."""
    shows: Collection[str]
    """What its strategy has declared of its result."""

    def job(self, job: Job) -> Job:
        shown = bare(
            job,
            waits=list(map(self._wait, job.waits)),
            result=job.result and self._result(job.result, is_alone=job.mode in ALONE),
            error=job.error and fault_shown(job.error),
        )
        if not self.sealed:
            return shown
        graph = shown.result and shown.result.reasoning_graph
        result = job.result and bare(job.result, answer=WITHHELD, reasoning_graph=graph)
        request: dict[str, Any] = {"query": WITHHELD, "attachments": [], "options": {}}
        return shown.model_copy(update=request | {"result": result})

    def _wait(self, wait: Wait) -> Wait:
        """Whoever is to run or approve a tool must see its arguments, and likewise a question."""
        step = self.steps.get(wait.step_number)
        acts = wait.waiting_for == "tool_result" or (step and step.data.get(FOR_APPROVERS))
        shown = self._is_full(wait.step_number) or (acts and self.role != "viewer")
        said = ("arguments", "question", "answer_schema")
        return bare(wait, **{name: getattr(wait, name) if shown else None for name in said})

    def _result(self, result: Result, *, is_alone: bool) -> Result:
        own, answer, path = result.model_extra or {}, result.answer, result.path
        if self.spread:
            path = [bare(entry, content=self._text(entry.step_number)) for entry in path]
            shows = self.shows if is_alone else {*self.shows, "output"}
            own = {name: self._own(value, name, shows) for name, value in own.items()}
            if is_alone:
                findings = (n for n, step in self.steps.items() if step.type == "thinking")
                answer = self._text(max(findings, default=0))
        unseen = [number for number in self.steps if not self._is_full(number)]
        return bare(
            result,
            **own,
            answer=answer,
            path=path,
            violations=[
                each if self._is_full(each.step_number) else bare(each, message=WITHHELD)
                for each in result.violations
            ],
            reasoning_graph=result.reasoning_graph and result.reasoning_graph.without(set(unseen)),
            dropped=list(map(fault_shown, result.dropped)),
        )

    def _own(self, value: Any, name: str, shows: Collection[str]) -> Any:
        """A field of the mode's own keeps what is declared, and what a full step holds too."""
        if name in shows:
            return value
        match value:
            case list():
                return [self._own(item, name, shows) for item in value]
            case dict():
                declared = {
                    key: self._own(item, f"{name}.{key}", shows)
                    for key, item in value.items()
                    if any(f"{each}.".startswith(f"{name}.{key}.") for each in shows)
                }
                return self._finding(value) | declared
        return WITHHELD if isinstance(value, str) else None

    def _finding(self, value: dict[str, Any]) -> dict[str, Any]:
        number = value.get("step_number")
        if not isinstance(number, int) or number not in self.steps:
            return {}
        if self._is_full(number):
            return {"step_number": number, **self.steps[number].data}
        return {"step_number": number, "summary": self._text(number)}

    def _text(self, number: int) -> str:
        step = self.steps.get(number)
        return shown.content if step and isinstance(shown := step_shown(step), Step) else WITHHELD

    def _is_full(self, number: int) -> bool:
        return number in self.steps and self.steps[number].visibility == "full"
