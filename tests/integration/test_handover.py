"""A chain stays on its worker, unless that would keep other work waiting."""

import pytest
from celery import current_task
from celery.worker import state

from harness import eventually
from ponder import Result, Task, parallel, stage, strategy
from ponder.testing import Hold
from ponder_workers.canvas import Canvas
from ponder_workers.slots import CelerySlots

LINKS = 4


@stage("link")
def link(engine) -> str:
    return engine.call_llm("Go on.")


@strategy("linked")
async def linked(task: Task) -> Result:
    return Result(answer=" ".join([await link() for _ in range(LINKS)]), confidence=None)


@strategy("forked")
async def forked(task: Task) -> Result:
    await parallel([link(), link()])
    return Result(answer=await link(), confidence=None)


@pytest.fixture
def published(monkeypatch):
    """The keys of the stages that went through Redis."""
    keys, dispatch = [], Canvas.dispatch

    def note(canvas, delivery):
        keys.extend(delivery.kinds)
        dispatch(canvas, delivery)

    monkeypatch.setattr(Canvas, "dispatch", note)
    return keys


def claims(site, job_id):
    query = "SELECT fence, lost_leases, worker FROM ponder.stages WHERE job_id = %s"
    return [tuple(row) for row in site.sql(f"{query} ORDER BY position", job_id)]


@pytest.mark.parametrize("slots", [1, 2])
def test_a_chain_crosses_no_broker_and_gives_its_slot_back(site, model, published, slots):
    model.script("link", *["Yes."] * LINKS * 3)
    worker = site.start_worker(concurrency=slots)
    for _ in range(slots + 1):
        job = site.run(mode="linked")
        assert claims(site, job.id) == [(1, 0, worker.name)] * LINKS
    assert published == []
    eventually(lambda: not state.reserved_requests)


def test_a_chain_gives_way_to_a_task_that_waits_for_its_slot(site, model, published, monkeypatch):
    monkeypatch.setattr("ponder_workers.slots._LOOKED_SECONDS", 0)
    monkeypatch.setattr("ponder_workers.slots._TURN_SECONDS", 0)
    model.script("link", *(holds := [Hold("Yes.") for _ in range(3)]), *["Yes."] * 5)
    site.start_worker(concurrency=2)
    site.tenant("other")
    long = [site.submit(mode="linked") for _ in range(2)]
    holds[0].wait()
    holds[1].wait()
    other = site.submit(mode="plain", tenant="other")
    eventually(lambda: site.redis.llen("ponder"))
    holds[0].release()
    holds[2].wait()
    assert "link.2" in published
    assert site.job(other).stages
    for hold in holds[1:]:
        hold.release()
    assert {site.finish(each).status for each in (*long, other)} == {"completed"}


def test_for_its_turn_a_chain_keeps_a_slot_that_others_wait_for(
    site, model, published, monkeypatch
):
    monkeypatch.setattr("ponder_workers.slots._TURN_SECONDS", 600)
    model.script("link", held := Hold("Yes."), *["Yes."] * LINKS)
    site.start_worker(concurrency=1)
    long = site.submit(mode="linked")
    held.wait()
    monkeypatch.setattr(CelerySlots, "_queues_are_empty", lambda _: False)
    held.release()
    assert (site.finish(long).status, published) == ("completed", [])


def test_a_chords_body_starts_in_the_slot_of_its_last_member(site, model, monkeypatch):
    started, start = [], CelerySlots.start

    def note(slots, kind, arguments):
        started.append((current_task.name, kind))
        start(slots, kind, arguments)

    monkeypatch.setattr(CelerySlots, "start", note)
    model.script("link", *["Yes."] * 3)
    assert site.run(mode="forked").status == "completed"
    assert started == [("ponder.link", "advance"), ("ponder.advance", "link")]
    eventually(lambda: not state.reserved_requests)


def test_a_stage_with_a_queue_of_its_own_is_not_kept(site, published):
    site.configure('[stages.link]\nqueue = "links"')
    site.start_worker(queues=["ponder"])
    job_id = site.submit(mode="linked")
    eventually(lambda: site.redis.llen("links"))
    assert (published[0], claims(site, job_id)) == ("link.1", [(0, 0, None)])


def test_a_stage_whose_task_never_starts_is_given_back_and_not_blamed(site, model, monkeypatch):
    keep = CelerySlots.keep

    def keep_but_one(slots, job, key, kind):
        return None if key == "link.2" else keep(slots, job, key, kind)

    model.script("link", *["Yes."] * LINKS)
    monkeypatch.setattr(CelerySlots, "keep", keep_but_one)
    job = site.run(mode="linked")
    assert (job.status, len(model.requests)) == ("completed", LINKS)
    assert [each[:2] for each in claims(site, job.id)] == [(1, 0), (2, 0), (1, 0), (1, 0)]


def test_a_draining_worker_leaves_the_next_stage_to_others(site, model, published):
    model.script("link", held := Hold("Yes."))
    worker, job_id = site.start_worker(), site.submit(mode="linked")
    held.wait()
    worker.drain(0)
    held.release()
    eventually(lambda: "link.2" in published)
    assert claims(site, job_id) == [(1, 0, worker.name), (0, 0, None)]
