"""Commands that run and check the servers."""

from typing import Annotated

from typer import Exit, Option

from ponder_service.cli.app import Json, app

Concurrency = Annotated[int, Option(min=1, max=2000, help="Stages to run at once.")]
Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")]


@app.command()
def up(host: Host = "127.0.0.1", port: Port = 8000, concurrency: Concurrency = 16) -> None:
    """Run the servers, a worker and the API together."""
    from ponder_service.cli import serving

    serving.up(host, port, concurrency)


@app.command()
def api(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Serve the HTTP API."""
    from ponder_service.cli import serving

    serving.serve(host, port)


@app.command()
def worker(
    concurrency: Concurrency = 16,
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
