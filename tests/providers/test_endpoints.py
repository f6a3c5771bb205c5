"""A model with several keys or addresses."""

import json
from collections import Counter

import pytest

from harness import eventually, ponder
from ponder.testing import Failure, ScriptedModel

KEYS = """
endpoints = [{api_key_env = "FIRST_KEY"}, {api_key_env = "SECOND_KEY"}]
fallback = "spare"
"""


@pytest.fixture
def keys(site, model, monkeypatch):
    """The failure, if any, with which each key is answered."""
    monkeypatch.setenv("FIRST_KEY", "first")
    monkeypatch.setenv("SECOND_KEY", "second")
    site.configure(f'{KEYS}[models.spare]\nmodel = "openai/spare"\napi_base = "{model.url}"')
    failures = {}
    for kind in ("thought", "planner", "answer"):
        model.script(kind, *[lambda request: failures.get(key_of(request))] * 200)
    return failures


def key_of(request):
    return request.headers["authorization"].removeprefix("Bearer ")


def run(site, count):
    jobs = [site.run(mode="quick") for _ in range(count)]
    assert {job.status for job in jobs} == {"completed"}
    return jobs


def test_jobs_are_shared_out_and_each_stays_with_its_endpoint(site, model, keys):
    site.start_worker()
    used = [
        {call.endpoint for call in site.calls(site.finish(job_id).id)}
        for job_id in [site.submit(mode="quick") for _ in range(30)]
    ]
    assert {len(endpoints) for endpoints in used} == {1}
    assert set(map(key_of, model.requests)) == {"first", "second"}


@pytest.mark.parametrize(
    "failure",
    [Failure(429, retry_after=600), Failure(429, "insufficient_quota"), Failure(401)],
    ids=["limited", "no-credit", "revoked"],
)
def test_an_endpoint_that_fails_is_passed_over_by_later_jobs_too(site, model, keys, failure):
    keys["first"] = failure
    eventually(lambda: run(site, 1) and "first" in map(key_of, model.requests))
    run(site, 4)
    assert Counter(map(key_of, model.requests))["first"] == 1
    assert "none" not in map(key_of, model.requests)


def test_an_endpoint_whose_key_is_not_set_is_passed_over(site, model, keys, monkeypatch):
    monkeypatch.delenv("FIRST_KEY")
    run(site, 8)
    assert set(map(key_of, model.requests)) == {"second"}


def test_the_doctor_tries_every_endpoint(site, model, keys):
    model.script("", *[lambda request: Failure(401) if key_of(request) == "first" else "{}"] * 9)
    done = ponder("doctor", "--model", "scripted", "--json")
    checks = {check["name"]: check for check in json.loads(done.stdout)}
    first, second = checks["endpoint 1"], checks["endpoint 2"]
    assert (done.returncode, first["status"], second["status"]) == (1, "error", "ok")
    assert model.url in first["detail"]


def test_with_no_credit_anywhere_the_fallback_answers(site, keys):
    keys |= dict.fromkeys(("first", "second"), Failure(402))
    [job] = run(site, 1)
    assert [(call.model, call.error_code) for call in site.calls(job.id)] == [
        *[("scripted", "no_quota")] * 2,
        *[("spare", None)] * 3,
    ]


def test_wrong_keys_everywhere_fail_the_job_and_a_resumed_job_tries_them_again(site, keys):
    keys |= dict.fromkeys(("first", "second"), Failure(401))
    job = site.run(mode="quick")
    assert (job.error.code, job.metrics.llm_calls) == ("bad_key", 2)
    keys.clear()
    site.client().resume(job.id)
    assert site.finish(job.id).status == "completed"


def test_when_every_endpoint_is_limited_the_stage_waits_for_the_soonest(site, keys):
    keys |= {"first": Failure(429, retry_after=900), "second": Failure(429, retry_after=300)}
    site.start_worker()
    site.submit(mode="quick")
    due = "SELECT FROM ponder.stages WHERE not_before - now() BETWEEN '200 s' AND '300 s'"
    assert eventually(lambda: site.sql(due))


def test_endpoints_may_have_addresses_of_their_own(site, model):
    with ScriptedModel() as other:
        site.configure(f'endpoints = [{{}}, {{api_base = "{other.url}"}}]')
        eventually(lambda: run(site, 1) and model.requests and other.requests)
        assert {request.body["model"] for request in other.requests} == {"scripted"}
