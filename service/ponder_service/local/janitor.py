"""Stops a shared server when its last user has gone, even one that was killed outright.

Each user starts a janitor of its own and keeps the janitor's standard input open.
"""

import fcntl
import sys
from pathlib import Path

from ponder_service.local.locks import exclusively
from ponder_service.local.process import ServerProcess


def main(folder: Path, users_lock: int) -> None:
    sys.stdin.buffer.read()
    with exclusively(folder / ".lock"):
        fcntl.flock(users_lock, fcntl.LOCK_UN)
        try:
            fcntl.flock(users_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        if server := ServerProcess.noted_in(folder):
            server.stop()
        # A user that comes next must not find this lock held.
        fcntl.flock(users_lock, fcntl.LOCK_UN)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
