"""The checks. Each yields a sentence for every violation that it finds."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

from fault_suite.outside.tools import COST_USD, NEEDS_APPROVAL, SAFETY
from fault_suite.record import Row, Snapshot, World
from ponder.runtime.upkeep.lost_leases import MAX_LOST_LEASES

_LAST_EVENT = {"cancelled": "aborted"}
_ENDS = ("reasoning.completed", "reasoning.failed", "reasoning.aborted")


def violations(record: Snapshot, world: World) -> list[str]:
    found = [*_nothing_lost(record, world), *_tenants_within_caps(record, world)]
    found += _nothing_rewritten(record, world)
    for job in record.jobs.values():
        for check in _OF_A_JOB:
            found += [f"Job {job.id}: {said}" for said in check(job, record, world)]
    return found


def billed_usd(job_id: str, world: World) -> Decimal:
    bills = (request.billed_usd for request in world.requests[job_id])
    return sum(bills) + COST_USD * len(world.runs[job_id])


def _nothing_lost(record: Snapshot, world: World) -> Iterator[str]:
    keys = Counter(job.idempotency_key for job in record.jobs.values())
    for order in world.orders:
        if keys[order.key] != 1:
            yield f"{order.key} became {keys[order.key]} jobs"
    for job_id in {*world.accepted, *world.requests, *world.runs} - record.jobs.keys():
        yield f"Job {job_id} is lost"


def _nothing_rewritten(record: Snapshot, world: World) -> Iterator[str]:
    for job_id, key, finished_at in world.completed:
        if (key, finished_at) not in ((s.key, s.finished_at) for s in record.stages[job_id]):
            yield f"Job {job_id}: its stage {key} was written again once it was complete"


def _tenants_within_caps(record: Snapshot, world: World) -> Iterator[str]:
    for tenant in record.tenants:
        own = [job.id for job in record.jobs.values() if job.tenant == tenant.name]
        billed = sum(billed_usd(job_id, world) for job_id in own)
        if tenant.budget_usd is not None and billed > tenant.budget_usd:
            yield f"Tenant {tenant.name} was billed ${billed}, past its cap of ${tenant.budget_usd}"
        held = sum(call.held_usd for job_id in own for call in record.calls[job_id])
        if held != tenant.booked_usd:
            yield f"Tenant {tenant.name} has ${tenant.booked_usd} booked, and ${held} in the ledger"


def _at_rest(job: Row, record: Snapshot, world: World) -> Iterator[str]:
    stages = record.stages[job.id]
    if job.status in ("queued", "running"):
        yield f"is stuck, {job.status}"
        return
    if job.status == "waiting" and not job.error_message:
        yield "waits with no reason"
    # Nothing else that the suite does is a reason for a job to stop.
    worn_out = any(stage.lost_leases >= MAX_LOST_LEASES for stage in stages)
    causes = {"budget_exceeded"} | ({"worker_lost"} if worn_out else set())
    children = [each for each in record.jobs.values() if each.parent_id == job.id]
    causes |= {"child_unfinished"} if any(each.status == "waiting" for each in children) else set()
    if job.status != "completed" and job.error_code not in causes:
        yield f"is {job.status} with {job.error_code}: {job.error_message}"
    ended = ("completed", "dropped")
    allowed = ended if job.status == "completed" else (*ended, "failed", "stopped", "waiting")
    for stage in stages:
        if stage.status not in allowed:
            yield f"is {job.status}, but its stage {stage.key} is {stage.status}"
        elif job.finished_at and stage.finished_at and stage.finished_at > job.finished_at:
            yield f"its stage {stage.key} was written after the job ended"
    if any(call.status == "pending" for call in record.calls[job.id]):
        yield f"is {job.status} with a call still pending"


def _ends_once(job: Row, record: Snapshot, world: World) -> Iterator[str]:
    events = record.events[job.id]
    ends = [event.run for event in events if event.type in _ENDS]
    if ends != list(range(1, job.run + bool(job.finished_at))):
        yield f"is {job.status} in run {job.run}, and the runs that ended are {ends}"
    last = f"reasoning.{_LAST_EVENT.get(job.status, job.status)}"
    if job.finished_at and events[-1].type != last:
        yield f"is {job.status}, but its last event is {events[-1].type}"


def _has_no_gaps(job: Row, record: Snapshot, world: World) -> Iterator[str]:
    steps, events = record.steps[job.id], record.events[job.id]
    for name, rows in (("steps", steps), ("events", events)):
        if [row.number for row in rows] != list(range(1, len(rows) + 1)):
            yield f"its {name} have a gap"
    told = [event.step_number for event in events if event.type == "reasoning.step"]
    if told != [step.number for step in steps]:
        yield "its events do not list its steps"
    pairs = Counter((call.id, "tool_call") for call in record.calls[job.id])
    pairs.update((c.id, "tool_result") for c in record.calls[job.id] if c.status != "pending")
    if pairs != Counter((step.call_id, step.type) for step in steps if step.call_id):
        yield "its calls and their steps do not pair"


def _metrics_equal_the_ledger(job: Row, record: Snapshot, world: World) -> Iterator[str]:
    calls = record.calls[job.id]
    expected = {
        "total_steps": len(record.steps[job.id]),
        "llm_calls": sum(call.kind == "llm" for call in calls),
        "tool_calls": sum(call.kind == "tool" for call in calls),
        "total_tokens": sum(call.tokens for call in calls),
        "total_cost_usd": sum(call.cost_usd or 0 for call in calls),
    }
    for name, value in expected.items():
        if (shown := record.metrics[job.id][name]) is None or Decimal(str(shown)) != value:
            yield f"its {name} is {shown}, and the ledger's is {value}"


def _every_request_has_its_row(job: Row, record: Snapshot, world: World) -> Iterator[str]:
    rows = {call.id: call for call in record.calls[job.id] if call.kind == "llm"}
    for request in world.requests[job.id]:
        row, billed = rows.pop(request.call, None), request.billed_usd
        if row is None or row.stage != request.stage:
            yield f"a request from {request.stage} has no row of its own"
        elif row.held_usd < billed or row.cost_usd not in (None, billed):
            yield f"a call from {request.stage} was billed ${billed}, and holds ${row.held_usd}"
    for row in rows.values():
        if row.status == "settled":
            yield f"a call from {row.stage} is settled, and the provider never saw it"
    for tool in SAFETY:
        runs = sum(run.tool == tool for run in world.runs[job.id])
        statuses = [call.status for call in record.calls[job.id] if call.tool == tool]
        if not statuses.count("settled") <= runs <= len(statuses) - statuses.count("failed"):
            yield f"{tool} ran {runs} times, and its rows are {statuses}"


def _repeats_no_recorded_call(job: Row, record: Snapshot, world: World) -> Iterator[str]:
    calls = record.calls[job.id]
    requests = {request.call: request for request in world.requests[job.id]}
    for recorded in (call for call in calls if call.status == "settled" and not call.error_code):
        asked = requests.get(recorded.id)
        for call in (c for c in calls if c.stage == recorded.stage and c.id != recorded.id):
            request = requests.get(call.id)
            # The prompt would give a repeat away even if its operation were numbered wrongly.
            same_prompt = asked and request and asked.prompt == request.prompt
            same = (call.kind, call.operation) == (recorded.kind, recorded.operation) or same_prompt
            if same and call.opened_at > recorded.closed_at:
                yield f"{call.stage} repeated a call whose reply was recorded"


def overtaken_requests(record: Snapshot, world: World) -> int:
    """Those that a worker reserved, and sent only after its successor had recorded a reply.

    No fence can stop a thread that froze between its commit and its socket.
    """
    count = 0
    for job_id, requests in world.requests.items():
        calls = {call.id: call for call in record.calls[job_id]}
        for request in (each for each in requests if each.call in calls):
            own = calls[request.call]
            count += any(
                (call.stage, call.operation, call.status) == (own.stage, own.operation, "settled")
                and not call.error_code
                and own.opened_at < call.closed_at < request.arrived_at
                for call in calls.values()
            )
    return count


def _effects_run_once(job: Row, record: Snapshot, world: World) -> Iterator[str]:
    for tool, safety in SAFETY.items():
        runs = [run for run in world.runs[job.id] if run.tool == tool]
        if safety == "effect" and len(runs) > 1:
            yield f"the effect {tool} ran {len(runs)} times"
        if safety == "idempotent" and len({run.key for run in runs}) > 1:
            yield f"{tool} ran under more than one idempotency key"
        if runs and tool == NEEDS_APPROVAL and job.id not in world.approved:
            yield f"{tool} ran without approval"


def _within_its_cap(job: Row, record: Snapshot, world: World) -> Iterator[str]:
    if job.budget_usd is None:
        return
    family = [each for each in record.jobs.values() if job.id in (each.id, each.parent_id)]
    if (billed := sum(billed_usd(each.id, world) for each in family)) > job.budget_usd:
        yield f"was billed ${billed}, past its cap of ${job.budget_usd}"


_OF_A_JOB = (
    _at_rest,
    _ends_once,
    _has_no_gaps,
    _metrics_equal_the_ledger,
    _every_request_has_its_row,
    _repeats_no_recorded_call,
    _effects_run_once,
    _within_its_cap,
)
