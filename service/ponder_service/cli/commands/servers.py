"""Commands that run and check the servers."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from ponder_service.cli.app import Json, app

Concurrency = Annotated[int, Option(min=1, max=2000, help="Stages to run at once.")]
Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")]
Grace = Annotated[
    int, Option(min=0, max=86400, help="How long stages in hand may take once told to stop.")
]

_FLOWER_PORT = 5555
_GRACE_SECONDS = 25
"""Under the 30 s that Kubernetes allows between asking a process to stop and killing it."""


@app.command()
def up(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    flower_port: Port = _FLOWER_PORT,
    concurrency: Concurrency = 16,
    grace_seconds: Grace = _GRACE_SECONDS,
) -> None:
    """Run the servers, a worker, the API and Flower together."""
    from ponder_service.cli import serving

    serving.up(host, port, flower_port, concurrency, grace_seconds)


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
    grace_seconds: Grace = _GRACE_SECONDS,
    alive_file: Annotated[
        Path | None, Option(help="A file to keep touching while at work, for a health check.")
    ] = None,
) -> None:
    """Run stages until stopped."""
    from ponder_service.cli import serving

    serving.work(queues, concurrency, grace_seconds, alive_file)


@app.command()
def flower(host: Host = "127.0.0.1", port: Port = _FLOWER_PORT) -> None:
    """Show workers and tasks in Flower, behind a password."""
    from ponder_service.cli import serving

    serving.flower(host, port)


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
