import logging

import httpx
import pytest

from harness import eventually, ponder, ponder_json
from ponder import Client, Operator, PonderError
from ponder.testing import Hold
from ponder_service.api.bodies import MAX_BODY_BYTES
from receiver import Receiver

KEY = "an-operators-secret-0123456789"


@pytest.fixture
def operator(site, monkeypatch):
    monkeypatch.setenv("PONDER_OPERATOR_KEY", KEY)
    return site.enter_context(Operator(site.api_url))


def code_of(call, *arguments, **keywords):
    with pytest.raises(PonderError) as refused:
        call(*arguments, **keywords)
    return refused.value.code


def operator_routes(site):
    paths = site.http().get("/openapi.json").json()["paths"]
    ids = {"name": "default", "key_id": "k", "webhook_id": 1, "message_id": "0" * 32}
    found = [(m, p.format(**ids)) for p in paths if p.startswith("/v1/tenants") for m in paths[p]]
    assert len(found) == 16
    return found


def test_the_operators_bodies_are_read_and_bounded_like_any_other(site, operator):
    def post(body):
        as_curl_does = {"Content-Type": "application/x-www-form-urlencoded"}
        headers = {"Authorization": f"Bearer {KEY}"} | as_curl_does
        return httpx.post(f"{site.api_url}/v1/tenants", content=body, headers=headers)

    assert post('{"name": "acme"}').status_code == 201
    assert operator.tenant("acme").name == "acme"
    assert post(" " * (MAX_BODY_BYTES + 1)).json()["code"] == "body_too_large"
    assert post("[" * 70 + "]" * 70).json()["detail"] == "The body is nested over 64 levels deep."


def test_a_tenant_is_signed_up_changed_and_audited(site, operator):
    added = operator.add_tenant("acme", budget_usd=5, user_budget_usd=1, modes=["plain"])
    site.start_worker()
    client = site.enter_context(Client(site.api_url, added.api_key))
    assert client.run("Why?", mode="plain").tenant == "acme"
    assert code_of(client.submit, "Why?") == "mode_forbidden"
    assert code_of(operator.add_tenant, "acme") == "tenant_exists"
    assert code_of(operator.add_tenant, "bad", modes=["plian"]) == "unknown_mode"
    assert code_of(operator.change_tenant, "acme", budget=1) == "invalid_request"
    assert code_of(operator.tenant, "acne") == "tenant_not_found"

    changed = operator.change_tenant("acme", modes=None, budget_usd=5)
    assert (changed.modes, changed.user_budget_usd) == (None, 1)
    assert (
        changed.settled_usd == operator.usage("acme").settled_usd == client.usage().settled_usd > 0
    )
    first = operator.tenants(limit=1)
    assert [page.data[0].name for page in (first, operator.tenants(cursor=first.next_cursor))] == [
        "acme",
        "default",
    ]

    key = operator.issue_key("acme", role="viewer")
    viewer = site.enter_context(Client(site.api_url, key.api_key))
    assert code_of(operator.revoke_key, "default", key.id) == "key_not_found"
    assert len(viewer.jobs().data) == 1
    assert operator.revoke_key("acme", key.id).revoked_at
    assert code_of(viewer.jobs) == "unauthorized"
    assert [each.role for each in operator.keys("acme")] == ["admin", "viewer"]
    assert ponder_json("tenant", "set", "acme", "--budget-usd", "none")[0]["budget_usd"] is None

    audit = site.sql("SELECT actor, action, details FROM analytics.audit ORDER BY created_at")
    assert [(row.actor.split()[0], row.action) for row in audit] == [
        ("operator", "tenant.added"),
        ("operator", "key.issued"),
        ("operator", "tenant.changed"),
        ("operator", "key.issued"),
        ("operator", "key.revoked"),
        ("login", "tenant.changed"),
    ]
    assert audit[2].details == {"modes": {"from": ["plain"], "to": None}}
    assert not {added.api_key, key.api_key} & set(str(audit).split("'"))


