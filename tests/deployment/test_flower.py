"""A real Flower, as an operator's browser and scripts see it."""

import socket
from urllib.parse import urlsplit

import httpx
import pytest

from harness import EASY, eventually, in_background
from ponder import Client, GiveUp, Result, Task, strategy
from ponder.runtime.jobs.advance import Advancer
from ponder.runtime.upkeep import deadlines, lost_leases
from ponder.testing import Failure, Hold
from ponder_workers import flower_feed, flower_site
from ponder_workers.loans import Loans

PASSWORD = "a password, with: punctuation"
PRIVATE = "the Zanzibar merger"


@pytest.fixture
def flower(site, monkeypatch):
    monkeypatch.setattr(flower_site, "TIDY_SECONDS", 0.2)
    listening = site.enter_context(socket.create_server(("127.0.0.1", 0)))
    url = f"http://127.0.0.1:{listening.getsockname()[1]}"
    site.enter_context(flower_site.serving_flower(site.deployment.redis_url, listening, PASSWORD))
    eventually(lambda: site.redis.keys("_kombu.binding.celeryev") and site.redis.pubsub_numpat())
    return site.enter_context(httpx.Client(base_url=url, auth=("ponder", PASSWORD), timeout=60))


def search(flower, words):
    """The rows that the page's search box finds."""
    query = {"draw": 1, "start": 0, "length": 100, "order[0][column]": 0, "search[value]": words}
    return flower.post("/tasks/datatable", data=query).raise_for_status().json()["data"]


def states(flower, words):
    return sorted((task["name"] or "", task["state"]) for task in search(flower, words))


def test_a_request_id_finds_its_jobs_tasks_and_each_shows_how_it_ended(site, model, flower):
    whole = site.run()
    model.script("thought", Failure(429, retry_after=2))
    model.script("planner", Failure(401))
    failed = site.run(mode="quick")

    def succeeded():
        return [name for name, state in states(flower, whole.id) if state == "SUCCESS"]

    stages = sorted(f"ponder.{stage.kind}" for stage in whole.stages)
    eventually(lambda: [name for name in succeeded() if name != "ponder.advance"] == stages)
    # The job's start and its chord's end. On a slow machine, upkeep may send one again.
    assert succeeded().count("ponder.advance") >= 2
    ends = {("ponder.thought", "IGNORED"), ("ponder.thought", "SUCCESS")}
    eventually(lambda: set(states(flower, failed.id)) >= {*ends, ("ponder.planner", "FAILURE")})
    eventually(lambda: not search(flower, "state:STARTED OR state:RECEIVED"))
    both = [("ponder.job", "FAILURE"), ("ponder.planner", "FAILURE")]
    eventually(lambda: states(flower, "state:FAILURE") == both)
    assert {task["exception"] for task in search(flower, "state:FAILURE")} == {failed.error.code}


@strategy("quitting")
async def quitting(task: Task) -> Result:
    if task.query == PRIVATE:
        raise ValueError(task.query)
    raise GiveUp(task.query, PRIVATE)


def test_every_failed_job_shows_with_its_code_however_it_failed(site, flower):
    # With no worker yet, as when an API process finds the deadline.
    late = site.submit()
    site.sql("UPDATE ponder.jobs SET deadline = now() WHERE id = %s", late)
    deadlines.enforce(site.runtime)

    site.sql("INSERT INTO ponder.workers VALUES ('dead', '{ponder}', 1, now() + '1 min')")
    lost = site.submit(mode="quick")
    site.sql(
        "INSERT INTO ponder.stages (job_id, key, kind, position, status, due_at, lost_leases) "
        "VALUES (%s, 'thought.1', 'thought', 0, 'running', now(), %s)",
        lost,
        lost_leases.MAX_LOST_LEASES,
    )
    worker = site.start_worker()
    codes = {
        late: "deadline_exceeded",
        lost: "worker_lost",
        site.submit("program_failed", mode="quitting"): "program_failed",
        site.submit(PRIVATE, mode="quitting"): "strategy_error",
        site.submit(f"Zanzibar is {PRIVATE}", mode="quitting"): "job_failed",
    }
    for job_id, code in codes.items():
        [task] = eventually(lambda job_id=job_id: search(flower, f"{job_id} name:ponder.job"))
        assert (task["state"], task["exception"]) == ("FAILURE", code)
        assert task["uuid"] in flower.get(f"/api/tasks?search={job_id}").json()
        assert "Zanzibar" not in flower.get(f"/task/{task['uuid']}").raise_for_status().text
    eventually(lambda: list(flower.get("/api/workers?status=1").json()) == [worker.name])


