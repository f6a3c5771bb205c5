"""The one way in which a tool is run.

Each move is decided from the ledger, and a call has its row before the tool is reached. So
whichever worker comes next sees an attempt with no outcome, and never repeats a side effect.
"""

import json
import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID, uuid5

from sqlalchemy import Connection

from ponder.errors import suggestion
from ponder.records.schemas.parameters import fit_arguments, require_valid
from ponder.records.step import Step
from ponder.records.tools import Action, ToolResult, match_tool, shown
from ponder.redaction import scrubbed
from ponder.runtime import traces
from ponder.runtime.stage import files
from ponder.runtime.stage.abort import outcome_of
from ponder.runtime.stage.budget import afford_tool
from ponder.runtime.stage.journal import Journal
from ponder.runtime.stage.signals import Postponed, Suspended
from ponder.runtime.stage.tools.approvals import approved_action
from ponder.runtime.stage.tools.uses import Uses
from ponder.settings.tools import ToolConfig
from ponder.store import chains
from ponder.store.costs import ledger, tool_calls
from ponder.store.costs.ledger import CallOutcome
from ponder.store.costs.tool_calls import ToolCallRow, ToolOpening
from ponder.store.work import waits
from ponder.store.work.waits import NewWait
from ponder.tools.canned import rehearsed
from ponder.tools.tool import Tool, ToolContext, ToolFailed
from ponder.tools.toolbox import Offer

logger = logging.getLogger(__name__)

_MAX_BACKOFF_SECONDS = 60
_GRACE_SECONDS = 1
"""A tool that keeps its own time limit gets this long to say so."""


