"""Run a job and show it as it happens."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ponder_service.backend import find, submit
from ponder_service.cli import inputs
from ponder_service.cli.connection import connect
from ponder_service.cli.flags import Budget, Json, Mode, Model, ModeOptions, OnBudget, Passes, Tools
from ponder_service.cli.progress import see_through


def command(
    query: Annotated[str | None, Argument(help="The request, or - for standard input.")] = None,
    mode: Mode = "deliberate",
    model: Model = None,
    passes: Passes = None,
    option: ModeOptions = None,
    tools: Tools = None,
    messages: Annotated[
        Path | None, Option(metavar="FILE", help="A conversation as JSON. QUERY continues it.")
    ] = None,
    attach: Annotated[
        list[Path] | None, Option(metavar="FILE", help="An image or a PDF. It may be repeated.")
    ] = None,
    previous: Annotated[
        str | None, Option(metavar="ID", help="Continue the conversation of this job.")
    ] = None,
    user: Annotated[str | None, Option(metavar="ID", help="The end user whose job it is.")] = None,
    budget_usd: Budget = None,
    on_budget: OnBudget = "adapt",
    json: Json = False,
) -> None:
    terms = {"mode": mode, "model": model, "budget_usd": budget_usd, "on_budget": on_budget}
    means = {"options": inputs.mode_options(passes, option), "tools": tools or []}
    request = inputs.request(query, messages, terms | means | {"attachments": attach, "user": user})
    with connect() as backend:
        if previous is not None:
            request = request.model_copy(update={"previous_job_id": find(backend, previous).id})
        see_through(backend, submit(backend, backend.pin(request)), as_json=json)
