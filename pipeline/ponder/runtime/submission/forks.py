"""Gives a fork its parent's earlier stages, so that they are not paid for again."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from ponder.errors import PonderError
from ponder.reasoning.replay import Replay
from ponder.reasoning.strategy import Strategy
from ponder.records.request import Task
from ponder.runtime.guard import guarded
from ponder.runtime.jobs.bookmarks import outputs_of
from ponder.store import attachments, chains
from ponder.store.work import feed, stages
from ponder.store.work.feed import NewStep
from ponder.store.work.stages import StageRow


def stages_before(record: list[StageRow], name: str | None) -> dict[str, StageRow]:
    """Those that were finished, before the first whose key or kind is `name`."""
    if name is None:
        return {}
    for position, stage in enumerate(record):
        if name in (stage.key, stage.kind):
            return {each.key: each for each in record[:position] if each.finished}
    known = ", ".join(stage.key for stage in record[:50]) or "none"
    raise PonderError("invalid_request", f"stage: the job has no {name!r}. It has {known}.")


def reusable(
    earlier: dict[str, StageRow], strategy: Strategy, task: Task, options: dict[str, Any]
) -> list[StageRow]:
    """As many of them as the fork's own strategy asks for."""
    reached: list[StageRow] = []
    # If the strategy fails, the fork's own run will say so.
    with suppress(PonderError), guarded("The strategy"):
        while earlier:
            wanted = Replay(strategy.start(task, options)).given(outputs_of(reached)).wanted
            if not (found := [earlier[key] for key in wanted if key in earlier]):
                break
            reached += found
    return reached


def reuse(db: Connection, parent_id: UUID, fork_id: UUID, reached: list[StageRow]) -> None:
    # Their outputs may mention what their tools returned.
    attachments.share(db, parent_id, fork_id)
    for position, stage in enumerate(reached):
        stages.add_reused(db, fork_id, stage, position=position)
    # Outputs cite steps by number, so each step keeps its own, and nothing is left out between.
    keys, steps = {stage.key for stage in reached}, chains.steps_of(db, parent_id)
    last = max((step.number for step in steps if step.stage in keys), default=0)
    for step in steps[:last]:
        fields = step.model_dump(include={"type", "phase", "visibility", "summary", "content"})
        fields |= {"data": step.data, "sources": step.sources}
        if step.stage not in keys:
            said = "This was a step of a stage that the fork does not reuse."
            feed.add_notice(db, fork_id, reached[0].key, "not_reused", said, step.phase, "full")
            continue
        if step.correlation_id:  # A call stays with the job that paid for it.
            fields |= {"type": "notice", "data": step.data | {"code": "reused_call"}}
        feed.add_step(db, NewStep(job_id=fork_id, stage=step.stage, **fields))
