"""Gives a fork its parent's earlier stages, so that they are not paid for again."""

from contextlib import suppress
from uuid import UUID

from sqlalchemy import Connection

from ponder.errors import PonderError
from ponder.reasoning.replay import GiveUp
from ponder.runtime.jobs.bookmarks import Bookmark
from ponder.store import attachments, chains
from ponder.store.work import feed, stages
from ponder.store.work.feed import NewStep
from ponder.store.work.jobs import JobRow
from ponder.store.work.stages import StageRow


def reuse(db: Connection, parent_id: UUID, fork: JobRow, first_to_run: str | None) -> None:
    """Copy the stages before `first_to_run`, as far as the fork's own strategy asks for them."""
    earlier = _before(stages.of_job(db, parent_id), first_to_run)
    reached: list[StageRow] = []
    with suppress(GiveUp):  # The fork's own run will say so.
        while found := [earlier[key] for key in _wanted(fork, reached) if key in earlier]:
            reached += found

    if reached:  # Their outputs may mention what their tools returned.
        attachments.share(db, parent_id, fork.id)
    for position, stage in enumerate(reached):
        stages.add_reused(db, fork.id, stage, position=position)
    # Outputs cite steps by number, so each step keeps its own, and nothing is left out between.
    keys, steps = {stage.key for stage in reached}, chains.steps_of(db, parent_id)
    last = max((step.number for step in steps if step.stage in keys), default=0)
    for step in steps[:last]:
        fields = step.model_dump(include={"type", "phase", "visibility", "summary", "content"})
        fields |= {"data": step.data, "sources": step.sources}
        if step.stage not in keys:
            said = "This was a step of a stage that the fork does not reuse."
            feed.add_notice(db, fork.id, reached[0].key, "not_reused", said, step.phase, "full")
            continue
        if step.correlation_id:  # A call stays with the job that paid for it.
            fields |= {"type": "notice", "data": step.data | {"code": "reused_call"}}
        feed.add_step(db, NewStep(job_id=fork.id, stage=step.stage, **fields))


def _wanted(fork: JobRow, reached: list[StageRow]) -> list[str]:
    return list(Bookmark(fork, reached).progress().wanted)


def _before(record: list[StageRow], name: str | None) -> dict[str, StageRow]:
    if name is None:
        return {}
    for position, stage in enumerate(record):
        if name in (stage.key, stage.kind):
            done = ("completed", "dropped")
            return {each.key: each for each in record[:position] if each.status in done}
    known = ", ".join(stage.key for stage in record[:50]) or "none"
    raise PonderError("invalid_request", f"stage: the job has no {name!r}. It has {known}.")
