"""How jobs and their steps look in a terminal."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from rich.table import Column, Table
from rich.text import Text

from ponder.records.job import Job, Wait
from ponder.records.step import HiddenStep, Step
from ponder.records.text import counted
from ponder_service.terminal import err, one_line, out, plain, usd

_PROGRESS_CHARACTERS = 240
_COMMANDS = {
    "approval": ["approve {} [--arguments JSON]", "reject {} --reason TEXT"],
    "tool_result": ["tool-result {} (--value JSON | --error TEXT)"],
    "operator": ["tool-result {} (--value JSON | --error TEXT | --retry)"],
    "answer": ["answer {} TEXT"],
}


def print_progress(step: Step) -> None:
    """One entry for each step that says something. A model call that goes well says nothing."""
    is_routine = step.type == "plan_status" or step.data.get("kind") == "llm"
    # A program was shown as it was written, and each of its lines has a step.
    is_routine |= step.stage.startswith("sandbox.") and step.correlation_id is not None
    if not is_routine or step.data.get("error_code"):
        content = one_line(
            step.content.replace("\n", " · "), _style(step), most=_PROGRESS_CHARACTERS
        )
        err.print(_step_grid([(step, content)]))


_BRIEF = timedelta(seconds=5)
_NOT_A_CHOICE = ("deadline_exceeded", "strategy_error", "worker_lost")


def activity(job: Job) -> Text:
    if hindrance := _hindrance(job):
        return plain(hindrance, "yellow")
    stages = [_label(stage.key) for stage in job.stages if stage.status in ("pending", "running")]
    return plain(", ".join(stages) or job.status, "dim")


def print_result(job: Job) -> None:
    assert job.result
    result = job.result.model_dump()
    if (plan := result.get("plan")) and "goal" in plan:
        lines = [plan["goal"]]
        for step in plan["steps"]:
            after = f" (after {', '.join(step['dependencies'])})" if step["dependencies"] else ""
            status = "" if step["status"] == "pending" else f" [{step['status']}]"
            lines.append(f"  {step['id']}. {step['description']}{after}{status}")
        _section("Plan", "\n".join(lines))
    if objections := result.get("objections"):
        _section("Objections left", "\n".join(f"  - {objection}" for objection in objections))
    if job.mode == "cascade" and result.get("answered_by") and result.get("votes"):
        _section("Votes", _votes(result))
    if dropped := job.result.dropped:
        _section("Dropped", "\n".join(f"  - {each.stage}: {each.message}" for each in dropped))
    _section("Answer", job.result.answer)
    confidence = "none" if job.result.confidence is None else f"{job.result.confidence:.2f}"
    out.print(f"\nConfidence {confidence} · {_totals(job)}", soft_wrap=True)


def _votes(result: dict[str, Any]) -> str:
    lines = [
        f"  {vote['model']}: {one_line(vote.get('answer') or vote['error'] or '…', most=80)}"
        for vote in result["votes"]
    ]
    lines.append(f"  The {result['answered_by']} settled it.")
    if (alone := result["fallback_alone_usd"]) is not None:
        lines[-1] += f" The fallback alone would cost about {usd(Decimal(str(alone)))}."
    for doubt in (each for each in ("stale", "broken") if (result["route"] or {}).get(each)):
        lines.append(f"  The route is {doubt}, so its promise may not hold. Fit it again.")
    return "\n".join(lines)


def print_chain(job: Job, steps: Sequence[Step | HiddenStep]) -> None:
    out.print(plain(f"Job {job.id}: {job.status}, {job.mode} on {job.model}", "bold"))
    _section("Query", job.query)
    _section("Stages", "\n".join(f"  {_label(s.key)}: {s.status}" for s in job.stages) or "None.")
    out.print(plain("\nSteps", "bold"))
    out.print(
        _step_grid(
            [(step, plain(step.content, _style(step))) for step in steps if isinstance(step, Step)]
        )
    )
    if job.result:
        print_result(job)
    else:
        out.print(plain(f"\n{outcome(job)}\n{_totals(job)}"), soft_wrap=True)


def print_jobs(jobs: Sequence[Job]) -> None:
    if not jobs:
        out.print("No jobs.")
        return
    table = Table(
        *(Column(name, no_wrap=True) for name in ("ID", "Created", "Status", "Mode", "Cost")),
        Column("Query", no_wrap=True, ratio=1),
        box=None,
        pad_edge=False,
        expand=True,
    )
    for job in jobs:
        created = job.created_at.astimezone().strftime("%m-%d %H:%M")
        cost = usd(job.metrics.total_cost_usd) + ("+" if job.metrics.reserved_usd else "")
        table.add_row(str(job.id)[:8], created, job.status, job.mode, cost, one_line(job.query))
    out.print(table)


def outcome(job: Job) -> str:
    """What became of a job that has no result, and what can be done."""
    if job.pruned_at:
        return f"Job {job.id} is {job.status}, and its content was pruned."
    if job.error is None:
        return f"Job {job.id} is {job.status}. {_hindrance(job)}".rstrip()
    if job.status == "waiting" and job.waits:
        return "\n".join(
            [f"The job is waiting ({job.error.code}): {job.error.message}", *waits(job)]
        )
    where = f" in {job.error.stage}" if job.error.stage else ""
    state = f"failed{where}" if job.status == "failed" else "is waiting"
    # A strategy that gave up would only do so again, but a fork may have other options.
    gave_up = job.status == "failed" and not where and job.error.code not in _NOT_A_CHOICE
    mend = f"fork {job.id} --option NAME=VALUE" if gave_up else f"resume {job.id}"
    if job.error.code == "budget_exceeded" and "the job's budget" in job.error.message:
        mend += " --budget-usd AMOUNT"
    return (
        f"The job {state} ({job.error.code}): {job.error.message}\n"
        f"Its finished calls are kept. To carry on: ponder {mend}"
    )


def _hindrance(job: Job) -> str:
    """Why an active job stands still, if the job itself can tell."""
    if job.missing:
        return f"It waits for a worker that has {' and '.join(job.missing)}."
    times = [each.not_before for each in job.stages if each.status == "pending" and each.not_before]
    if job.status == "running" and times and max(times) > datetime.now(UTC) + _BRIEF:
        when = f"{max(times).astimezone():%H:%M:%S}"
        return f"It tries again at {when}, or at once after: ponder resume {job.id}"
    return ""


def jobs_affected(count: int, done: str, *, dry_run: bool) -> str:
    verb = "would be" if dry_run else "was" if count == 1 else "were"
    return f"{counted(count, 'job')} {verb} {done}."


def waits(job: Job) -> list[str]:
    """For each open wait, what it is about and the commands that end it."""
    lines = []
    for wait in job.waits:
        which, commands = f"{job.id} --wait {str(wait.id)[:8]}", _COMMANDS.get(wait.waiting_for, ())
        lines += [f"  {_subject(wait)}", *(f"    ponder {each.format(which)}" for each in commands)]
    if job.waiting_for == "time":
        lines.append(f"Running workers then carry it on. Without any: ponder resume {job.id}")
    return lines


def _subject(wait: Wait) -> str:
    as_json = partial(json.dumps, ensure_ascii=False)
    match wait.waiting_for:
        case "time" if wait.expires_at:
            return f"A sleep, until {wait.expires_at.astimezone():%Y-%m-%d %H:%M:%S}"
        case "child":
            return f"A child: ponder show {wait.id}"
        case "answer":
            schema = f"\n  Schema: {as_json(wait.answer_schema)}" if wait.answer_schema else ""
            return f"{wait.question or '…'}{schema}"
    return f"{wait.tool}({'…' if wait.arguments is None else as_json(wait.arguments)})"


def _section(title: str, body: str) -> None:
    out.print(plain(f"\n{title}", "bold"))
    out.print(plain(body), soft_wrap=True)


def _step_grid(rows: Sequence[tuple[Step, Text]]) -> Table:
    grid = Table.grid(
        Column(justify="right", width=3, style="dim"),
        Column(width=15, style="cyan"),
        Column(ratio=1, overflow="fold"),
        padding=(0, 1),
        expand=True,
    )
    for step, content in rows:
        grid.add_row(str(step.number), plain(_label(step.stage)), content)
    return grid


def _label(key: str) -> str:
    """`parallel.1/0/critic.1` reads better as `critic`, and `thought.2` as `thought 2`."""
    kind, _, number = key.rpartition("/")[2].partition(".")
    return kind if number == "1" else f"{kind} {number}"


def _style(step: Step) -> str:
    if step.type == "notice" or step.data.get("error_code"):
        return "yellow"
    return "dim" if step.is_model_call else ""


def _totals(job: Job) -> str:
    metrics = job.metrics
    tools = f"{counted(metrics.tool_calls, 'tool call')} · " if metrics.tool_calls else ""
    totals = (
        f"{counted(metrics.llm_calls, 'model call')} · {tools}"
        f"{counted(metrics.total_tokens, 'token')} · cost {usd(metrics.total_cost_usd)}"
    )
    if metrics.children_usd != 0:
        totals += f", and {usd(metrics.children_usd)} for its children"
    if metrics.reserved_usd:
        totals += f", and up to {usd(metrics.reserved_usd)} for calls with no known outcome"
    return totals
