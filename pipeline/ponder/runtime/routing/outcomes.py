"""Works out what a completed cascade saved, and holds its route to the promise."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection

from ponder.models.catalog import Catalog, Target
from ponder.reasoning.grading.statistics.bounds import chance_of_at_least
from ponder.reasoning.strategies.cascade import CascadeResult
from ponder.records.job import total_usd
from ponder.records.reports.evidence import Call
from ponder.store import chains
from ponder.store.costs import accounts
from ponder.store.tenancy import outbox, routes, tenants
from ponder.store.tenancy.routes import RouteRow
from ponder.store.work.jobs import JobRow

WINDOW = 500
"""How many of a route's latest samples count, so that a long good record hides no recent change."""
FALSE_ALARM = 0.001
"""The chance, at each look, that a route at the very edge of its promise is called broken."""


def record(db: Connection, catalog: Catalog, job: JobRow, result: CascadeResult) -> dict[str, Any]:
    """Is part of the job's last commit. Gives the result's fields that need the ledger."""
    # A fork that took its parent's votes did not pay for them, and is no new sample.
    if not job.options["escalate"] or (job.may_repeat and _reuses(db, job)):
        return {}
    row = None
    if used := result.route:
        row = routes.as_taken(db, tenants.named(db, job.user.tenant).id, used.name, used.version)
    calls = [call for call in accounts.bare_calls_of(db, job.id) if call.status == "settled"]
    strong = [
        call for call in calls if call.stage.startswith(("cascade-fallback", "cascade-audit"))
    ]
    cost = _cost(calls)
    alone = _cost(strong) if strong else _estimate(catalog, job, result, calls, row)
    if row or result.votes:
        differs = _differs(result)
        routes.note_outcome(
            db,
            job.id,
            row.id if row else None,
            answered_by=result.answered_by,
            differs=differs,
            cost_usd=cost,
            fallback_alone_usd=alone,
        )
        if row and differs:
            _check_promise(db, row)

    saving = None if alone is None or cost is None else alone - cost
    money = {"fallback_alone_usd": alone, "saving_usd": saving}
    fields: dict[str, Any] = {
        name: None if usd is None else float(usd) for name, usd in money.items()
    }
    if result.answered_by == "fallback" and strong and strong[-1].model != result.model:
        return fields | {"model": strong[-1].model, "confidence": None}  # Its entry's stand-in.
    return fields


def _reuses(db: Connection, job: JobRow) -> bool:
    return any(stage.reused for stage in chains.job(db, job.id).stages)


def _cost(calls: Sequence[Call]) -> Decimal | None:
    return total_usd(call.cost_usd for call in calls)


def _estimate(
    catalog: Catalog,
    job: JobRow,
    result: CascadeResult,
    calls: Sequence[Call],
    row: RouteRow | None,
) -> Decimal | None:
    """At the rate that the fit measured, or else as if the fallback wrote as much as the panel."""
    panel = [call for call in calls if call.stage.startswith("parallel.1/")]
    if not panel or any(call.input_tokens is None for call in panel):
        return None
    read = Decimal(sum(call.input_tokens or 0 for call in panel))
    written = Decimal(sum(call.output_tokens or 0 for call in panel))
    rate = row.route.measured.fallback_usd_per_token if row else None
    if rate is not None and not (result.route and result.route.stale):
        return round(Decimal(str(rate)) * (read + written), 12)
    usual = catalog.profile(Target(job.model)).usual_cost(read / len(panel), written / len(panel))
    return usual and round(usual, 12)


def _differs(result: CascadeResult) -> bool | None:
    if not (result.route and result.route.sampled):
        return None
    if result.answered_by == "fallback":
        return False
    return None if result.audit is None or result.audit.agrees is None else not result.audit.agrees


def _check_promise(db: Connection, row: RouteRow) -> None:
    samples, allowed = (
        routes.latest_samples(db, row.id, WINDOW),
        row.route.measured.allowed_disagreement,
    )
    is_too_many = chance_of_at_least(sum(samples), len(samples), allowed) < FALSE_ALARM
    if is_too_many and (broken := routes.mark_broken(db, row.id)):
        outbox.announce(db, row.tenant_id, "route.broken", broken.route)
