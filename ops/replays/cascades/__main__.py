"""Measure `cascade` and `ponder fit` on recorded replies. Prints a line of JSON for each figure."""

import json
import random
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ponder.errors import PonderError
from ponder.testing.processes import forget_users_settings
from replays.cascades.deployment import RecordedDeployment
from replays.cascades.draws import many_fits
from replays.cascades.recording import Recording

PARTS = ("pair", "fit", "draws")


def _arguments() -> Namespace:
    parser = ArgumentParser(prog="ops/cascades", description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help="beside prices.json")
    parser.add_argument("--part", choices=PARTS, action="append", help="all by default")
    parser.add_argument("--sample", type=int, metavar="N", help="use only N rows of each file")
    parser.add_argument("--questions", type=int, default=300, help="for each fit")
    parser.add_argument("--fits", type=int, default=200, help="how many are drawn")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def _figures(recording: Recording, given: Namespace) -> Iterator[dict[str, Any]]:
    parts, cheap = given.part or PARTS, recording.cheap
    rows = random.Random(given.seed).sample(recording.rows, len(recording.rows))[: given.sample]
    if {"pair", "fit"} & set(parts):
        with RecordedDeployment(recording) as site:
            if "pair" in parts:
                yield {"part": "pair"} | site.score(
                    rows, {"panel": cheap[:2], "fallback": recording.strong}
                )
            if "fit" in parts:
                found = site.fit(rows[: given.questions])
                chosen = {name: found[name] for name in ("panel", "tiebreaker", "payback_jobs")}
                yield (
                    {"part": "fit"}
                    | chosen
                    | site.score(rows[given.questions :], {"route": "fitted"})
                )
    for size in sorted({3, len(cheap)}) if "draws" in parts else ():
        for labelled in (True, False):
            sizes = {"fits": given.fits, "questions": given.questions, "seed": given.seed}
            found = many_fits(recording, cheap[:size], **sizes, labelled=labelled)
            yield {"part": "draws", "cheap models": size, "expected answers": labelled} | found


def main() -> None:
    given = _arguments()
    forget_users_settings()
    for file in given.files:
        for figure in _figures(Recording.read(file), given):
            print(json.dumps({"set": file.stem} | figure), flush=True)


if __name__ == "__main__":
    try:
        main()
    except (PonderError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