def test_no_route_shows_user_text_or_a_secret_or_answers_without_the_password(
    site, model, flower, monkeypatch
):
    def advance(advancer, job_id, real=Advancer.advance):
        real(advancer, job_id)
        raise ValueError(f"Failing row contains ({PRIVATE})")

    monkeypatch.setattr(Advancer, "advance", advance)
    model.script("answer", Failure(401, PRIVATE))
    worker = site.start_worker().name
    site.run(f"Plan {PRIVATE}.", metadata={"deal": PRIVATE})
    eventually(lambda: len(search(flower, "state:FAILURE")) >= 3)
    eventually(lambda: "stats" in flower.get("/api/workers").json().get(worker, {}))

    paths = ["/", "/workers?json=1", f"/worker/{worker}", "/tasks", "/broker", "/metrics"]
    paths += ["/api/workers?refresh=1", "/api/tasks", "/api/task/types", "/api/queues/length"]
    for task in search(flower, "state:FAILURE OR name:planner"):
        paths += [f"/task/{task['uuid']}", f"/api/task/info/{task['uuid']}"]
    hidden = [PRIVATE, PASSWORD, "result_backend", urlsplit(site.deployment.redis_url).password]
    for path in paths:
        page = flower.get(path).raise_for_status().text
        assert [text for text in hidden if text and text in page] == [], path
        for wrong in (None, ("ponder", "wröng")):
            assert flower.get(path, auth=wrong).status_code == 401, path
    assert flower.get("/api/queues/length").json()["active_queues"][0]["name"] == "ponder"
    assert flower.get("/healthcheck", auth=None).text == "OK"
    assert flower.get(f"/api/task/result/{task['uuid']}").status_code == 404
    for action in (f"worker/shutdown/{worker}", "task/send-task/ponder.advance"):
        assert flower.post(f"/api/{action}").status_code == 403


def test_a_task_whose_worker_went_silent_shows_as_lost(site, flower, monkeypatch):
    monkeypatch.setattr(flower_feed, "SILENT_SECONDS", 0)
    with site.deployment.canvas.app.events.default_dispatcher(hostname="dead@host") as events:
        events.send("task-received", uuid="one", name="ponder.thought")
        events.send("task-started", uuid="one")
        events.send("worker-offline")
        eventually(lambda: states(flower, "state:LOST") == [("ponder.thought", "LOST")])
        events.send("task-succeeded", uuid="one")
    eventually(lambda: states(flower, "") == [("ponder.thought", "SUCCESS")])


def test_a_task_that_had_no_thread_as_its_worker_stopped_shows_as_ignored(
    site, model, flower, monkeypatch
):
    monkeypatch.setattr(Loans, "credit", 2)
    model.script("critic", held := Hold())
    worker = site.start_worker(concurrency=1)
    job_id = site.submit(mode="deliberate", options={"passes": 1})
    held.wait()
    eventually(lambda: states(flower, "state:RECEIVED") == [("ponder.critic", "RECEIVED")])
    worker.drain(0)
    eventually(lambda: worker._celery.pool.executor._shutdown)
    held.release()
    ends = [("ponder.critic", "IGNORED"), ("ponder.critic", "SUCCESS")]
    eventually(lambda: states(flower, f"{job_id} name:critic") == ends)


def test_a_stage_that_ends_while_its_worker_drains_shows_as_ended(site, model, flower):
    model.script("thought", held := Hold())
    worker = site.start_worker()
    job_id = site.submit(mode="quick")
    held.wait()
    worker.drain(0)
    eventually(lambda: flower.get("/api/workers?status=1").json() == {worker.name: False})
    held.release()
    eventually(lambda: ("ponder.thought", "SUCCESS") in states(flower, job_id))


def test_flower_goes_on_after_its_connections_are_dropped(site, flower):
    site.redis.flushall()
    site.redis.client_kill_filter(_type="pubsub")
    eventually(site.redis.pubsub_numpat)
    job = site.run(mode="quick")
    eventually(lambda: ("ponder.answer", "SUCCESS") in states(flower, job.id))


def test_up_warns_and_goes_on_if_flowers_port_is_taken(site):
    taken = site.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    with in_background("up", "--port", 0, "--flower-port", taken) as up:
        url, key = (up.stdout.readline().split()[1] for _ in range(2))
        with Client(url, key) as client:
            assert client.run(EASY, mode="quick").status == "completed"
        up.kill()
        assert "Warning: Flower is not running" in up.communicate()[1]
