"""Gives each job its route as it stands, and notices when a model has changed."""

from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from ponder.models.catalog import Catalog
from ponder.reasoning.grading.matching.agreement import require_fields
from ponder.reasoning.strategies.cascade import CascadeOptions, Fitted
from ponder.reasoning.strategy import Options
from ponder.records.request import Task
from ponder.runtime.context import Runtime
from ponder.store.tenancy import outbox, routes
from ponder.store.tenancy.routes import RouteRow


def with_route(runtime: Runtime, tenant_id: int, options: Options, task: Task) -> Options:
    """A job keeps what it is given here, so that no later fit can upset its replay."""
    if not isinstance(options, CascadeOptions):
        return options
    changes: dict[str, Any] = {"fitted": None}
    if options.route:
        with runtime.database.transaction() as db:
            route = reviewed(db, runtime.catalog, routes.find(db, tenant_id, options.route)).route
        doubts = {"stale": bool(route.stale), "broken": route.broken_at is not None}
        # OpenAI's clients send these unasked, and the promise is for the models as fitted.
        changes = dict.fromkeys(("temperature", "top_p", "reasoning_effort"))
        changes["fitted"] = Fitted(**dict(route) | doubts)
    options = options.model_copy(update=changes)
    require_fields(options.lineup.fields, task.output_schema)
    return options


def same_version(pinned: dict[str, Any]) -> dict[str, Any]:
    """For a fork that keeps some votes, which only the version that cast them can count."""
    match pinned:
        case {"route": str(), "fitted": {"name": name, "version": version}}:
            return {"route": f"{name}@{version}"}
    return {}


def main_model(options: Options, asked: str | None) -> str | None:
    """The model that a job is listed under. For a cascade, that is the one that it spares."""
    if not isinstance(options, CascadeOptions):
        return asked
    return (options.lineup.fallback or asked) if options.escalate else options.panel[0]


def reviewed(db: Connection, catalog: Catalog, row: RouteRow) -> RouteRow:
    """A process that lacks an entry cannot tell what it stands for, and leaves that as it was."""
    route = row.route
    stale = [
        name
        for name, was in sorted(route.models.items())
        if (
            catalog.described(name) != was if name in catalog.config.models else name in route.stale
        )
    ]
    if stale != route.stale:
        route = route.model_copy(update={"stale": stale})
        if routes.mark_stale(db, row.id, stale):
            outbox.announce(db, row.tenant_id, "route.stale", route)
    return replace(row, route=route)
