"""Stages that are hard on a real worker with default settings."""

import pytest

from fault_suite.cluster import Cluster
from harness import eventually
from ponder.runtime.upkeep.lost_leases import MAX_LOST_LEASES

pytestmark = [pytest.mark.soak, pytest.mark.timeout(900)]

SLOTS = 16
NO_MODEL = (
    'default_model = "none"\n[models.none]\nmodel = "openai/none"\napi_base = "http://127.0.0.1:9"'
)
OUTCOMES = """
    SELECT mode, job.status, job.error ->> 'code' AS code, lost_leases, fence
    FROM ponder.jobs AS job JOIN ponder.stages ON job_id = job.id
"""


@pytest.fixture
def cluster(tmp_path):
    with Cluster(NO_MODEL, tmp_path, plugins=["hazards"]) as cluster:
        cluster.start(workers=1, slots=SLOTS)
        yield cluster


def outcomes(cluster, *jobs):
    """Runs jobs, each given as its mode and its seconds, and starts the worker again if it dies."""

    def all_ended():
        cluster.revive()
        return not cluster.sql("SELECT id FROM ponder.jobs WHERE finished_at IS NULL")

    client = cluster.client()
    for mode, seconds in jobs:
        client.submit(str(seconds), mode=mode)
    eventually(all_ended, seconds=800)
    return cluster.sql(OUTCOMES)


def test_a_worker_with_every_slot_bound_by_the_processor_loses_no_lease(cluster):
    ended = outcomes(cluster, *[("busy", 40)] * SLOTS)
    assert {(each.status, each.lost_leases, each.fence) for each in ended} == {("completed", 0, 1)}


def test_a_stage_that_always_kills_its_worker_fails_and_its_neighbours_finish(cluster):
    ended = outcomes(cluster, *[("innocent", 4)] * 4, ("fatal", 2))
    [fatal] = [each for each in ended if each.mode == "fatal"]
    neighbours = [each for each in ended if each.mode == "innocent"]
    assert (fatal.status, fatal.code, fatal.lost_leases) == (
        "failed",
        "worker_lost",
        MAX_LOST_LEASES,
    )
    assert {each.status for each in neighbours} == {"completed"}
    assert any(each.lost_leases for each in neighbours)
