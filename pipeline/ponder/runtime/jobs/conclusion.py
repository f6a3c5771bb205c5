"""Completes a job whose strategy has returned: validates its result, and draws its graph."""

from collections.abc import Sequence

from sqlalchemy import Connection

from ponder.reasoning.grading.validator import Trace, discounted, validate
from ponder.reasoning.graph import graph_of
from ponder.records.result import PathEntry, Result, Violation
from ponder.records.step import Step
from ponder.settings import Config
from ponder.store import chains
from ponder.store.work import feed, jobs, stages
from ponder.store.work.feed import NewStep
from ponder.store.work.jobs import JobRow

_PATH_TYPES = {"thinking": "thought", "tool_call": "action", "tool_result": "observation"}


def complete(
    db: Connection, config: Config, job: JobRow, result: Result, last_stage: str | None
) -> None:
    """It calls nothing, so it is part of the job's last commit and needs no stage of its own."""
    steps = chains.steps_of(db, job.id)
    path = result.path if "path" in result.model_fields_set else _path_of(steps)
    trace = Trace(
        task=job.task,
        path=path,
        answer=result.answer,
        max_unsupported_claims=job.options["max_unsupported_claims"],
    )
    violations = validate(trace)
    if last_stage:
        answers = [step.number for step in steps if step.type == "synthesis"][-1:]
        added = [_add(db, config, job, last_stage, each, answers) for each in violations]
        steps += added
        numbered = zip(violations, added, strict=True)
        violations = [each.model_copy(update={"step_number": s.number}) for each, s in numbered]
    additions = {
        "path": path,
        "confidence": result.confidence and discounted(result.confidence, violations),
        "violations": violations,
        "reasoning_graph": graph_of(steps),
        "dropped": stages.dropped(db, job.id),
    }
    feed.add_event(db, job.id, "reasoning.graph.updated")
    jobs.complete(db, job.id, result.model_copy(update=additions))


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
        if step.type in _PATH_TYPES and not (step.is_model_call or step.is_model_thinking)
    ]
