"""Run stages until stopped."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from ponder.errors import PonderError
from ponder.records.text import counted
from ponder_service.cli import servers
from ponder_service.cli.flags import Grace, Slots
from ponder_service.deployment import Deployment
from ponder_service.terminal import say


def command(
    concurrency: Slots = servers.SLOTS,
    queues: Annotated[
        str | None, Option(help="Queues to serve, separated by commas. By default, all.")
    ] = None,
    grace_seconds: Grace = servers.GRACE_SECONDS,
    alive_file: Annotated[
        Path | None, Option(help="A file to keep touching while at work, for a health check.")
    ] = None,
) -> None:
    with Deployment() as deployment:
        servers.begin(deployment, log_level="info")
        names = [name.strip() for name in (queues or "").split(",") if name.strip()]
        worker = servers.start_worker(deployment, concurrency, names)
        with suppress(KeyboardInterrupt):
            _show_life(alive_file)
            say(f"Worker {worker.name} is ready, with {counted(concurrency, 'slot')}.")
            while worker.alive:
                _show_life(alive_file)
                time.sleep(0.5)
            raise PonderError("worker_failed", "Celery stopped. Its log is above.")
        servers.drain(worker, grace_seconds)


def _show_life(file: Path | None) -> None:
    try:
        if file:
            file.touch()
    except OSError as error:
        raise PonderError("unusable_file", f"Cannot write to {file}: {error.strerror}.") from None
