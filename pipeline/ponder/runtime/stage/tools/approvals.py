"""Holds a use of a tool until a person has approved it."""

from uuid import uuid4

from sqlalchemy import Connection

from ponder.records.tools import Action
from ponder.runtime.readers.restriction import FOR_APPROVERS
from ponder.runtime.stage.journal import Journal
from ponder.runtime.stage.signals import Suspended
from ponder.store.costs import tool_calls
from ponder.store.work import feed, waits
from ponder.store.work.waits import NewWait
from ponder.tools.tool import Tool, ToolFailed


def approved_action(
    journal: Journal, operation: int, digest: str, tool: Tool, action: Action
) -> Action:
    """The action as it may be run. Suspends the stage until that is known."""
    is_repeat = journal.job.may_repeat or journal.invocation.failed_tries
    may_repeat = is_repeat and tool.config.safety == "effect"
    if not (tool.config.approval or may_repeat or journal.is_rerun):
        return action
    with journal.holding() as db:
        own = {"stage": journal.lease.key, "operation": operation, "waiting_for": "approval"}
        asked = waits.find(db, journal.job.id, **own)
        if not asked:
            doubt = _doubt(db, journal, action) if may_repeat else None
            if not (tool.config.approval or doubt):
                return action
            why = f", because {doubt}." if doubt else "."
            _ask(db, journal, operation, digest, tool, action, f"{action} needs approval{why}")
    if not asked or (wait := asked[0]).decision is None:
        raise Suspended
    if wait.decision == "expired":
        raise ToolFailed("approval_expired", "Nobody approved this in time.", ran="no")
    if wait.decision == "rejected":
        reason = f": {wait.reason}" if wait.reason else "."
        raise ToolFailed("approval_rejected", f"A person rejected this{reason}", ran="no")
    if wait.tool != tool.name:  # The name has come to mean another tool since it was approved.
        raise ToolFailed("unknown_tool", f"{wait.tool} is no longer offered.", ran="no")
    edited = wait.edited_arguments
    return Action(tool=wait.tool, arguments=wait.arguments if edited is None else edited)


def _doubt(db: Connection, journal: Journal, action: Action) -> str | None:
    """Why this side effect may be a second one."""
    job, tries = journal.job, journal.invocation.failed_tries
    if tries and tool_calls.is_in_doubt(db, job.id, tries, action.tool):
        return "an earlier try at this stage may have run that tool"
    relative = job.may_repeat and tool_calls.run_by_a_relative(db, job.id, action)
    return f"job {relative} has done the same" if relative else None


def _ask(
    db: Connection,
    journal: Journal,
    operation: int,
    digest: str,
    tool: Tool,
    action: Action,
    said: str,
) -> None:
    assert isinstance(action.arguments, dict)
    wait_id, rules = uuid4(), journal.runtime.config.visibility
    visibility = rules.of("tool_call", tool.name)
    inherits = {FOR_APPROVERS: True} if rules.restricts and not visibility else {}
    step = feed.add_notice(
        db,
        journal.job.id,
        journal.lease.key,
        "approval_needed",
        said,
        journal.phase,
        visibility,
        summary=f"{tool.name} needs approval.",
        data={"id": str(wait_id), **action.model_dump(), **inherits},
    )
    wait = NewWait(
        id=wait_id,
        operation=operation,
        waiting_for="approval",
        asked=digest,
        tool=tool.name,
        arguments=action.arguments,
        parameters=tool.parameters,
        step_number=step.number,
        admin_only=tool.config.approval == "admin",
    )
    waits.add(db, journal.lease, wait, seconds=tool.config.approval_expiry_seconds)
