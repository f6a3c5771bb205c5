"""Serve an editor over the Agent Client Protocol, on standard input and output."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from ponder.settings import Settings
from ponder_service.acp import stdio
from ponder_service.acp.preferences import Preferences, Setup
from ponder_service.acp.wording import Wording
from ponder_service.cli.flags import Mode, Model, OnBudget, Tools


def command(
    mode: Mode = "deliberate",
    model: Model = None,
    verbosity: Annotated[str, Option(help="off, brief, normal or detailed.")] = "normal",
    phases: Annotated[str, Option(help="The phases to show, separated by commas.")] = "all",
    interval: Annotated[float, Option(help="The least seconds between two thoughts.")] = 0,
    tools: Tools = None,
    budget_usd: Annotated[float | None, Option(help="The most that one prompt may cost.")] = None,
    on_budget: OnBudget = "adapt",
    wording: Annotated[
        Path | None, Option(metavar="FILE", help="Templates to replace the agent's own words.")
    ] = None,
) -> None:
    shown = {"verbosity": verbosity, "phases": phases, "interval": interval}
    preferences = Preferences.parse({"mode": mode, "model": model, **shown})
    terms = {"tools": tools or [], "budget_usd": budget_usd, "on_budget": on_budget}
    stdio.serve(Setup.parse({"preferences": preferences, **terms}), Wording(wording), own_api)


@contextmanager
def own_api(settings: Settings) -> Iterator[tuple[str, str]]:
    """The servers, a worker and an API on a loopback port, for an agent that was given no API."""
    # These imports take seconds, which the editor's `initialize` must not wait for.
    from ponder.store.tables import DEFAULT_TENANT
    from ponder.store.tenancy import tenants
    from ponder_service.api import create_app
    from ponder_service.api.loopback import on_loopback
    from ponder_service.cli import servers
    from ponder_service.deployment import Deployment

    # An editor starts this in whichever project is open, and a ponder.toml can name code to run.
    with Deployment(settings, trusts_folder=False) as deployment:
        servers.begin(deployment, log_level="warning")
        servers.start_worker(deployment)
        model = deployment.choose_model(None)
        app = create_app(deployment.runtime, default_model=model, redis_url=deployment.redis_url)
        with deployment.database.transaction() as db:
            key = tenants.issue_key(db, tenants.named(db, DEFAULT_TENANT).id, "admin")
        try:
            with on_loopback(app) as url:
                yield url, key
        finally:
            with deployment.database.transaction() as db:
                tenants.revoke_key(db, key)
