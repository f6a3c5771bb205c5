"""What Celery and Redis see of a job."""

from collections import Counter

import pytest
from celery.signals import task_postrun

from harness import HARD, eventually
from ponder.testing import Failure
from ponder_workers import periodic


@pytest.fixture
def tasks():
    """The requests of the Celery tasks that have ended, each with its state."""
    ended = []

    def note(task, state, **_):
        ended.append((task.name, task.request, state))

    task_postrun.connect(note)
    yield ended
    task_postrun.disconnect(note)


def test_stages_are_named_tasks_under_the_request_id_with_critics_in_a_chord(
    site, tasks, monkeypatch
):
    monkeypatch.setattr(periodic, "duties", lambda runtime: {})
    job = site.run(HARD)
    eventually(lambda: len(tasks) == 12)

    assert Counter(name.removeprefix("ponder.") for name, _, _ in tasks) == Counter(
        complexity=1, thought=3, planner=1, critic=3, advance=2, metacognition=1, answer=1
    )
    names = {request.id: name for name, request, _ in tasks}
    parents = {name: names.get(request.parent_id) for name, request, _ in tasks}
    assert parents["ponder.critic"] == "ponder.planner"
    assert parents["ponder.advance"] == "ponder.critic"
    assert parents["ponder.metacognition"] == "ponder.advance"
    keys = [stage.key for stage in job.stages]
    for name, request, state in tasks:
        assert (request.root_id, state) == (str(job.id), "SUCCESS")
        assert set(request.args) <= {str(job.id), *keys}
        assert bool(request.chord) == (name == "ponder.critic")


def test_a_failed_stage_is_a_failed_task(site, model, tasks):
    model.script("thought", Failure(401))
    site.run(mode="quick")
    eventually(lambda: len(tasks) == 2)
    assert sorted((name, state) for name, _, state in tasks) == [
        ("ponder.advance", "SUCCESS"),
        ("ponder.thought", "FAILURE"),
    ]


def test_chords_leave_no_subscriptions_or_results_in_redis(site):
    for _ in range(3):
        site.run()
    assert site.redis.pubsub_channels("celery-task-meta-*") == []
    assert site.redis.keys("celery-task-meta-*") == []


def test_a_stage_goes_to_the_queue_that_it_is_given(site, tasks):
    site.configure('[stages.critic]\nqueue = "critics"')
    site.start_worker(queues=["ponder", "critics"])
    site.run()
    routed = {name for name, r, _ in tasks if r.delivery_info["routing_key"] == "critics"}
    assert routed == {"ponder.critic"}
