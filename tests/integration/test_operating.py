import json

import pytest

from harness import eventually, ponder, ponder_json, refusal
from ponder import PonderError
from ponder.runtime.jobs import control
from ponder.store import retention
from ponder.store.deployment import pauses
from ponder.testing import Failure, Hold, ToolCalls

SECRET = "the secret plan"
TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'ponder'"


def tables_holding(site, text):
    query = "SELECT FROM ponder.{} AS row WHERE row::text LIKE %s"
    return {name for (name,) in site.sql(TABLES) if site.sql(query.format(name), f"%{text}%")}


@pytest.mark.parametrize(("kind", "name"), [("model", "scripted"), ("tenant", "default")])
def test_a_pause_holds_its_own_jobs_and_no_others(site, model, kind, name):
    site.configure(f'[models.spare]\nmodel = "openai/spare"\napi_base = "{model.url}"')
    model.script("thought", held := Hold())
    site.start_worker(concurrency=1)
    running = site.submit(mode="quick")
    held.wait()
    with site.database.transaction() as db:
        pauses.add(db, kind, name, None)
    held.release()
    queued = site.submit(mode="plain")
    eventually(lambda: site.sql("SELECT FROM ponder.stages WHERE not_before > now()"))

    tenant = "other" if kind == "tenant" else "default"
    assert site.run(mode="plain", model="spare", tenant=tenant).status == "completed"
    assert [site.job(each).status for each in (running, queued)] == ["running", "queued"]
    assert len(model.requests) == 2
    with site.database.transaction() as db:
        pauses.lift(db, kind, name)
    assert {site.finish(each).status for each in (running, queued)} == {"completed"}


def test_an_operator_sees_an_outage_through_from_the_command_line(site, model):
    model.script("plain", Failure(401), Failure(401), Failure(402))
    failed = [site.run(mode="plain").id for _ in range(3)]
    [pause] = ponder_json("pause", "--tenant", "default", "--reason", "Key rotation")
    assert (pause["name"], pause["reason"]) == ("default", "Key rotation")
    doomed = site.submit(mode="quick")

    resume = ("resume", "--error-code", "bad_key", "--since", "1h")
    assert set(ponder_json(*resume, "--dry-run")["jobs"]) == set(map(str, failed[:2]))
    assert site.job(failed[0]).status == "failed"
    assert len(ponder_json(*resume)["jobs"]) == 2
    assert ponder_json("cancel", "--mode", "quick")["jobs"] == [str(doomed)]
    assert "filter" in refusal(ponder("cancel"))
    assert ponder_json("pause", "--tenant", "default", "--lift") == []
    statuses = [site.finish(each).status for each in (*failed, doomed)]
    assert statuses == ["completed", "completed", "failed", "cancelled"]


def test_pruning_removes_old_content_and_keeps_the_costs(site, model, shop):
    site.configure(shop.table("find", "cost_usd = 0.5\napproval = true"))
    shop.script("find", SECRET)
    model.script("react", ToolCalls(("find", {"order": SECRET})), SECRET)
    client = site.client()
    old = site.run(SECRET, mode="react", tools=["find"], metadata={"team": "a"})
    client.approve(old.id, old.waits[0].id, reason=SECRET)
    old = site.finish(old.id)
    client.feedback(old.id, 1, SECRET)
    model.script("plain", Failure(400, SECRET))
    failed = site.run(SECRET, mode="plain")
    site.sql("UPDATE ponder.jobs SET finished_at = now() - interval '91 days'")
    recent = site.run(mode="plain")
    costs = site.sql("SELECT * FROM analytics.tenant_costs_daily ORDER BY model")

    assert ponder_json("prune", "--older-than", "90d", "--dry-run")["jobs"] == 2
    assert "steps" in tables_holding(site, SECRET)
    assert ponder_json("prune", "--older-than", "90d")["jobs"] == 2
    assert tables_holding(site, SECRET) == set()
    assert site.sql("SELECT * FROM analytics.tenant_costs_daily ORDER BY model") == costs
    pruned = client.evidence(old.id).job
    assert (pruned.result, pruned.metadata, pruned.status) == (None, {"team": "a"}, "completed")
    assert pruned.metrics.total_cost_usd == pytest.approx(old.metrics.total_cost_usd)
    assert (site.audit(recent.id), list(client.stream(old.id))) == (recent, [])
    for act in (client.resume, client.fork):
        with pytest.raises(PonderError, match="was pruned"):
            act(failed.id)


def test_erasing_a_tenant_stops_its_jobs_and_leaves_nothing_but_costs(site, model, monkeypatch):
    monkeypatch.setattr(control, "_PRUNED_AT_ONCE", 1)
    mine = {"tenant": "acme", "options": {"memory": True}, "metadata": {"who": SECRET}}
    site.run(SECRET, mode="quick", task_id=SECRET, **mine)
    other = site.run(mode="quick", options={"memory": True})
    model.script("plain", held := Hold(SECRET))
    running = site.submit(SECRET, mode="plain", **mine)
    held.wait()
    choice = retention.of_tenant(site.tenant("acme").id)
    assert control.erase(site.database, choice) == 2
    held.release()
    site.run(mode="plain")
    assert (site.job(running).status, tables_holding(site, SECRET)) == ("cancelled", set())
    assert site.client("acme").usage().spent_usd > 0
    assert site.client().memories().data

    erased = ponder("prune", "--erase-job", other.id, "--json")
    assert (json.loads(erased.stdout)["jobs"], site.client().memories().data) == (1, [])
