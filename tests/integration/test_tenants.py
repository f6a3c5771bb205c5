"""Guarantee 5, roles, visibility, limits and fairness."""

import httpx
import pytest

from fault_suite.measures.hazards import COPY_JOB
from harness import EASY, eventually
from ponder import PonderError
from ponder.store.tenancy import tenants
from ponder.testing import Failure, Hold

SECRET = "the-private-thought"
DIGEST = "0" * 64


def routes(site):
    paths = httpx.get(f"{site.api_url}/openapi.json").json()["paths"]
    found = [(verb, path) for path in paths for verb in paths[path] if path.startswith("/v1")]
    assert len(found) >= 16
    return [(verb, path) for verb, path in found if not path.startswith("/v1/tenants")]


def test_another_tenants_job_is_not_found_on_any_route(site):
    job_id, stranger = site.submit(), site.http("stranger")
    for verb, path in routes(site):
        if "{id}" in path:
            response = stranger.request(verb, path.format(id=job_id, wait_id=job_id, digest=DIGEST))
        elif "{response_id}" in path:
            response = stranger.request(verb, path.format(response_id=f"resp_{job_id.hex}_0"))
            assert (response.status_code, response.json()["error"]["code"]) == (
                404,
                "job_not_found",
            )
            continue
        elif path.startswith("/v1/agents"):
            response = stranger.post(path, json={"parent_id": str(job_id)})
        else:
            assert str(job_id) not in stranger.request(verb, path).text
            continue
        assert (response.status_code, response.json()["code"]) == (404, "job_not_found"), path


def test_every_route_needs_a_key_and_a_viewer_can_only_read(site):
    job_id, viewer = site.submit(), site.http(role="viewer")
    for verb, path in routes(site):
        others = {"memory_id": 1, "response_id": 1, "digest": DIGEST, "model": "scripted"}
        others |= {"name": "support", "user": "ann"}
        path = path.format(id=job_id, wait_id=job_id, **others)
        assert httpx.request(verb, site.api_url + path).status_code == 401
        if verb != "get":
            assert viewer.request(verb, path, json={"query": "x"}).status_code == 403


def test_keys_are_stored_hashed_and_can_be_revoked(site):
    http = site.http()
    key = http.headers["Authorization"].split()[1]
    assert key[-48:] not in str(site.sql("SELECT * FROM ponder.api_keys"))
    assert http.get("/v1/usage").status_code == 200
    site.read(tenants.revoke_key, key.split("_")[1])
    assert http.get("/v1/usage").status_code == 401


@pytest.mark.parametrize("visibility", ["summary", "hidden"])
def test_restricted_steps_reach_only_admins_on_any_route(site, model, visibility):
    site.configure(f'[visibility.steps]\nthinking = "{visibility}"')
    model.script("thought", *[{"reasoning": SECRET, "assumptions": [SECRET]}] * 3)
    model.script("planner", *[{"goal": SECRET, "steps": [SECRET]}] * 2)
    model.script("critic", *[{"verdict": "revise", "issues": [SECRET]}] * 4)
    job = site.run()
    admin, submitter = site.http(), site.client(role="submitter")
    linked = [submitter.agent("thought", parent_id=job.id), submitter.fork(job.id, stage="answer")]
    job_ids = [job.id, *(site.finish(each.id).id for each in linked)]

    viewer = site.http(role="viewer")
    readable = [path for verb, path in routes(site) if verb == "get" and "jobs" in path]
    for path in [path for path in readable if "{digest}" not in path]:
        for job_id in job_ids:
            has_steps = not path.endswith(("/budget", "/feedback"))
            assert (SECRET in admin.get(path.format(id=job_id)).text) == has_steps
            assert SECRET not in viewer.get(path.format(id=job_id)).raise_for_status().text, path

    events = list(submitter.stream(job.id))
    assert [event.id for event in events] == [event.id for event in site.events(job.id)]
    thought = submitter.steps(job.id)[3]
    if visibility == "hidden":
        assert thought.model_dump() == {"number": 4, "visibility": "hidden"}
    else:
        assert thought.content == "Thought pass 1, with confidence 0.80."
    assert "score" not in submitter.get(job.id).result.complexity
    assert submitter.get(job.id).result.answer == "A scripted answer."


