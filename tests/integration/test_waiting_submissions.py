"""A submission that waits for its job, which saves the caller a second request."""

import asyncio

import httpx
import pytest

from harness import EASY
from ponder import AsyncClient
from ponder.testing import Hold
from ponder_service.api.desk import JobDesk

KEY = {"Idempotency-Key": "order-7"}


def post(site, *preferences, path="/v1/jobs", key=KEY):
    headers = [*key.items(), *(("Prefer", each) for each in preferences)]
    return site.http().post(path, json={"query": EASY}, headers=headers)


@pytest.fixture
def sent(monkeypatch):
    methods, send = [], httpx.AsyncClient.send

    def note(client, request, **options):
        if request.url.path.startswith("/v1/jobs"):
            methods.append(request.method)
        return send(client, request, **options)

    monkeypatch.setattr(httpx.AsyncClient, "send", note)
    return methods


@pytest.mark.parametrize(
    ("preferences", "applied"),
    [
        (["wait=60"], "wait=60"),
        (['respond-async, WAIT = "60"; more'], "wait=60"),
        (["return=minimal", "wait=60", "wait=0"], "wait=60"),
        (["wait=86400"], "wait=600"),
    ],
)
def test_the_reply_has_the_ended_job(site, preferences, applied):
    site.start_worker()
    reply = post(site, *preferences)
    assert (reply.status_code, reply.json()["status"]) == (202, "completed")
    assert reply.headers["Preference-Applied"] == applied
    assert reply.headers["Location"] == f"/v1/jobs/{reply.json()['id']}"


def test_a_fork_and_a_lone_stage_can_be_waited_for_too(site):
    fork = f"/v1/jobs/{site.run().id}/fork"
    forked = site.http().post(fork, headers={"Idempotency-Key": "fork", "Prefer": "wait=60"})
    alone = post(site, "wait=60", path="/v1/agents/thought")
    assert forked.json()["status"] == alone.json()["status"] == "completed"


@pytest.mark.parametrize(
    ("preference", "key"),
    [("wait=60", {}), ("wait=0", KEY), ("wait=soon", KEY), ("wait=-1", KEY), ("await=60", KEY)],
)
def test_any_other_preference_is_passed_over(site, preference, key):
    reply = post(site, preference, key=key)
    assert (reply.status_code, reply.json()["status"]) == (202, "queued")
    assert "Preference-Applied" not in reply.headers


def test_a_long_request_is_not_held(site):
    headers = KEY | {"Prefer": "wait=60"}
    reply = site.http().post("/v1/jobs", json={"query": "é" * 60_000}, headers=headers)
    assert (reply.json()["status"], "Preference-Applied" in reply.headers) == ("queued", False)


def test_a_job_that_outlasts_the_wait_goes_on_and_a_repeat_waits_again(site, model):
    model.script("thought", held := Hold())
    site.start_worker()
    first = post(site, "wait=1")
    assert first.json()["status"] in ("queued", "running")
    held.release()
    again = post(site, "wait=60")
    assert (again.status_code, again.json()["status"]) == (200, "completed")
    assert again.json()["id"] == first.json()["id"]


def test_the_clients_run_is_one_request(site, sent):
    site.start_worker()
    assert (site.client().run(EASY).status, sent) == ("completed", ["POST"])


def test_a_subclass_still_has_its_own_submit_called(site):
    class Capped(AsyncClient):
        async def submit(self, query=None, **fields):
            return await super().submit(query, budget_usd=2, **fields)

    async def run(url, key):
        async with Capped(url, key) as client:
            return await client.run(EASY)

    site.start_worker()
    http = site.http()
    job = asyncio.run(run(str(http.base_url), http.headers["Authorization"].split()[1]))
    assert (job.status, job.budget_usd) == ("completed", 2)


def test_the_client_polls_a_server_that_does_not_wait(site, sent, monkeypatch):
    monkeypatch.setattr(JobDesk, "_patience", 0)
    client = site.client()
    site.start_worker()
    job = client.run(EASY)
    assert (job.status, sent[0], set(sent[1:]) - {"GET"}) == ("completed", "POST", set())


@pytest.mark.parametrize("timeout", [0, 0.2, 1.2])
def test_a_run_that_times_out_names_its_job(site, timeout):
    with pytest.raises(TimeoutError) as raised:
        site.client().run(EASY, timeout=timeout)
    [(job_id,)] = site.sql("SELECT id FROM ponder.jobs")
    assert str(job_id) in str(raised.value)
