"""Stopping, replacing and upgrading workers."""

import threading

import pytest

from harness import eventually
from ponder.testing import Hold, ToolCalls
from ponder_workers import worker as worker_module
from shop import Gate

KINDS = ("thought", "planner", "answer")


def logged(site, words):
    return sum(words in log.read_text() for log in site.folder.glob("worker-*.log"))


def test_a_rolling_restart_under_load_repeats_no_call(site, model):
    gate = site.enter_context(Turnstile())
    for kind in KINDS:
        model.script(kind, *[gate] * 100)
    old = site.spawn_workers(2, "--concurrency", 3, "--grace-seconds", 120)
    site.start_worker(concurrency=3)
    jobs = []
    for stopped, (name, worker) in enumerate(old.items(), 1):
        gate.open.clear()
        # One for each slot, so that the worker is sure to hold a call.
        jobs += [site.submit(mode="quick") for _ in range(9)]
        eventually(lambda name=name: calls_in_flight(site, name))
        worker.terminate()
        eventually(lambda stopped=stopped: logged(site, "Stopping") == stopped)
        gate.open.set()
        assert worker.wait() == 0

    assert {site.finish(job_id).status for job_id in jobs} == {"completed"}
    assert len(model.requests) == len(jobs) * len(KINDS)
    assert site.sql("SELECT DISTINCT status FROM analytics.calls") == [("settled",)]


class Turnstile:
    """Holds every request while it is shut, and then gives the default reply."""

    def __enter__(self):
        self.open = threading.Event()
        return self

    def __exit__(self, *_):
        self.open.set()

    def __call__(self, _request):
        self.open.wait()


def calls_in_flight(site, worker):
    return site.sql(
        "SELECT FROM ponder.stages s JOIN analytics.calls c ON (request_id, stage) = (job_id, key) "
        "WHERE c.status = 'pending' AND s.worker = %s",
        worker,
    )


def test_past_the_grace_period_a_model_call_is_handed_back_and_an_effect_is_left_to_finish(
    site, model, shop, monkeypatch, caplog
):
    monkeypatch.setattr(worker_module, "_STOP_SECONDS", 0.5)
    site.configure(shop.table("refund", 'safety = "effect"'))
    shop.script("refund", refund := Gate("refunded"))
    model.script("react", ToolCalls(("refund", {"order": "7"})))
    model.script("thought", thought := Hold())
    running = site.deployment.worker(queues=["ponder"], concurrency=2).running()
    worker = running.__enter__()
    acting, thinking = site.submit(mode="react", tools=["refund"]), site.submit(mode="quick")
    refund.wait()
    thought.wait()

    worker.drain(0)
    stopping = threading.Thread(target=running.__exit__, args=(None, None, None))
    stopping.start()
    eventually(
        lambda: "side effects" in caplog.text and site.calls(thinking)[0].status != "pending"
    )
    # Its heartbeat must go on, or upkeep would call the refund's outcome unknown.
    due = "SELECT due_at FROM ponder.stages WHERE job_id = %s AND status = 'running'"
    [(first,)] = site.sql(due, acting)
    eventually(lambda: site.sql(f"{due} AND due_at > %s + interval '1 s'", acting, first))
    refund.opened.set()
    stopping.join()
    eventually(lambda: not worker.alive)

    del site.deployment  # A Celery application serves one worker.
    site.start_worker()
    assert [site.finish(job_id).status for job_id in (acting, thinking)] == ["completed"] * 2
    assert {call.status for call in site.calls(acting)} == {"settled"}
    assert (len(shop.ran("refund")), len(site.asked("thought"))) == (1, 2)


@pytest.mark.deployment
def test_a_stage_waits_for_a_worker_that_serves_its_queue(site):
    site.configure('[stages.critic]\nqueue = "critics"')
    general = site.start_worker().name
    job_id = site.submit()
    eventually(lambda: site.redis.llen("critics") >= 2)
    [special] = site.spawn_workers(1, "--queues", "critics")
    ran = {(stage.kind == "critic", stage.worker) for stage in site.finish(job_id).stages}
    assert ran == {(True, special), (False, general)}
