"""`ponder worker`, `api`, `flower`, `up` and `migrate`."""

import math
import secrets
import socket
import time
from contextlib import suppress
from pathlib import Path

import ponder_migrations
from ponder.errors import PonderError
from ponder.store.tables import DEFAULT_TENANT
from ponder.store.tenancy import tenants
from ponder_service import logs
from ponder_service.deployment import Deployment
from ponder_service.terminal import out, say
from ponder_workers.app import check_broker
from ponder_workers.canvas import queues_in_use
from ponder_workers.periodic import every, housekeeping
from ponder_workers.worker import Worker


def work(queues: str | None, concurrency: int, grace: int, alive_file: Path | None) -> None:
    with Deployment() as deployment:
        _begin(deployment, log_level="info")
        names = [name.strip() for name in (queues or "").split(",") if name.strip()]
        worker = _start_worker(deployment, names, concurrency)
        with suppress(KeyboardInterrupt):
            _show_life(alive_file)
            say(f"Worker {worker.name} is ready, with {concurrency} slots.")
            while worker.alive:
                _show_life(alive_file)
                time.sleep(0.5)
            raise PonderError("worker_failed", "Celery stopped. Its log is above.")
        _drain(worker, grace)


def serve(host: str, port: int) -> None:
    with Deployment() as deployment, _bind(host, port) as listening:
        _begin(deployment, log_level="info")
        with housekeeping(deployment.runtime):
            _serve(deployment, listening, [])


def flower(host: str, port: int) -> None:
    with Deployment() as deployment, suppress(KeyboardInterrupt):
        listening = deployment.enter_context(_bind(host, port))
        logs.configure(deployment.settings, default="info")
        out.print(_start_flower(deployment, listening), soft_wrap=True)
        while True:
            time.sleep(1)
            deployment.revive()


def up(host: str, port: int, flower_port: int, concurrency: int, grace: int) -> None:
    with Deployment() as deployment, _bind(host, port) as listening:
        _begin(deployment, log_level="warning")
        flower_lines = _try_flower(deployment, flower_port)
        worker = _start_worker(deployment, [], concurrency)
        with deployment.database.transaction() as db:
            tenant = tenants.named(db, DEFAULT_TENANT)
            if any(key.revoked_at is None for key in tenants.keys_of(db, tenant)):
                key = f"issued before. `ponder tenant key {tenant.name}` makes another."
            else:
                key = f"{tenants.issue_key(db, tenant, 'admin')} (shown only this once)"
        addresses = [
            f"Key       {key}",
            f"Viewer    {_url_of(listening)}/ (sign in with the key)",
            f"Postgres  {deployment.database.address}",
            f"Redis     {check_broker(deployment.redis_url)}",
            *flower_lines,
        ]
        _serve(deployment, listening, addresses)
        _drain(worker, grace)


def migrate() -> None:
    with Deployment() as deployment:
        with deployment.unchecked_database.transaction(seconds=math.inf) as db:
            changed = ponder_migrations.upgrade(db)
        out.print("The schema is now up to date." if changed else "The schema was up to date.")


def _begin(deployment: Deployment, *, log_level: str) -> None:
    logs.configure(deployment.settings, default=log_level)
    deployment.choose_model(None)
    deployment.runtime  # noqa: B018 - starts the servers, which must outlive their reviver
    deployment.enter_context(every(1, deployment.revive, name="reviver"))


def _start_worker(deployment: Deployment, queues: list[str], concurrency: int) -> Worker:
    deployment.require_broker()
    queues = queues or queues_in_use(deployment.catalog.config)
    worker = deployment.worker(queues=queues, concurrency=concurrency)
    return deployment.enter_context(worker.running())


def _show_life(file: Path | None) -> None:
    try:
        if file:
            file.touch()
    except OSError as error:
        raise PonderError("unusable_file", f"Cannot write to {file}: {error.strerror}.") from None


def _drain(worker: Worker, seconds: int) -> None:
    with suppress(KeyboardInterrupt):
        say(f"Stopping within {seconds} s. Press Ctrl-C again to stop now.")
        worker.drain(seconds)


def _start_flower(deployment: Deployment, listening: socket.socket) -> str:
    """Returns the line that says how to sign in."""
    from ponder_workers.flower_site import USER, serving_flower

    deployment.require_broker()
    chosen = deployment.settings.flower_password
    password = chosen or secrets.token_hex(12)
    deployment.enter_context(serving_flower(deployment.redis_url, listening, password))
    shown = "in PONDER_FLOWER_PASSWORD" if chosen else password
    return f"Flower    {_url_of(listening)} (user {USER}, password {shown})"


def _try_flower(deployment: Deployment, port: int) -> list[str]:
    """It stays on loopback wherever the API listens, and jobs can do without it."""
    try:
        listening = deployment.enter_context(_bind("127.0.0.1", port))
    except PonderError as error:
        say(f"Warning: Flower is not running. {error.message} Try another --flower-port.", "yellow")
        return []
    return [_start_flower(deployment, listening)]


def _url_of(listening: socket.socket) -> str:
    host, port = listening.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:  # The second is for a name that cannot be encoded.
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise PonderError("port_unusable", f"Cannot listen on {host}:{port}: {cause}.") from None


def _serve(deployment: Deployment, listening: socket.socket, more_lines: list[str]) -> None:
    import uvicorn

    from ponder_service.api import create_app

    model = deployment.choose_model(None)
    app = create_app(deployment.runtime, default_model=model, redis_url=deployment.redis_url)
    url = _url_of(listening)
    with suppress(KeyboardInterrupt):
        out.print("\n".join([f"API       {url}", *more_lines]), soft_wrap=True)
        config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=5)
        uvicorn.Server(config).run([listening])