def test_only_the_operators_key_opens_these_routes_and_it_opens_no_other(site, operator, caplog):
    caplog.set_level(logging.DEBUG)
    admin, url = site.http(), site.api_url
    for method, path in operator_routes(site):
        assert admin.request(method, path, json={}).status_code == 403
        for headers in (
            {},
            {"Authorization": f"Bearer {KEY}x"},
            {"Authorization": f"Bearer {KEY[:-1]}"},
        ):
            assert httpx.request(method, url + path, headers=headers).status_code == 401
    assert code_of(site.enter_context(Client(url, KEY)).jobs) == "unauthorized"
    assert KEY[:-1] not in caplog.text
    assert site.sql("SELECT FROM analytics.audit") == []


def test_the_routes_are_off_without_a_key(site):
    for method, path in operator_routes(site):
        for headers in ({}, {"Authorization": "Bearer None"}):
            refused = httpx.request(method, site.api_url + path, headers=headers)
            assert (refused.status_code, "are off" in refused.text) == (403, True)


def test_a_suspended_tenant_is_refused_and_its_jobs_stand_still(site, model, operator):
    model.script("thought", held := Hold())
    site.start_worker()
    client = site.client("acme")
    job = client.submit("Why?", mode="quick")
    held.wait()
    operator.change_tenant("acme", suspended=True)
    held.release()
    assert code_of(client.get, job.id) == "tenant_suspended"
    eventually(lambda: site.sql("SELECT FROM ponder.stages WHERE not_before > now()"))
    assert site.run(mode="plain").status == "completed"
    assert len(site.calls(job.id)) == 1

    assert "is suspended" in ponder("pause", "--tenant", "acme", "--lift").stderr
    assert ponder("tenant", "suspend", "acme", "--lift").returncode == 0
    client.resume(job.id)
    assert client.wait(job.id).status == "completed"


def test_a_rotated_secret_stays_valid_for_its_overlap(site, operator):
    receiver = site.enter_context(Receiver(site))
    [destination] = operator.webhooks("default")
    new = operator.rotate_webhook("default", destination.id, overlap_seconds=3600)
    site.run(mode="plain")
    [by_old] = receiver.verified()
    assert receiver.verified(new.secret) == [by_old]

    site.sql("UPDATE ponder.webhooks SET old_secret_until = now()")
    receiver.received.clear()
    site.run(mode="plain")
    assert len(receiver.verified(new.secret)) == 1
    with pytest.raises(Exception, match="No matching signature"):
        receiver.verified()
    assert operator.webhooks("default")[0].old_secret_until is None
    operator.remove_webhook("default", destination.id)
    assert "/hook" not in str(site.sql("SELECT * FROM analytics.audit"))


def test_retry_after_is_kept_and_a_failed_delivery_can_be_sent_again(site, operator):
    receiver = site.enter_context(Receiver(site))
    receiver.statuses, receiver.retry_after = [503] * 3, "7200"
    jobs = {site.run(mode="plain").id for _ in range(3)}
    eventually(lambda: len(operator.failed_deliveries("default").data) == 3)
    failed = operator.failed_deliveries("default").data
    waits = {(each.due_at - each.created_at).total_seconds() for each in failed}
    assert 7200 <= min(waits) < max(waits) - 1
    assert {(each.job_id, each.last_error) for each in failed} == {(job, "503") for job in jobs}

    site.tenant("other")
    assert code_of(operator.resend, "other", failed[0].id) == "delivery_not_found"
    assert operator.resend("default", failed[0].id) == 1
    eventually(lambda: len(ponder_json("tenant", "deliveries", "default")) == 2)
    assert receiver.received[-1][0]["webhook-id"] == str(failed[0].id)
    assert "2 messages" in ponder("tenant", "resend", "default").stderr
    assert len(receiver.verified()) == 6