@dataclass
class ToolUse:
    """One `call_tool`, over as many attempts, waits and workers as it takes."""

    journal: Journal
    uses: Uses
    action: Action
    sources: Sequence[int]
    _misses: int = 0

    def __post_init__(self) -> None:
        self._slot = self.uses.claim(self.action)
        self.operation = self._slot.operation

    def finish(self, offer: Offer) -> ToolResult:
        result = None if self._slot.is_new else self._recorded()
        if result is None:
            self._attempt(offer)
            result = self._recorded()
        if result is None:
            backoff = min(2.0 ** (self._misses - 1), _MAX_BACKOFF_SECONDS)
            raise Postponed(backoff * random.uniform(0.5, 1))
        return result

    def _recorded(self) -> ToolResult | None:
        """The result, or None if the tool may be attempted. Suspends the stage if neither."""
        journal = self.journal
        with journal.holding() as db:
            own = {"stage": self._slot.stage, "operation": self.operation}
            calls = tool_calls.find(db, journal.job.id, **own)
            final = next((call for call in reversed(calls) if call.final), None)
            steps = chains.steps_of_call(db, final.id) if final else {}
            must_wait = final is None and bool(calls) and self._waits_on(db, calls[-1])
        if must_wait:
            raise Suspended
        self._misses = sum(call.error_code not in ledger.INTERRUPTIONS for call in calls)
        return self._result(final, steps) if final else None

    def _waits_on(self, db: Connection, call: ToolCallRow) -> bool:
        if earlier := waits.find(db, self.journal.job.id, id=call.id):
            return earlier[0].decision is None
        if call.safety != "effect" or call.status == "failed":
            return False
        self._wait(db, chains.steps_of_call(db, call.id)["tool_call"], "operator")
        return True

    def _attempt(self, offer: Offer) -> None:
        journal, config, action = self.journal, ToolConfig(), self.action
        try:
            real = look_up(offer, action.tool)
            if (tool := rehearsed(real, journal.job.rehearsal)) is not real:
                journal.note_once("canned_result", f"{tool.name} gives canned results in this job.")
            config = tool.config
            action = Action(tool=tool.name, arguments=action.arguments)
            action = Action(tool=tool.name, arguments=_checked(tool, action.arguments))
            if self._slot.is_new and (config.safety != "read" or config.approval):
                self.uses.require_unchanged(tool.name)
            action = approved_action(journal, self.operation, self.action.digest, tool, action)
        except ToolFailed as refusal:
            with journal.holding() as db:
                call_id = _id_of(self._open(db, action))
                visibility = journal.visibility("tool_result", action.tool)
                ledger.close_call(db, call_id, self._failure(refusal, config), visibility)
            return

        journal.abort.check()
        with journal.holding() as db:
            own = {"stage": journal.lease.key, "operation": self.operation}
            if journal.is_rerun and tool_calls.find(db, journal.job.id, **own, final=True):
                return  # A late outcome has come since the ledger was read.
            if tool.run is None:
                self._wait(db, self._open(db, action), "tool_result")
                return
            afford_tool(db, journal.runtime.catalog, journal.job, tool, journal.invocation)
            call_id = _id_of(self._open(db, action, config))
        if self._misses:
            journal.runtime.meter.count("retries", "tool")
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool.name,
            "gen_ai.tool.call.id": str(call_id),
            "gen_ai.tool.call.arguments": journal.traced(lambda: action.arguments),
        }
        with traces.span(f"execute_tool {tool.name}", attributes):
            try:
                value, attached = files.keep_from(journal, self._run(tool, action, call_id))
                outcome = tool_calls.succeeded(value, config.cost_usd)
            except ToolFailed as error:
                outcome, attached = self._failure(error, config), []
            journal.close_tool_call(call_id, outcome, tool.name, attached)

    def _run(self, tool: Tool, action: Action, call_id: UUID) -> Any:
        journal, seconds = self.journal, tool.config.timeout_seconds
        key = uuid5(journal.job.id, self._slot.identity)
        context = ToolContext(journal.job.id, journal.job.user.tenant, str(key))
        assert tool.run
        assert isinstance(action.arguments, dict)
        running = journal.runtime.toolbox.start(tool.run(action.arguments, context))
        if tool.config.safety != "effect":  # To stop an effect midway would only hide its outcome.
            journal.abort.watch(call_id, running)
        else:
            journal.abort.spare(running)
        try:
            grace = _GRACE_SECONDS if tool.kind in ("sql", "sandbox") else 0
            return outcome_of(running, seconds + grace)
        except TimeoutError:
            running.cancel()
            message = f"The tool gave no result in {seconds:g} s."
            raise ToolFailed("tool_timeout", message, ran="maybe", retryable=True) from None
        except ToolFailed:
            raise
        except Exception as error:
            logger.exception("Tool %s raised in job %s.", tool.name, journal.job.id)
            message = f"Running the tool raised {type(error).__name__}."
            raise ToolFailed("tool_failed", message, ran="maybe") from None

    def _failure(self, error: ToolFailed, config: ToolConfig) -> CallOutcome:
        if config.safety == "effect" and error.ran != "no":
            final = error.ran == "yes"
        else:
            final = not error.retryable or self._misses + 1 >= config.max_attempts
        cost = {"yes": config.cost_usd, "no": Decimal(0), "maybe": None}[error.ran]
        return tool_calls.failed(error.code, scrubbed(error.message), cost, final=final)

    def _open(self, db: Connection, action: Action, running: ToolConfig | None = None) -> Step:
        journal = self.journal
        opening = ToolOpening(
            operation=self.operation,
            run=journal.job.run,
            asked=self.action.digest,
            safety=running.safety if running else None,
            reserved_usd=running.cost_usd if running else None,
        )
        return tool_calls.open_call(
            db,
            journal.lease,
            action,
            opening,
            phase=journal.phase,
            visibility=journal.visibility("tool_call", action.tool),
            sources=list(self.sources),
        )

    def _wait(
        self, db: Connection, call: Step, waiting_for: Literal["tool_result", "operator"]
    ) -> None:
        wait = NewWait(
            id=_id_of(call),
            operation=self.operation,
            waiting_for=waiting_for,
            asked=self.action.digest,
            tool=call.data["tool"],
            arguments=call.data["arguments"],
            step_number=call.number,
            admin_only=waiting_for == "operator",
        )
        waits.add(db, self.journal.lease, wait)

    def _result(self, call: ToolCallRow, steps: dict[str, Step]) -> ToolResult:
        success, told = call.status == "settled", steps["tool_result"]
        if told.data["status"] != call.status:  # That step was written before this was known.
            told = self.journal.add_step(
                "notice",
                shown(call.value) if success else call.error_message or "",
                data={"code": "late_outcome", "tool": call.tool, "status": call.status},
                sources=[told.number],
                summary=f"The outcome of {call.tool} came late: {call.status}.",
                visibility=self.journal.visibility("tool_result", call.tool),
            )
        return ToolResult(
            success=success,
            value=call.value,
            error=call.error_message,
            error_code=call.error_code,
            action=call.action,
            call_step=steps["tool_call"],
            result_step=told,
        )


def look_up(offer: Offer, name: str) -> Tool:
    if known := match_tool(name, offer.tools):
        return offer.tools[known]
    if why := offer.missing.get(name) or offer.missing.get(name.partition(".")[0]):
        raise ToolFailed(why.code, why.message, ran="no", retryable=why.retryable)
    names = f"The tools are {', '.join(offer.tools)}." if offer.tools else "This job has no tools."
    message = f"There is no tool {name!r}. {names}{suggestion(name, offer.tools)}"
    raise ToolFailed("unknown_tool", message, ran="no")


def _checked(tool: Tool, given: dict[str, Any] | str) -> dict[str, Any]:
    try:
        return require_valid(tool.parameters, fit_arguments(tool.parameters, given))
    except ValueError as error:
        schema = json.dumps(tool.parameters, ensure_ascii=False)[:2000]
        message = f"Bad arguments for {tool.name}: {error}. Its schema is {schema}"
        raise ToolFailed("invalid_arguments", message, ran="no") from None


def _id_of(call: Step) -> UUID:
    assert call.correlation_id
    return call.correlation_id
