"""How long after a cancellation the worker hangs up on its model, on the embedded stack.

Usage: python ops/benchmarks/cancel.py
"""

import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from ponder import Client

RUNS = 20


def seconds_to_hang_up(client, provider):
    job = client.submit("Any query.", mode="quick")
    connection, _ = provider.accept()
    with connection:
        time.sleep(random.random())  # so as to fall anywhere between two heartbeats
        start = time.monotonic()
        client.cancel(job.id)
        while connection.recv(65536):
            pass
        return time.monotonic() - start


def main():
    with tempfile.TemporaryDirectory() as home, socket.create_server(("127.0.0.1", 0)) as provider:
        address = f"http://127.0.0.1:{provider.getsockname()[1]}/v1"
        config = f'default_model = "m"\n[models.m]\nmodel = "openai/m"\napi_base = "{address}"'
        Path(home, "ponder.toml").write_text(config)
        ours = {name for name in os.environ if name.startswith("PONDER_")} - {"PONDER_CACHE"}
        environment = {name: os.environ[name] for name in os.environ.keys() - ours}
        command = [sys.executable, "-m", "ponder_service.cli", "up", "--port", "0"]
        with subprocess.Popen(
            command,
            cwd=home,
            env=environment | {"PONDER_HOME": home},
            stdout=subprocess.PIPE,
            text=True,
        ) as up:
            try:
                url, key = (up.stdout.readline().split()[1] for _ in range(2))
                with Client(url, key) as client:
                    times = [seconds_to_hang_up(client, provider) for _ in range(RUNS)]
            finally:
                up.terminate()
    print(f"{RUNS} cancellations: median {median(times):.2f} s, worst {max(times):.2f} s")


if __name__ == "__main__":
    main()
