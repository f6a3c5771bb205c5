"""Replay public recordings through Ponder, on servers of its own. Exits with 1 on any fault."""

import json
import pkgutil
import random
import sys
import time
from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path

from ponder.errors import PonderError
from replays import recordings
from replays.bench import ReplayBench

NAMES = [module.name for module in pkgutil.iter_modules(recordings.__path__)]


def _arguments() -> Namespace:
    parser = ArgumentParser(prog="ops/replay", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME.jsonl for each recording")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}")
    parser.add_argument("--sample", type=int, metavar="N", help="replay only N rows of each")
    parser.add_argument("--seed", type=int, default=0, help="chooses the sample")
    parser.add_argument("--json", action="store_true", help="print the reports as JSON")
    arguments = parser.parse_intermixed_args()
    arguments.names = arguments.names or NAMES
    if arguments.sample is not None and arguments.sample < 1:
        parser.error("--sample must be at least 1")
    for name in arguments.names:
        if name not in NAMES:
            parser.error(f"there is no replay {name!r}, only {', '.join(NAMES)}")
        if not (arguments.folder / f"{name}.jsonl").is_file():
            parser.error(f"{arguments.folder} has no {name}.jsonl")
    return arguments


def main() -> int:
    arguments, reports = _arguments(), {}
    with ReplayBench(arguments.folder) as bench:
        for name in arguments.names:
            start, rows = time.monotonic(), bench.rows(name)
            if arguments.sample:
                rows = random.Random(arguments.seed).sample(rows, min(arguments.sample, len(rows)))
            reports[name] = import_module(f"{recordings.__name__}.{name}").replay(rows, bench)
            if not arguments.json:
                heading = f"{name}: {len(rows)} rows in {time.monotonic() - start:.0f} s"
                print(heading, *reports[name].lines(), sep="\n", flush=True)
    if arguments.json:
        print(json.dumps({name: vars(report) for name, report in reports.items()}, indent=2))
    return int(any(report.faults for report in reports.values()))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except PonderError as error:
        sys.exit(error.message)
    except KeyboardInterrupt:
        sys.exit(130)
