"""A chain stays on its worker, unless that would keep other work waiting."""

import threading

import pytest
import redis
from celery import current_task
from celery.worker import state

from harness import eventually
from ponder import Result, Task, parallel, stage, strategy
from ponder.errors import Unavailable
from ponder.reasoning.stages.sample import count_votes, draw
from ponder.store.work import leases, links, stages
from ponder.testing import Failure, Hold
from ponder_workers.app import ChordBackend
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


@strategy("one_wave")
async def one_wave(task: Task) -> Result:
    """Ponder's own stages, as many as the query says."""
    samples = await parallel([draw(task)] * int(task.query))
    await count_votes(samples)
    return Result(answer=str(len(samples)), confidence=None)


@pytest.fixture
def published(monkeypatch):
    """The keys of the stages that went through Redis."""
    keys, dispatch = [], Canvas.dispatch

    def note(canvas, delivery):
        keys.extend(delivery.kinds)
        dispatch(canvas, delivery)

    monkeypatch.setattr(Canvas, "dispatch", note)
    return keys


@pytest.fixture
def started(monkeypatch):
    """Each task that started one on its own worker, with that one's kind."""
    pairs, start = [], CelerySlots.start

    def note(slots, kind, *more):
        pairs.append((current_task.name, kind))
        start(slots, kind, *more)

    monkeypatch.setattr(CelerySlots, "start", note)
    return pairs


@pytest.fixture
def quick_worker(site, model, monkeypatch):
    """It has two slots, and has earned all the credit that it may have: as much again."""
    monkeypatch.setattr("ponder_workers.loans._PACE_SECONDS", 600)
    monkeypatch.setattr("ponder_workers.loans._WAIT_SECONDS", 600)
    model.script("link", *["Yes."] * LINKS)
    worker = site.start_worker(concurrency=2)
    site.run(mode="linked")
    eventually(lambda: not state.reserved_requests)
    return worker


def submit_vote(site, samples):
    return site.submit(str(samples), mode="one_wave")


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


def test_a_chords_body_starts_in_the_slot_of_its_last_member(site, model, started):
    model.script("link", *["Yes."] * 3)
    assert site.run(mode="forked").status == "completed"
    assert started == [("ponder.link", "advance"), ("ponder.advance", "link")]
    eventually(lambda: not state.reserved_requests)


@pytest.mark.parametrize("samples", [1, 3, 8])
def test_a_narrow_chord_of_ponders_own_stays_on_its_worker(site, published, started, samples):
    worker = site.start_worker(concurrency=samples + 1)
    job = site.finish(submit_vote(site, samples))
    assert (job.result.answer, published) == (str(samples), [])
    assert claims(site, job.id) == [(1, 0, worker.name)] * (samples + 1)
    assert [each.key.split("/")[1] for each in job.stages[:-1]] == list(map(str, range(samples)))
    assert started[samples:] == [("ponder.sample", "advance"), ("ponder.advance", "tally")]


@pytest.mark.parametrize(("samples", "slots"), [(3, 3), (9, 16)])
def test_a_chord_that_would_fill_its_worker_or_is_wide_is_published(
    site, published, samples, slots
):
    site.start_worker(concurrency=slots)
    assert site.finish(submit_vote(site, samples)).status == "completed"
    assert len(published) == samples


def test_a_chord_of_a_users_stages_is_published_for_all_workers_to_share(site, model, published):
    model.script("link", *["Yes."] * 3)
    assert site.run(mode="forked").status == "completed"
    assert published == ["parallel.1/0/link.1", "parallel.1/1/link.1"]


@pytest.mark.parametrize("ending", [None, Failure(400)])
def test_a_worker_takes_no_message_for_a_slot_that_a_chord_has(site, model, ending):
    model.script("sample", *(members := [Hold(ending) for _ in range(3)]))
    model.script("plain", *(others := [Hold() for _ in range(4)]))
    site.start_worker(concurrency=4)
    vote = submit_vote(site, 3)
    for hold in members:
        hold.wait()
    plain = [site.submit(mode="plain") for _ in others]
    others[0].wait()
    eventually(lambda: site.redis.llen("ponder") >= 2)
    assert len(state.reserved_requests) == 4

    for hold in members:
        hold.release()
    assert site.finish(vote).status == ("failed" if ending else "completed")
    for hold in others:  # All four slots are back.
        hold.wait()
    for hold in others:
        hold.release()
    assert {site.finish(each).status for each in plain} == {"completed"}


def test_a_quick_worker_keeps_a_chord_that_it_has_too_few_slots_for(site, published, quick_worker):
    job = site.finish(submit_vote(site, 3))
    assert (job.result.answer, published) == ("3", [])
    assert claims(site, job.id) == [(1, 0, quick_worker.name)] * 4
    eventually(lambda: not state.reserved_requests)


@pytest.mark.usefixtures("quick_worker")
def test_a_chord_that_is_beyond_the_credit_is_published(site, published):
    assert site.finish(submit_vote(site, 4)).status == "completed"
    assert len(published) == 4


