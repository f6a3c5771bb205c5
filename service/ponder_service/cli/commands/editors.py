"""The command that editors start."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ponder_service.cli.app import Mode, Model, Tools, app


@app.command()
def acp(
    mode: Mode = "deliberate",
    model: Model = None,
    verbosity: Annotated[str, Option(help="off, brief, normal or detailed.")] = "normal",
    phases: Annotated[str, Option(help="The phases to show, separated by commas.")] = "all",
    interval: Annotated[float, Option(help="The least seconds between two thoughts.")] = 0,
    tools: Tools = None,
    budget_usd: Annotated[float | None, Option(help="The most that one prompt may cost.")] = None,
    on_budget: Annotated[str, Option(help="adapt, wait or fail.")] = "adapt",
    wording: Annotated[
        Path | None, Option(metavar="FILE", help="Templates to replace the agent's own words.")
    ] = None,
) -> None:
    """Serve an editor over the Agent Client Protocol, on standard input and output."""
    from ponder_service.acp import stdio
    from ponder_service.acp.preferences import Preferences, Setup
    from ponder_service.acp.wording import Wording

    shown = {"verbosity": verbosity, "phases": phases, "interval": interval}
    fields = {"mode": mode, "model": model, **shown}
    terms = {"tools": tools or [], "budget_usd": budget_usd, "on_budget": on_budget}
    stdio.serve(Setup.parse({"preferences": Preferences.parse(fields), **terms}), Wording(wording))
