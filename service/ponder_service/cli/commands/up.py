"""Run the servers, a worker, the API and Flower together."""

from ponder.errors import PonderError
from ponder.store.tables import DEFAULT_TENANT
from ponder.store.tenancy import tenants
from ponder_service.cli import servers
from ponder_service.cli.flags import Grace, Host, Port, Slots
from ponder_service.deployment import Deployment
from ponder_service.terminal import say
from ponder_workers.health import check_broker


def command(
    host: Host = "127.0.0.1",
    port: Port = servers.API_PORT,
    flower_port: Port = servers.FLOWER_PORT,
    concurrency: Slots = servers.SLOTS,
    grace_seconds: Grace = servers.GRACE_SECONDS,
) -> None:
    with Deployment() as deployment, servers.bind(host, port) as listening:
        servers.begin(deployment, log_level="warning")
        flower_lines = _try_flower(deployment, flower_port)
        worker = servers.start_worker(deployment, concurrency)
        servers.serve_api(
            deployment,
            listening,
            f"Key       {_first_key(deployment)}",
            f"Viewer    {servers.url_of(listening)}/ (sign in with the key)",
            f"Postgres  {deployment.database.address}",
            f"Redis     {check_broker(deployment.redis_url)}",
            *flower_lines,
        )
        servers.drain(worker, grace_seconds)


def _first_key(deployment: Deployment) -> str:
    with deployment.database.transaction() as db:
        tenant = tenants.named(db, DEFAULT_TENANT)
        if any(key.revoked_at is None for key in tenants.keys_of(db, tenant)):
            return f"issued before. `ponder tenant key {tenant.name} --role admin` makes another."
        return f"{tenants.issue_key(db, tenant.id, 'admin')} (shown only this once)"


def _try_flower(deployment: Deployment, port: int) -> list[str]:
    """It stays on loopback wherever the API listens, and jobs can do without it."""
    try:
        listening = deployment.enter_context(servers.bind("127.0.0.1", port))
    except PonderError as error:
        say(f"Warning: Flower is not running. {error.message} Try another --flower-port.", "yellow")
        return []
    return [servers.start_flower(deployment, listening)]
