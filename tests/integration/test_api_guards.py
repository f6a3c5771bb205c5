"""What one caller can take from the others, and what a revoked key keeps."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import openai
import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import EASY, eventually
from ponder import Client, PonderError
from ponder.store.tenancy import tenants
from ponder.testing import Hold
from ponder_service.api import bodies, slow_reads

ASK = [{"role": "user", "content": EASY}]
BLOCKED = "SELECT FROM pg_locks WHERE NOT granted AND relation = 'ponder.memories'::regclass"
MARKS = st.text('\\",[]{}: a')
VALUES = st.recursive(
    MARKS | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(MARKS, inner)
)


@pytest.fixture
def threads():
    threads = ThreadPoolExecutor(70)
    yield threads
    threads.shutdown(wait=False)


def count(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + sum(map(count, inner))


@given(VALUES, st.sampled_from([None, 2]))
def test_values_are_counted_exactly_whatever_their_strings_hold(value, indent):
    for limit, is_over in ((count(value), False), (count(value) - 1, True)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(bodies, "MAX_VALUES", limit)
            assert bodies.has_too_many_values(json.dumps(value, indent=indent)) == is_over


def test_a_body_of_too_many_values_is_refused_and_one_that_only_quotes_them_is_not(site):
    api, many = site.http(), bodies.MAX_VALUES
    for body, encoding in (
        ({"query": "x", "metadata": {"a": [[]] * many}}, "utf-8"),
        ({"messages": [{}] * many}, "utf-8"),
        ({"query": "\u2200", "messages": [{}] * many}, "utf-16"),
    ):
        refused = api.post(
            "/v1/jobs", content=json.dumps(body, ensure_ascii=False).encode(encoding)
        )
        assert (refused.status_code, refused.json()["code"]) == (422, "invalid_request")
        assert "100,000 JSON values" in refused.json()["detail"]
    assert api.post("/v1/jobs", json={"query": '\\"' + ",[" * (many // 2)}).status_code == 202


@pytest.mark.parametrize(("path", "status"), [("/v1/jobs", 401), ("/healthz", 405)])
def test_without_a_valid_key_the_answer_comes_before_the_body_is_sent(site, path, status):
    address = urlsplit(site.api_url).netloc
    for headers in ({}, {"Authorization": "Bearer wrong"}):
        with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
            connection.request("POST", path, headers=headers | {"Content-Length": "1000"})
            assert connection.getresponse().status == status


@contextmanager
def memories_locked(site):
    """Any read of them is then as slow as the test likes."""
    with psycopg.connect(site.url) as db:
        db.execute("LOCK ponder.memories")
        yield


def test_one_tenants_slow_reads_hold_up_no_write_and_no_other_tenant(site, threads):
    greedy, other = site.http("greedy"), site.client("other")
    with memories_locked(site):
        reads = [threads.submit(greedy.get, "/v1/memories") for _ in range(60)]
        eventually(lambda: len(site.sql(BLOCKED)) >= slow_reads.AT_ONCE_FOR_A_TENANT)
        job = other.submit(EASY)
        assert [each.id for each in other.jobs().data] == [job.id]
        own = greedy.post("/v1/jobs", json={"query": EASY}).json()
        assert greedy.post(f"/v1/jobs/{own['id']}/cancel").status_code == 200
        assert len(site.sql(BLOCKED)) == slow_reads.AT_ONCE_FOR_A_TENANT
    assert {read.result().status_code for read in reads} == {200}


def test_all_tenants_slow_reads_leave_room_and_one_that_gets_no_turn_is_told(
    site, threads, monkeypatch
):
    monkeypatch.setattr(slow_reads, "PATIENCE_SECONDS", 0.5)
    readers, late = [site.http(f"tenant-{number}") for number in range(12)], site.http()
    with memories_locked(site):
        reads = [threads.submit(reader.get, "/v1/memories") for reader in readers]
        eventually(lambda: sum(read.done() for read in reads) == 12 - slow_reads.AT_ONCE)
        job_id = late.post("/v1/jobs", json={"query": EASY}).json()["id"]
        for path in ("jobs", "usage", f"jobs/{job_id}/steps", f"jobs/{job_id}/evidence"):
            refused = late.get(f"/v1/{path}")
            assert (refused.status_code, refused.headers["Retry-After"]) == (429, "5")
        assert late.get(f"/v1/jobs/{job_id}").status_code == 200
    assert late.get("/v1/jobs").status_code == 200


def test_a_revoked_key_loses_all_that_it_has_open_and_other_keys_lose_nothing(site, model, threads):
    site.tenant(requests_per_minute=1000)  # so that requests are counted
    model.script("plain", *(holds := [Hold() for _ in range(5)]))
    site.start_worker()
    key, kept, job_id = site.key(), site.client(), site.submit(mode="plain")
    client = site.enter_context(Client(site.api_url, key))
    sdk = site.enter_context(openai.OpenAI(base_url=f"{site.api_url}/v1", api_key=key))
    chat, respond, name = sdk.chat.completions.create, sdk.responses.create, "ponder/plain"
    lasting = [
        threads.submit(client.wait, job_id),
        threads.submit(lambda: list(client.stream(job_id))),
        threads.submit(chat, model=name, messages=ASK),
        threads.submit(respond, model=name, input=EASY),
        threads.submit(list, chat(model=name, messages=ASK, stream=True)),
        threads.submit(list, respond(model=name, input=EASY, stream=True)),
    ]
    unharmed = threads.submit(lambda: list(kept.stream(job_id)))
    eventually(lambda: site.sql("SELECT FROM ponder.request_windows WHERE requests >= 7"))

    site.read(tenants.revoke_key, key)
    errors = [each.exception(timeout=60) for each in lasting]
    assert [error.code for error in errors] == ["unauthorized"] * 6
    assert [type(error) for error in errors[:4]] == (
        [PonderError] * 2 + [openai.AuthenticationError] * 2
    )
    for held in holds:
        held.release()
    assert unharmed.result(60) == site.events(job_id)


def test_a_request_that_outlasts_a_shutdown_is_told_to_come_again(site):
    api, job_id = site.spawn_api(), site.submit()
    with closing(http.client.HTTPConnection(urlsplit(site.api_url).netloc)) as connection:
        headers = {"Authorization": f"Bearer {site.key()}"}
        connection.request("GET", f"/v1/jobs/{job_id}?wait=600", headers=headers)
        assert site.client().get(job_id).status == "queued"  # By now it has read the first.
        api.child.terminate()
        reply = connection.getresponse()
        assert (reply.status, json.load(reply)["code"]) == (503, "shutting_down")
        assert reply.headers["Retry-After"] == "1"