def test_a_tenant_may_be_limited_to_some_models(site, model):
    site.configure(f'[models.small]\nmodel = "openai/small"\napi_base = "{model.url}"')
    earlier = site.submit(tenant="acme")
    site.tenant("acme", models=["small"])
    assert site.http("acme").post(f"/v1/jobs/{earlier}/resume").status_code == 403
    client = site.client("acme")
    assert client.submit(EASY).model == client.models()[0].id == "small"
    with pytest.raises(PonderError) as raised:
        client.submit(EASY, model="scripted")
    assert raised.value.code == "model_forbidden"


def test_a_tenant_over_its_request_rate_is_told_when_to_return(site):
    site.tenant("acme", requests_per_minute=2)
    http = site.http("acme")
    responses = [http.get("/v1/jobs") for _ in range(3)]
    assert [response.status_code for response in responses] == [200, 200, 429]
    assert 1 <= int(responses[-1].headers["Retry-After"]) <= 60
    site.sql("UPDATE ponder.request_windows SET ends_at = now()")
    assert http.get("/v1/jobs").status_code == 200


def test_a_tenants_running_jobs_are_capped_and_others_get_the_slots(site, model):
    site.tenant("acme", max_running_jobs=1)
    model.script("thought", *[Hold() for _ in range(4)])
    site.start_worker(concurrency=4)
    capped = [site.submit(tenant="acme") for _ in range(3)]
    free = [site.submit() for _ in range(4)]
    statuses = [site.job(job_id).status for job_id in capped + free]
    assert statuses == ["running", "queued", "queued", "running", "running", "running", "queued"]


def test_jobs_that_wait_to_retry_keep_back_only_their_own_tenant(site, model):
    model.script("thought", *[Failure(429, retry_after=600)] * 2)
    site.start_worker(concurrency=2)
    limited = [site.submit(tenant="acme") for _ in range(3)]
    eventually(lambda: len(site.asked("thought")) == 2)
    assert site.run().status == "completed"
    assert [site.job(job_id).status for job_id in limited] == ["running", "running", "queued"]


def test_a_thousand_queued_jobs_do_not_starve_another_tenant_and_priority_orders_ones_own(site):
    first = site.submit(mode="complexity")
    site.sql(COPY_JOB, 1000, first)
    site.sql("UPDATE ponder.jobs SET created_at = now() WHERE id <> %s", first)
    urgent = site.submit(mode="complexity", priority=5)
    lone = site.submit(mode="complexity", tenant="small")
    site.start_worker(concurrency=1)
    eventually(lambda: not site.job(first).active)
    started = "SELECT job_id FROM ponder.events WHERE number = 1 ORDER BY created_at LIMIT 3"
    order = [row.job_id for row in site.sql(started)]
    assert (set(order[:2]), order[2]) == ({urgent, lone}, first)
    site.sql("DELETE FROM ponder.jobs WHERE status = 'queued'")


@pytest.mark.parametrize("limit", ["requests_per_minute = 2", "tokens_per_minute = 200"])
def test_a_models_rate_holds_a_job_until_the_minute_has_passed(site, model, limit):
    site.configure(limit)
    site.start_worker()
    job_id = site.submit(mode="quick")
    held = "SELECT FROM ponder.stages WHERE status = 'pending' AND not_before > now() + '10 s'"
    for calls in (2,) if "requests" in limit else (1, 2):
        eventually(lambda: site.sql(held))
        assert len(model.requests) == calls
        site.sql("UPDATE ponder.calls SET started_at = started_at - interval '1 min'")
        site.sql(
            "UPDATE ponder.stages SET not_before = NULL, due_at = now() WHERE status = 'pending'"
        )
    assert site.finish(job_id).status == "completed"
