"""Redis goes away altogether, and comes back empty."""

import pytest

from harness import EASY, eventually
from ponder.settings import Settings
from ponder.testing import Hold
from ponder_service.local.process import ServerProcess
from ponder_service.local.valkey import Valkey


@pytest.fixture
def broker(site, monkeypatch):
    """A Redis of this test's own, which it may stop."""
    broker = site.enter_context(Valkey(Settings()).running())
    monkeypatch.setenv("PONDER_REDIS_URL", broker.url)
    return broker


def test_a_busy_worker_outlives_it_and_a_job_submitted_meanwhile_runs(site, model, broker):
    model.script("thought", held := Hold())
    [worker] = site.spawn_workers(1).values()
    client = site.client()
    busy = client.submit(EASY, mode="quick")
    held.wait()
    ServerProcess.noted_in(broker.folder).stop()
    eventually(lambda: "broker lost" in next(site.folder.glob("worker-*.log")).read_text())
    held.release()
    late = client.submit(EASY, mode="quick")
    # Stages that stay on their worker need no Redis, so the job may get further than its second.
    eventually(lambda: len(site.job(busy.id).stages) >= 2)

    broker.revive()
    assert [site.finish(job.id).metrics.llm_calls for job in (busy, late)] == [3, 3]
    assert worker.poll() is None
