"""Installs the peers apart from Ponder, starts them, and hands them jobs."""

import hashlib
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psycopg

from ponder.settings import Settings
from ponder.testing.processes import Broken, LoggedProcess, bare_environment
from ponder.testing.servers import fresh_database
from ponder_service.local.folders import cache_folder
from ponder_service.local.locks import exclusively
from speed.bench import Bench
from speed.processes import wait_until
from speed.provider import Links, Provider
from speed.report import say

_REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_CONSTRAINTS = Path(__file__).parents[3] / "constraints.txt"

_OFFLINE = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LANGSMITH_TRACING": "false",
}

Worker = tuple[int, Callable[[range], object]]
"""A worker's pid, and a function that runs the jobs of some numbers to their end."""


@dataclass(frozen=True)
class Peer:
    modules: tuple[str, ...]
    """The first is the worker. The last reads lists of jobs from its standard input."""
    completed: str
    """Counts the jobs whose end is in Postgres, given their number of `links`."""


DBOS = Peer(
    ("dbos_worker", "dbos_submitter"),
    "SELECT count(*) FROM dbos.workflow_status WHERE status = 'SUCCESS'",
)
LANGGRAPH = Peer(
    ("langgraph_worker",),
    "SELECT count(*) FROM checkpoints WHERE metadata ->> 'step' = '{links}'",
)


@contextmanager
def running_peer(
    peer: Peer, bench: Bench, provider: Provider, links: Links, transport: str
) -> Iterator[Worker]:
    python, script = _python(Settings().cache), bench.folder / "script.json"
    script.write_text(json.dumps(links), "utf-8")
    calls, completed = sum(map(len, links)), peer.completed.format(links=len(links))
    with fresh_database(bench.server_urls[0]) as url, ExitStack() as stack:
        told = {"DATABASE_URL": url, "MODEL_URL": provider.url, "SCRIPT": str(script)}
        told["TRANSPORT"] = transport
        programs = []
        for module in peer.modules:
            command = [str(python), "-P", "-m", f"speed.peers.{module}"]
            starter = partial(subprocess.Popen, command, env=bare_environment() | told | _OFFLINE)
            program = stack.enter_context(LoggedProcess(starter, bench.folder / f"{module}.log"))
            programs.append(program.await_ready())
        db = stack.enter_context(psycopg.connect(url, autocommit=True))
        jobs = 0

        def answered() -> bool:
            for program in programs:
                program.require_alive()
            return provider.answered >= jobs * calls

        def run(numbers: range) -> None:
            nonlocal jobs
            jobs += len(numbers)
            programs[-1].tell(json.dumps(list(numbers)))
            wait_until(answered, f"the calls of {peer.modules[0]}")
            wait_until(lambda: db.execute(completed).fetchone() == (jobs,), "their jobs")

        yield programs[0].pid, run


def _python(cache: Path) -> Path:
    """The peers run on the same interpreter as Ponder, because builds differ in speed."""
    build = hashlib.sha256(sys.version.encode()).hexdigest()[:8]
    digest = hashlib.sha256(_REQUIREMENTS.read_bytes() + _CONSTRAINTS.read_bytes()).hexdigest()
    with cache_folder(cache, f"peers-{build}") as folder, exclusively(folder / "build.lock"):
        python, stamp = folder / "bin" / "python", folder / "built"
        if not (python.exists() and stamp.exists() and stamp.read_text() == digest):
            say(f"Installing the peers into {folder}. This happens once.")
            _build(sys.executable, "-m", "venv", folder)
            _build(python, "-m", "pip", "install", "-q", "-c", _CONSTRAINTS, "-r", _REQUIREMENTS)
            stamp.write_text(digest)
    return python


def _build(*command: str | Path) -> None:
    if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode:
        raise Broken("The peers could not be installed. The reason is above.")
