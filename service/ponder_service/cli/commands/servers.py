"""Commands that run and check the servers."""

from typing import Annotated

from typer import Exit, Option

from ponder_service.cli.app import Json, app


@app.command()
def worker(
    concurrency: Annotated[int, Option(min=1, max=2000, help="Stages to run at once.")] = 16,
    queues: Annotated[
        str | None, Option(help="Queues to serve, separated by commas. By default, all.")
    ] = None,
) -> None:
    """Run stages until stopped."""
    from ponder_service.cli import serving

    serving.work(queues, concurrency)


@app.command()
def migrate() -> None:
    """Create the database's schema, or bring it up to date."""
    from ponder_service.cli import serving

    serving.migrate()


@app.command()
def doctor(json: Json = False) -> None:
    """Check the settings, servers, schema, workers and models. It calls no model."""
    from ponder_service.cli import checks

    raise Exit(checks.report(as_json=json))
