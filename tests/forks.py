"""Runs `ponder` as a real process that is forked from a warm one, to save seconds of imports."""

import multiprocessing
import os
import subprocess
import sys
from functools import cache
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from pathlib import Path
from unittest.mock import patch


@cache
def _server():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["preloaded"])
    with patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parent)):
        forkserver.ensure_running()
    return context


class ForkedPonder(subprocess.Popen):
    """Takes the arguments of `ponder`. All three standard streams must be given."""

    def _execute_child(self, arguments, *given):
        cwd, env, pipes = given[4], given[5], given[9:15]
        streams = [Connection(os.dup(pipes[end])) for end in (0, 3, 5)]
        surroundings = (cwd or Path.cwd(), dict(env or os.environ))
        self._fork = _server().Process(target=_run, args=(arguments, streams, *surroundings))
        self._fork.start()
        self.pid, self._child_created = self._fork.pid, True
        for stream in streams:
            stream.close()
        self._close_pipe_fds(*pipes)

    def _internal_poll(self, **_):
        self.returncode = self._fork.exitcode
        return self.returncode

    def _wait(self, timeout):
        self._fork.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode


def _run(arguments, streams, cwd, environment):
    from ponder_service.cli import main

    os.setsid()
    os.chdir(cwd)
    for name in [name for name in os.environ if not name.startswith("LITELLM_")]:
        del os.environ[name]
    os.environ.update(environment)
    sys.stdin.close()
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
        stream.close()
    sys.stdin, sys.stdout = (os.fdopen(n, mode, closefd=False) for n, mode in enumerate("rw"))
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    sys.path += filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = ["ponder", *arguments]
    main()
