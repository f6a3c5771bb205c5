"""A seeded sample of each public recording, through the command that replays them all."""

import json
import sys

import pytest

from harness import ROOT, ponder
from replays.cascades.draws import many_fits
from replays.cascades.recording import Recording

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


@pytest.mark.soak
def test_a_cascade_and_a_fit_run_on_recorded_replies(data_folder):
    sizes = ["--sample", 40, "--questions", 20, "--fits", 3]
    command = [sys.executable, "-m", "replays.cascades"]
    file = data_folder.absolute() / "panels/crux.jsonl"
    done = ponder(file, *sizes, command=command, cwd=ROOT / "ops")
    assert done.returncode == 0, done.stderr
    pair, fit, *draws = map(json.loads, done.stdout.splitlines())
    # In one recording the strong model rambles until it is cut off. That is paid for twice.
    assert (pair["questions"], pair["right"], pair["failed"]) == (40, 31, 1)
    assert pair["cost"] < 1
    assert (fit["panel"], fit["right"]) == ([], fit["right for the strong model"])
    assert [each["broken"] for each in draws] == [0] * 4


@pytest.mark.soak
@pytest.mark.parametrize("name", ["gsm8k", "crux", "mmlu_pro"])
def test_fits_keep_their_promise_on_recorded_replies(data_folder, name):
    recording = Recording.read(data_folder / f"panels/{name}.jsonl")
    found = many_fits(recording, recording.cheap, fits=60, questions=300, seed=1, labelled=True)
    assert found["broken"] <= 6
    assert found["mean cost"] <= found["baseline mean cost"]
    assert found["mean calibration error"] <= 0.05
