"""Completes a job whose strategy has returned: validates its result, and draws its graph."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection

from ponder.models.catalog import Catalog
from ponder.reasoning.grading.validator import Trace, discounted, validate
from ponder.reasoning.graph import graph_of
from ponder.reasoning.strategies.cascade import CascadeResult
from ponder.reasoning.strategies.cascade import cascade as built_in_cascade
from ponder.records.base import Fault
from ponder.records.result import PathEntry, Result, Violation
from ponder.records.step import Step
from ponder.records.text import nested_deeper_than
from ponder.runtime.guard import guarded
from ponder.runtime.routing import outcomes
from ponder.settings import Config
from ponder.store import chains
from ponder.store.postgres.database import Database
from ponder.store.postgres.statements import as_json
from ponder.store.work import feed, jobs, stages
from ponder.store.work.feed import NewStep
from ponder.store.work.jobs import JobRow

MAX_RESULT_CHARACTERS = 50_000_000
MAX_RESULT_DEPTH = 100

_PATH_TYPES = {"thinking": "thought", "tool_call": "action", "tool_result": "observation"}


@dataclass(frozen=True)
class Closing:
    """It calls nothing, so it is part of the job's last commit and needs no stage of its own."""

    job: JobRow
    result: Result
    """Plain data, with none of its strategy's own classes."""
    steps: list[Step]
    """Without the calls to models, which are in neither a path nor a graph."""
    violations: list[Violation]
    cascade: CascadeResult | None

    @classmethod
    def of(cls, database: Database, job: JobRow, returned: Result) -> Self:
        """Runs the result's serialisers and the rules, which may be users'. Raises `GiveUp`."""
        with database.statements() as db:
            steps = chains.steps_but_model_calls(db, job.id)
        with guarded("Turning the strategy's result into JSON"):
            result = _plain(returned)
            path = result.path if "path" in returned.model_fields_set else _path_of(steps)
        with guarded("A rule"):
            limit = job.options["max_unsupported_claims"]
            trace = Trace(
                task=job.task, path=path, answer=result.answer, max_unsupported_claims=limit
            )
            violations = validate(trace)
        is_built_in = job.strategy.function is built_in_cascade
        cascade = returned if is_built_in and isinstance(returned, CascadeResult) else None
        return cls(job, result.model_copy(update={"path": path}), steps, violations, cascade)

    @property
    def as_usual(self) -> Result | None:
        """The result if no stage was dropped, or None if there is more than that to record."""
        if self.cascade or self.violations:
            return None
        return _finished(self.result, self.steps, [], [])

    def record(self, db: Connection, catalog: Catalog, last_stage: str | None) -> None:
        job, result, steps, violations = self.job, self.result, self.steps, self.violations
        if self.cascade:
            result = result.model_copy(update=outcomes.record(db, catalog, job, self.cascade))
        if last_stage:
            answers = [step.number for step in steps if step.type == "synthesis"][-1:]
            added = [_add(db, catalog.config, job, last_stage, v, answers) for v in violations]
            steps = [*steps, *added]
            numbered = zip(violations, added, strict=True)
            violations = [each.model_copy(update={"step_number": s.number}) for each, s in numbered]
        feed.add_event(db, job.id, "reasoning.graph.updated")
        jobs.complete(db, job.id, _finished(result, steps, violations, stages.dropped(db, job.id)))


def _finished(
    result: Result, steps: Sequence[Step], violations: list[Violation], dropped: list[Fault]
) -> Result:
    additions = {
        "confidence": result.confidence and discounted(result.confidence, violations),
        "violations": violations,
        "reasoning_graph": graph_of(steps),
        "dropped": dropped,
    }
    return result.model_copy(update=additions)


def _plain(returned: Result) -> Result:
    """As every later reader will get it, so that none of them can fail on it."""
    stored = as_json(returned.model_dump(mode="json"))
    if len(stored) > MAX_RESULT_CHARACTERS:
        raise ValueError(f"it is over {MAX_RESULT_CHARACTERS:,} characters long.")
    if nested_deeper_than(MAX_RESULT_DEPTH, fields := json.loads(stored)):
        raise ValueError(f"it is nested over {MAX_RESULT_DEPTH} levels deep.")
    return Result.model_validate(fields)


def _add(
    db: Connection,
    config: Config,
    job: JobRow,
    stage: str,
    violation: Violation,
    sources: list[int],
) -> Step:
    step = NewStep(
        job_id=job.id,
        stage=stage,
        type="validation",
        phase="result_evaluation",
        visibility=config.visibility.of("validation"),
        summary=f"The rule {violation.rule} was broken.",
        content=violation.text,
        data=violation.model_dump(exclude={"step_number"}),
        sources=sources,
    )
    return feed.add_step(db, step)


def _path_of(steps: Sequence[Step]) -> list[PathEntry]:
    """For a strategy that gives none: every thought, and every action with its observation."""
    calls = {step.correlation_id: step.number for step in steps if step.type == "tool_call"}
    calls.pop(None, None)
    return [
        PathEntry(step_number=step.number, type=_PATH_TYPES[step.type], content=step.content)
        for step in sorted(steps, key=lambda step: calls.get(step.correlation_id, step.number))
        if step.type in _PATH_TYPES and not step.is_model_thinking
    ]
