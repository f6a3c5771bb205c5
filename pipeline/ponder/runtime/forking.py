"""Gives a fork its parent's earlier stages, so that they are not paid for again."""

from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from ponder.errors import PonderError
from ponder.reasoning.chain import Step
from ponder.reasoning.replay import GiveUp
from ponder.runtime.advancing import replay_job
from ponder.store import feed, reading, stages
from ponder.store.jobs import JobRow
from ponder.store.stages import StageRow


def reuse(db: Connection, parent_id: UUID, fork: JobRow, first_to_run: str | None) -> None:
    """Copy the stages before `first_to_run`, as far as the fork's own strategy asks for them."""
    earlier = _before(stages.of_job(db, parent_id), first_to_run)
    reached: list[StageRow] = []
    with suppress(GiveUp):  # The fork's own run will say so.
        while found := [earlier[key] for key in replay_job(fork, reached).wanted if key in earlier]:
            reached += found

    # Calls stay with the job that paid for them, so the other steps get new numbers.
    keys = {stage.key for stage in reached}
    steps = [step for step in reading.steps_of(db, parent_id) if step.stage in keys]
    kept = [_detached(step) for step in steps if not step.is_model_call]
    numbers = {step.number: number for number, step in enumerate(kept, 1)}
    for position, stage in enumerate(reached):
        output = _renumbered(stage.output, numbers)
        stages.add_reused(db, fork.id, replace(stage, output=output), position=position)
    for step in kept:
        feed.add_step(
            db,
            fork.id,
            step.stage,
            **step.model_dump(include={"type", "phase", "visibility", "summary", "content"}),
            data=_renumbered(step.data, numbers),
            sources=[numbers[source] for source in step.sources if source in numbers],
        )


def _detached(step: Step) -> Step:
    """What a tool did is kept as a notice, because later steps cite it."""
    if step.correlation_id is None:
        return step
    data = step.data | {"code": f"reused_{step.type}"}
    return step.model_copy(update={"type": "notice", "data": data})


def _renumbered(fields: Any, numbers: dict[int, int]) -> Any:
    if not isinstance(fields, dict):
        return fields
    cited = {key: n for key, n in fields.items() if key.endswith("step_number") and type(n) is int}
    return fields | {key: numbers.get(number, 0) for key, number in cited.items()}


def _before(record: list[StageRow], name: str | None) -> dict[str, StageRow]:
    if name is None:
        return {}
    for position, stage in enumerate(record):
        if name in (stage.key, stage.kind):
            done = ("completed", "dropped")
            return {each.key: each for each in record[:position] if each.status in done}
    known = ", ".join(stage.key for stage in record[:50]) or "none"
    raise PonderError("invalid_request", f"stage: the job has no {name!r}. It has {known}.")
