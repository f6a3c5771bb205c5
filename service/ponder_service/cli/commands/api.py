"""Serve the HTTP API."""

from ponder_service.cli import servers
from ponder_service.cli.flags import Host, Port
from ponder_service.deployment import Deployment
from ponder_workers.periodic import housekeeping


def command(host: Host = "127.0.0.1", port: Port = servers.API_PORT) -> None:
    with Deployment() as deployment, servers.bind(host, port) as listening:
        servers.begin(deployment, log_level="info")
        with housekeeping(deployment.runtime):
            servers.serve_api(deployment, listening)
