"""The command line of `ops/faults`."""

import argparse
import shutil
import signal
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from fault_suite import suite, upgrade
from fault_suite.measures import isolation, retention, takeover
from ponder.testing.processes import forget_users_settings


def _positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ops/faults", description=suite.__doc__)
    add, usual = parser.add_argument, suite.FaultPlan()
    add("--jobs", type=_positive, default=usual.jobs, help="default: %(default)s")
    add("--faults", type=_positive, default=usual.faults, help="default: %(default)s")
    add("--seed", type=int, default=usual.seed, help="default: %(default)s")
    add("--workers", type=_positive, default=usual.workers, help="default: %(default)s")
    add("--without", choices=suite.SAFEGUARDS, help="switch this off, to see the suite fail")
    benchmarks = parser.add_subparsers(dest="benchmark", title="benchmarks, in place of the suite")
    timed = benchmarks.add_parser("takeover", help=takeover.__doc__)
    timed.add_argument("--runs", type=_positive, default=5)
    weighed = benchmarks.add_parser("retention", help=retention.__doc__)
    weighed.add_argument("--jobs", type=_positive, default=10_000)
    beside = benchmarks.add_parser("isolation", help=isolation.__doc__)
    beside.add_argument("--jobs", type=_positive, default=60, help="beside each hazard")
    upgraded = benchmarks.add_parser("upgrade", help=upgrade.__doc__)
    upgraded.add_argument("--from", dest="commit", default=upgrade.RELEASED)
    return parser


def _passes(asked: argparse.Namespace, folder: Path) -> bool:
    if asked.benchmark == "takeover":
        return takeover.measure(folder, asked.runs)
    if asked.benchmark == "retention":
        return retention.measure(folder, asked.jobs)
    if asked.benchmark == "isolation":
        return isolation.measure(folder, asked.jobs)
    plan = suite.FaultPlan(asked.jobs, asked.faults, asked.seed, asked.workers, asked.without)
    if asked.benchmark == "upgrade":
        plan = replace(plan, upgrade_from=asked.commit)
    report = suite.run(plan, folder)
    print(report)
    return not report.violations


def main() -> int:
    asked = _parser().parse_args()
    forget_users_settings()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the workers end too
    folder, passed = Path(tempfile.mkdtemp(prefix="ponder-faults-")), False
    try:
        passed = _passes(asked, folder)
    except KeyboardInterrupt:
        return 130
    finally:
        if passed:
            shutil.rmtree(folder)
        else:
            print(f"The logs and the database are kept in {folder}.", file=sys.stderr)
    return 0 if passed else 1


sys.exit(main())