@pytest.mark.usefixtures("quick_worker")
def test_a_worker_that_has_slowed_has_no_credit(site, published, monkeypatch):
    monkeypatch.setattr("ponder_workers.loans._PACE_SECONDS", 1e-6)
    assert site.finish(submit_vote(site, 3)).status == "completed"
    assert len(published) == 3


@pytest.mark.usefixtures("quick_worker")
@pytest.mark.parametrize("outages", [0, 2])
def test_a_member_that_gets_no_thread_is_given_back_and_not_blamed(
    site, model, monkeypatch, outages
):
    release, failures = leases.release, [Unavailable("database_unreachable", "Away.")] * outages

    def release_once_postgres_is_back(*arguments, **options):
        if failures:
            raise failures.pop()
        release(*arguments, **options)

    def statuses():
        return sorted(each.status for each in site.job(vote).stages)

    monkeypatch.setattr(leases, "release", release_once_postgres_is_back)
    model.script("sample", *(holds := [Hold(), Hold()]))
    vote = submit_vote(site, 3)
    for hold in holds:
        hold.wait()
    eventually(lambda: statuses() == ["pending", "running", "running"])
    assert len(model.requests) == LINKS + 2
    for hold in holds:
        hold.release()
    assert (site.finish(vote).result.answer, len(model.requests)) == ("3", LINKS + 3)
    assert {lost for _, lost, _ in claims(site, vote)} == {0}
    eventually(lambda: not state.reserved_requests)


def test_the_consumer_is_told_of_loans_once_their_credit_lapses(
    site, model, quick_worker, monkeypatch
):
    model.script("sample", *(holds := [Hold(), Hold()]))
    vote, qos = submit_vote(site, 2), quick_worker._celery.consumer.qos
    for hold in holds:
        hold.wait()
    assert qos.value == 2
    monkeypatch.setattr("ponder_workers.loans._PACE_SECONDS", 1e-6)
    eventually(lambda: qos.value == 1)
    for hold in holds:
        hold.release()
    assert site.finish(vote).status == "completed"
    eventually(lambda: qos.value == 2)


def test_a_job_with_tools_has_its_chords_published(site, published):
    tool = {"name": "look", "description": "Looks.", "parameters": {"type": "object"}}
    assert site.run("3", mode="one_wave", tools=[tool]).status == "completed"
    assert len(published) == 3


def test_chords_that_begin_together_do_not_count_on_the_same_slots(site, published, monkeypatch):
    decided = threading.Event()
    both = threading.Barrier(2, action=decided.set, timeout=60)

    def once_both_have_decided(write):
        def held(*arguments):
            if not decided.is_set():
                both.wait()
            return write(*arguments)

        return held

    monkeypatch.setattr(links, "after_advance", once_both_have_decided(links.after_advance))
    monkeypatch.setattr(stages, "add", once_both_have_decided(stages.add))
    worker = site.start_worker(concurrency=8)
    jobs = [submit_vote(site, 5) for _ in range(2)]
    assert {site.finish(each).status for each in jobs} == {"completed"}
    assert sum(key.startswith("parallel") for key in published) == 5
    assert {claim for each in jobs for claim in claims(site, each)} == {(1, 0, worker.name)}


def test_members_that_redis_cannot_count_advance_their_job_themselves(site, started, monkeypatch):
    def refuse(*_):
        raise redis.ConnectionError

    monkeypatch.setattr(ChordBackend, "set_chord_size", refuse)
    site.start_worker()
    assert site.finish(submit_vote(site, 3)).result.answer == "3"
    assert started[3:] == [("ponder.sample", "tally")]


def test_a_member_whose_task_never_starts_is_given_back(site, model, monkeypatch):
    start = CelerySlots.start

    def start_but_one(slots, kind, arguments, *more):
        return None if "/1/" in arguments[-1] else start(slots, kind, arguments, *more)

    monkeypatch.setattr(CelerySlots, "start", start_but_one)
    site.start_worker()
    job = site.finish(submit_vote(site, 3))
    assert (job.status, len(model.requests)) == ("completed", 3)
    assert [each[:2] for each in claims(site, job.id)] == [(1, 0), (2, 0), (1, 0), (1, 0)]


def test_a_stage_with_a_queue_of_its_own_is_not_kept(site, published):
    site.configure('[stages.link]\nqueue = "links"')
    site.start_worker(queues=["ponder"])
    job_id = site.submit(mode="linked")
    eventually(lambda: site.redis.llen("links"))
    assert (published[0], claims(site, job_id)) == ("link.1", [(0, 0, None)])


def test_a_stage_whose_task_never_starts_is_given_back_and_not_blamed(site, model, monkeypatch):
    keep = CelerySlots.keep

    def keep_but_one(slots, tasks):
        return None if "link.2" in tasks.kinds else keep(slots, tasks)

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
