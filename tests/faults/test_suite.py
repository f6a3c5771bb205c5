"""The fault suite: its short form, and that it fails without the safeguards."""

import re

import pytest

from fault_suite import suite, upgrade
from fault_suite.faults import KINDS
from fault_suite.measures import isolation
from fault_suite.measures.hazards import HAZARDS
from fault_suite.suite import FaultPlan


@pytest.mark.long
@pytest.mark.soak
@pytest.mark.timeout(900)
def test_jobs_keep_the_guarantees_through_the_faults(tmp_path):
    # To start every worker again costs more processor time than all the jobs do.
    kinds = tuple(kind for kind in KINDS if kind not in ("all workers killed", "rolling deploy"))
    report = suite.run(FaultPlan(2 * len(kinds), len(kinds), workers=2, kinds=kinds), tmp_path)
    print(report)
    assert not report.violations, str(report)


@pytest.mark.soak
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("safeguard", "fault", "times", "violation"),
    [
        ("fencing", "worker frozen", 6, "its stage|its last event|stage_error"),
        ("upkeep", "worker killed", 3, "is stuck"),
    ],
)
def test_the_suite_fails_without_a_safeguard(tmp_path, safeguard, fault, times, violation):
    """A fault may chance to meet no stage that it can spoil, and so may all those of one run."""
    terms = {"workers": 2, "without": safeguard, "kinds": (fault,), "patience_seconds": 20}

    def violations(seed):
        (folder := tmp_path / str(seed)).mkdir()
        print(report := suite.run(FaultPlan(9 * times, times, seed=seed, **terms), folder))
        return report.violations

    assert any(re.search(violation, each) for seed in (1, 2, 3) for each in violations(seed))


@pytest.mark.soak
@pytest.mark.timeout(900)
def test_each_hazard_ends_rightly_and_so_do_the_jobs_beside_it(tmp_path):
    times = dict(isolation.job_times(tmp_path, jobs=2))
    assert list(times) == [isolation.ALONE, *HAZARDS]


@pytest.mark.soak
@pytest.mark.timeout(900)
def test_an_upgrade_from_the_release_under_load_needs_no_pause(tmp_path, history):
    report = suite.run(FaultPlan(162, workers=2, upgrade_from=upgrade.RELEASED), tmp_path)
    print(report)
    assert not report.violations, str(report)
