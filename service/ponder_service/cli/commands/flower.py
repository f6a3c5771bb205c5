"""Show workers and tasks in Flower, behind a password."""

import time
from contextlib import suppress

from ponder_service import logs
from ponder_service.cli import servers
from ponder_service.cli.flags import Host, Port
from ponder_service.deployment import Deployment
from ponder_service.terminal import out


def command(host: Host = "127.0.0.1", port: Port = servers.FLOWER_PORT) -> None:
    with Deployment() as deployment, suppress(KeyboardInterrupt):
        listening = deployment.enter_context(servers.bind(host, port))
        logs.configure(deployment.settings, default="info")
        out.print(servers.start_flower(deployment, listening), soft_wrap=True)
        while True:
            time.sleep(1)
            deployment.revive()
