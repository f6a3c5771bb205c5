"""Run a job again from one of its stages."""

from typing import Annotated

from typer import Option

from ponder.records.request import Fork
from ponder_service.backend import find
from ponder_service.cli import inputs
from ponder_service.cli.connection import connect
from ponder_service.cli.flags import Budget, JobId, Json, Model, ModeOptions, Passes
from ponder_service.cli.progress import see_through


def command(
    id: JobId,
    stage: Annotated[str | None, Option(help="The first stage to run again.")] = None,
    model: Model = None,
    passes: Passes = None,
    option: ModeOptions = None,
    budget_usd: Budget = None,
    json: Json = False,
) -> None:
    given = {"stage": stage, "model": model, "budget_usd": budget_usd}
    changes = {name: value for name, value in given.items() if value is not None}
    fork = Fork.parse(changes | {"options": inputs.mode_options(passes, option)})
    with connect() as backend:
        job = backend.fork(find(backend, id).id, **fork.model_dump(exclude_unset=True))
        see_through(backend, job, as_json=json)
