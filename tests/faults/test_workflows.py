"""Agents, caught failures, sleeps, questions and children keep the guarantees through faults."""

import random
import shutil
import time
from collections import Counter
from contextlib import suppress

import pytest

from harness import ROOT, eventually
from ponder import PonderError

JOBS = 24


@pytest.mark.soak
@pytest.mark.timeout(400)
def test_workflows_finish_while_workers_die_and_redis_is_wiped(site, model, shop):
    shutil.copy(ROOT / "tests/errands.py", site.folder)
    site.config_file.write_text('modules = ["errands"]\n' + model.config() + shop.table("ship"))
    chance = random.Random(1)
    model.script("courier", *[lambda _: time.sleep(chance.random()) or "x"] * 2000)
    workers = list(site.spawn_workers(2, "--concurrency", 6).values())
    site.spawn_api()
    client = site.client()
    ids = [client.submit(f"order {n}", mode="errands", budget_usd=0.2).id for n in range(JOBS)]

    for share in (1, 2, 3):
        eventually(lambda share=share: len(model.requests) > share * JOBS * 1.5, 150)
        workers.pop(0).kill()
        site.redis.flushall()
        workers += site.spawn_workers(1, "--concurrency", 6).values()

    def attend():
        jobs = client.jobs(limit=500).data
        for job, wait in [(each, wait) for each in jobs for wait in each.waits]:
            with suppress(PonderError):  # A late outcome may have come first.
                if wait.waiting_for == "answer":
                    client.answer(job.id, wait.id, "yes")
                elif wait.waiting_for == "operator":
                    ran = wait.arguments in shop.ran("ship")
                    client.tool_result(job.id, wait.id, "shipped" if ran else None, retry=not ran)
        time.sleep(0.5)
        return all(job.finished_at for job in jobs)

    eventually(attend, 240)
    jobs = [site.audit(job_id) for job_id in ids]
    assert {job.result and job.result.answer for job in jobs} == {"hopeless xxx xxx yes"}
    assert site.sql("SELECT count(*) FROM ponder.jobs") == [(2 * JOBS,)]
    shipped = Counter(each["order"] for each in shop.ran("ship"))
    assert (len(shipped), set(shipped.values())) == (6 * JOBS, {1})
    statuses = dict(
        site.sql("SELECT status, count(*) FROM analytics.calls WHERE kind = 'llm' GROUP BY 1")
    )
    assert (statuses["settled"], statuses["unknown"] > 0) == (6 * JOBS, True)
