"""How long the command and the package take to load, the interpreter's own start included."""

import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from ponder.testing.processes import Broken, bare_environment
from speed.bench import Bench
from speed.report import Figure

STARTS_A_RUN = 5
COMMANDS: dict[str, Sequence[str | Path]] = {
    "ponder --help": [Path(sys.executable).with_name("ponder"), "--help"],
    "import ponder": [sys.executable, "-c", "import ponder"],
}


def measure(bench: Bench) -> Iterator[Figure]:
    for what, command in COMMANDS.items():
        _seconds(bench, command)  # writes the bytecode
        runs = [[_seconds(bench, command) for _ in range(STARTS_A_RUN)] for _ in range(bench.runs)]
        yield Figure(f"`{what}`", [median(run) for run in runs], "{:.3f} s", ("under", 0.3))


def _seconds(bench: Bench, command: Sequence[str | Path]) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=bench.folder, env=bare_environment(), capture_output=True)
    if done.returncode:
        raise Broken(done.stderr.decode())
    return time.perf_counter() - start
