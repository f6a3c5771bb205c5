"""`ponder tools`, `approve`, `reject` and `tool-result`."""

import json
from typing import Any

from ponder.errors import PonderError
from ponder.records.decisions import Approval, ToolOutcome
from ponder.records.job import Job, Wait
from ponder.records.step import Step
from ponder_service.backend import Backend, connect
from ponder_service.cli import display
from ponder_service.cli.running import see_through
from ponder_service.terminal import print_json, print_rows, say


def list_tools(*, as_json: bool) -> None:
    with connect() as backend:
        listing = backend.tools()
    for fault in listing.unavailable:
        say(fault.message, "yellow")
    if as_json:
        print_json([tool.model_dump(mode="json") for tool in listing.data])
    else:
        print_rows([tool.model_dump(exclude={"parameters"}) for tool in listing.data])


def approve(prefix: str, which: str | None, fields: dict[str, Any], *, as_json: bool) -> int:
    return _decide(prefix, which, Approval.parse(fields), as_json)


def supply(prefix: str, which: str | None, fields: dict[str, Any], *, as_json: bool) -> int:
    return _decide(prefix, which, ToolOutcome.parse(fields), as_json)


def from_json(text: str, flag: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        message = f"{flag} is not valid JSON, where even text needs its quotes: {error}."
        raise PonderError("invalid_request", message) from None


def _decide(prefix: str, which: str | None, decision: Approval | ToolOutcome, as_json: bool) -> int:
    with connect() as backend:
        job = backend.find(prefix)
        if which is None and isinstance(decision, Approval) and _has_decided(backend, job):
            # Whoever typed this may have been looking at the earlier one.
            raise _name_one(job)
        wait = _chosen(job, which or "", approval=isinstance(decision, Approval))
        decided = backend.decide(job, wait.id, decision)
        return see_through(backend, decided, job.metrics.total_steps, as_json)


def _chosen(job: Job, prefix: str, *, approval: bool) -> Wait:
    alike = [wait for wait in job.waits if (wait.waiting_for == "approval") == approval]
    match [wait for wait in alike if str(wait.id).startswith(prefix.lower())]:
        case [wait]:
            return wait
        case []:
            what = "approval" if approval else "tool result"
            message = f"The job is {job.status}, and waits for no such {what}."
            raise PonderError("wait_not_found", "\n".join([message, *display.waits(job)]))
    raise _name_one(job)


def _has_decided(backend: Backend, job: Job) -> bool:
    codes = (step.data.get("code") for step in backend.steps(job.id) if isinstance(step, Step))
    return bool(job.waits) and not {"approved", "rejected", "expired"}.isdisjoint(map(str, codes))


def _name_one(job: Job) -> PonderError:
    return PonderError("ambiguous_wait", "\n".join(["Name one with --wait.", *display.waits(job)]))
