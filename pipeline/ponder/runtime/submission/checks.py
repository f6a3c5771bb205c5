"""Refuses a request that its tenant may not make, or that could not be run."""

from ponder.errors import PonderError
from ponder.models.catalog import Catalog, Target
from ponder.reasoning.strategy import Options, Strategy
from ponder.records.job import Role
from ponder.records.request import Request
from ponder.records.tools import User
from ponder.runtime.stage.budget import unknown_price
from ponder.runtime.submission.uploads import Uploads
from ponder.store.deployment import workers
from ponder.store.postgres.database import Database
from ponder.store.tenancy.tenants import Tenant
from ponder.tools.toolbox import Toolbox


def require_tools(
    toolbox: Toolbox, user: User, request: Request, strategy: Strategy, options: Options
) -> None:
    if request.tools and not strategy.uses_tools:
        raise PonderError("invalid_request", f"tools: the mode {strategy.mode!r} uses none.")
    toolbox.require(wanted := [*strategy.tools, *request.tools], user)
    names = {tool if isinstance(tool, str) else tool.name for tool in wanted}
    for name in options.tools_named():
        if not names & {name, name.partition(".")[0]}:
            raise PonderError("invalid_request", f"options: {name!r} is not in the job's tools.")


def require_model(catalog: Catalog, tenant: Tenant, request: Request, model: str) -> None:
    tenant.require_model(model)
    caps = [request.budget_usd, tenant.budget_usd]
    caps += [tenant.user_budget_usd] if request.user else []
    capped = any(cap is not None for cap in caps)
    profile = catalog.profile(Target(model))
    if capped and (profile.unbounded or profile.price is None):
        raise unknown_price(model, profile.unbounded)


def require_sight(
    catalog: Catalog, uploads: Uploads, strategy: Strategy, model: str, named: list[str]
) -> None:
    files = [each.attachment for each in uploads.each]
    asked = [catalog.config.model_of(kind, model) for kind in strategy.asks or [strategy.mode]]
    for name in dict.fromkeys([*asked, *named]) if files else ():
        if why := catalog.blind_spot(name, files):
            raise PonderError("unsupported_attachment", why)


def require_may_can(database: Database, role: Role) -> None:
    if role != "admin":  # They take the place of a strategy's own tools.
        raise PonderError("forbidden", "Only an admin's key can give a job canned results.")
    with database.statements() as db:
        pools = workers.pools(db)
    if any(pool.offers is None for pool in pools):  # No need keeps a job from such a worker.
        raise PonderError(
            "worker_too_old",
            "A running worker is too old for canned results, and would run the real tools. "
            "Finish upgrading the workers first.",
        )
