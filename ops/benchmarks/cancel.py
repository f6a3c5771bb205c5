"""How long after a cancellation the worker hangs up on its model, on the embedded stack.

Usage: python ops/benchmarks/cancel.py
"""

import random
import socket
import time
from statistics import median

from ponder import Client
from ponder.testing.processes import forget_users_settings
from ponder.testing.stack import Stack

RUNS = 20


def seconds_to_hang_up(client: Client, provider: socket.socket) -> float:
    job = client.submit("Any query.", mode="quick")
    connection, _ = provider.accept()
    with connection:
        time.sleep(random.random())  # so as to fall anywhere between two heartbeats
        start = time.monotonic()
        client.cancel(job.id)
        while connection.recv(65536):
            pass
        return time.monotonic() - start


def main() -> None:
    forget_users_settings()
    with socket.create_server(("127.0.0.1", 0)) as provider:
        address = f"http://127.0.0.1:{provider.getsockname()[1]}/v1"
        config = f'default_model = "m"\n[models.m]\nmodel = "openai/m"\napi_base = "{address}"'
        with Stack(config) as stack:
            stack.spawn_api("up", "--flower-port", 0)
            client = stack.client()
            times = [seconds_to_hang_up(client, provider) for _ in range(RUNS)]
    print(f"{RUNS} cancellations: median {median(times):.2f} s, worst {max(times):.2f} s")


if __name__ == "__main__":
    main()
