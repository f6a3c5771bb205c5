"""Measure Ponder against its targets, on servers of its own. Exits with 1 if a measure breaks."""

import operator
import os
import platform
import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from importlib import import_module

from ponder.testing.processes import Broken
from speed.bench import Bench
from speed.comparison import SYSTEMS
from speed.measures import NAMES
from speed.processes import stolen_and_wanted
from speed.report import HEADING, Figure, say


def _arguments() -> Namespace:
    parser = ArgumentParser(prog="ops/benchmarks/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MEASURE", help=f"of {', '.join(NAMES)}")
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="of each measure")
    parser.add_argument(
        "--size", type=float, default=1, metavar="X", help="scale the loads; targets are for 1"
    )
    parser.add_argument(
        "--only", action="append", choices=SYSTEMS, help="compare only these systems' CPU"
    )
    parser.add_argument("--pin", action="store_true", help="keep each of their workers on one core")
    arguments = parser.parse_intermixed_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if not 0 < arguments.size <= 100:
        parser.error("--size must be over 0, and at most 100")
    for name in arguments.names:
        if name not in NAMES:
            parser.error(f"there is no measure {name!r}, only {', '.join(NAMES)}")
    return arguments


def main() -> int:
    arguments = _arguments()
    lines, broken = [], False
    print(
        f"{os.cpu_count()} cores at a load of {os.getloadavg()[0]:.1f}, "
        f"Python {platform.python_version()}, runs: {arguments.runs}, size: {arguments.size:g}\n",
        flush=True,
    )
    systems = arguments.only or SYSTEMS
    with Bench(arguments.runs, arguments.size, systems, pins=arguments.pin) as bench:
        for name in arguments.names or NAMES:
            start, before = time.monotonic(), stolen_and_wanted()
            try:
                for row in import_module(f"speed.measures.{name}").measure(bench):
                    lines.append(row.line(name))
            except Broken as error:
                broken = True
                lines.append(f"| {name} | Not measured | | | | broken |")
                say(f"{name} broke: {error}")
            say(f"{name} took {time.monotonic() - start:.0f} s.")
            stolen, wanted = map(operator.sub, stolen_and_wanted(), before)
            if stolen:
                what = "Processor time that the machine's host withheld"
                lines.append(Figure(what, [stolen / wanted], "{:.1%}").line(name))
    print(HEADING, *lines, sep="\n")
    return int(broken)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except Broken as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
