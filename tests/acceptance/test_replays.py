"""A seeded sample of each public recording, through the command that replays them all."""

import json
import sys

from harness import ROOT, ponder

SAMPLE, SEED = 3, 5


def replay(*arguments, **options):
    return ponder(
        *arguments, command=[sys.executable, "-m", "replays"], cwd=ROOT / "ops", **options
    )


def test_a_sample_of_each_recording_replays_with_no_fault(data_folder):
    done = replay(data_folder.absolute(), "--sample", SAMPLE, "--seed", SEED, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    figures = {name: report["figures"] for name, report in json.loads(done.stdout).items()}

    fever, plans, bfcl = (figures[name] for name in ("react_fever", "plans_nestful", "tools_bfcl"))
    assert fever["answers as recorded"] == SAMPLE
    assert plans["no defect: ran in order, with references resolved"] == plans["no defect"] > 0
    assert plans["structure defect: caught before any tool ran"] == plans["structure defect"] > 0
    assert bfcl["schemas: registered"] == bfcl["schemas"] > 0
    assert bfcl["expected calls: valid"] == bfcl["expected calls"] > 0
    assert figures["pot_gsm8k"]["values as recorded"] == SAMPLE
    assert figures["tot_game24"]["beams as recorded"] == SAMPLE
    assert figures["reflexion_hotpotqa"]["outcomes as recorded"] == SAMPLE
