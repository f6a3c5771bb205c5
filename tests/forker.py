"""Runs `ponder worker` in one fork after another, so that they pay for their imports once.

Each line of input is a worker's environment as JSON, and each line of output its exit status.
"""

import gc
import json
import os
import signal
import sys
import threading

import ponder_service.cli.serving  # noqa: F401
from ponder.models.library import litellm
from ponder_service.cli import main


def _work(environment):
    os.environ.update(environment)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    signal.alarm(120)  # A worker that never crashes must not outlive its test.
    sys.argv = ["ponder", "worker"]
    try:
        main()
    finally:
        os._exit(1)


if __name__ == "__main__":
    gc.disable()
    litellm()
    gc.freeze()
    for line in sys.stdin:
        assert threading.active_count() == 1, "a fork would not carry the other threads"
        if not (child := os.fork()):
            _work(json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    os._exit(0)
