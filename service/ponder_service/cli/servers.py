"""Starts the long-running parts: a worker, the API and Flower."""

import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress

from ponder.errors import PonderError
from ponder_service import logs
from ponder_service.deployment import Deployment
from ponder_service.terminal import out, say
from ponder_workers.periodic import every
from ponder_workers.worker import Worker

API_PORT, FLOWER_PORT = 8000, 5555
SLOTS = 16
GRACE_SECONDS = 25
"""Under the 30 s that Kubernetes allows between asking a process to stop and killing it."""


def begin(deployment: Deployment, *, log_level: str) -> None:
    logs.configure(deployment.settings, default=log_level)
    deployment.choose_model(None)
    deployment.runtime  # noqa: B018 - starts the servers, which must outlive their reviver
    deployment.enter_context(every(1, deployment.revive, name="reviver"))


def start_worker(deployment: Deployment, slots: int = SLOTS, queues: Sequence[str] = ()) -> Worker:
    deployment.require_broker()
    queues = queues or deployment.catalog.config.queues
    worker = deployment.worker(queues=queues, concurrency=slots)
    return deployment.enter_context(worker.running())


def drain(worker: Worker, seconds: int) -> None:
    with suppress(KeyboardInterrupt):
        say(f"Stopping within {seconds} s. Press Ctrl-C again to stop now.")
        worker.drain(seconds)


def start_flower(deployment: Deployment, listening: socket.socket) -> str:
    """Returns the line that says how to sign in."""
    from ponder_workers.flower_site import USER, serving_flower

    deployment.require_broker()
    chosen = deployment.settings.flower_password
    password = chosen or secrets.token_hex(12)
    deployment.enter_context(serving_flower(deployment.redis_url, listening, password))
    shown = "in PONDER_FLOWER_PASSWORD" if chosen else password
    return f"Flower    {url_of(listening)} (user {USER}, password {shown})"


def serve_api(deployment: Deployment, listening: socket.socket, *more_lines: str) -> None:
    """Until Ctrl-C."""
    import uvicorn

    from ponder_service.api import create_app

    model = deployment.choose_model(None)
    app = create_app(deployment.runtime, default_model=model, redis_url=deployment.redis_url)
    with suppress(KeyboardInterrupt):
        out.print("\n".join([f"API       {url_of(listening)}", *more_lines]), soft_wrap=True)
        config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=5)
        uvicorn.Server(config).run([listening])


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listening = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:  # The second is for a name that cannot be encoded.
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise PonderError("port_unusable", f"Cannot listen on {host}:{port}: {cause}.") from None
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening


def url_of(listening: socket.socket) -> str:
    host, port = listening.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"
