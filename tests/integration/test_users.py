import csv
import re
import subprocess
from decimal import Decimal

import pytest
from openai import OpenAI

import ponder
from harness import eventually, ponder_json
from harness import ponder as command
from media import pdf
from ponder.settings import Settings
from ponder.testing import Failure, Hold, Text, ToolCalls
from ponder_service.local.programs import POSTGRES, program_folder
from receiver import Receiver
from shop import Gate

CALL = Decimal("0.00014")
DEAR = Text('{"answer": "Dear."}', usage={"prompt_tokens": 100, "completion_tokens": 450})
"""It costs $0.001."""
MARKER = "zq7marker"


@ponder.strategy("delegating-user")
async def delegating(task: ponder.Task) -> ponder.Result:
    child = await ponder.child(f"Again: {task.query}", mode="plain", user="someone else")
    return ponder.Result(answer=child.result.answer, confidence=None)


def test_a_users_budget_is_a_ceiling_under_concurrent_jobs(site, model):
    site.tenant(user_budget_usd=0.008)
    model.script("plain", *[DEAR] * 40)
    jobs = [site.submit(mode="plain", user=user) for _ in range(12) for user in ("ann", "bo")]
    site.start_worker(16)
    ended = [site.finish(job_id) for job_id in jobs]
    for user in ("ann", "bo"):
        own = [job for job in ended if job.user == user]
        account = site.client().user_account(user)
        assert (
            0.004 <= account.settled_usd == sum(job.metrics.total_cost_usd for job in own) <= 0.008
        )
        assert {job.error and job.error.code for job in own} == {None, "budget_exceeded"}
    assert "the user's total budget" in next(job for job in ended if job.error).error.message
    assert site.run(mode="plain").status == "completed"


@pytest.mark.soak
def test_a_lost_call_still_counts_against_its_user(site, model):
    site.tenant(user_budget_usd=0.02)
    model.script("plain", held := Hold())
    [worker] = site.spawn_workers(1).values()
    job_id = site.submit(mode="plain", user="ann")
    held.wait()
    worker.kill()
    site.sql("UPDATE ponder.stages SET due_at = now()")
    site.start_worker()
    site.finish(job_id)
    account, [lost, again] = site.client().user_account("ann"), site.calls(job_id)
    assert (float(account.held_usd), account.in_flight_usd) == (float(lost.reserved_usd), 0)
    assert lost.reserved_usd + again.reserved_usd <= 0.02


def test_a_user_at_the_cap_delays_nobody_and_wakes_when_it_is_raised(site, model):
    client = site.client()
    client.change_user("ann", budget_usd=0.02)  # One call at a time fits.
    model.script("plain", held := Hold())
    site.start_worker(2)
    crowd = [site.submit(mode="plain", user="ann") for _ in range(12)]
    held.wait()
    assert site.run(mode="plain", user="bo").status == "completed"
    held.release()
    assert {site.finish(job_id).status for job_id in crowd} == {"completed"}

    client.change_user("ann", budget_usd=0)
    waiting = site.run(mode="plain", user="ann", on_budget="wait")
    assert site.run(mode="plain", user="bo").status == "completed"
    assert [event.type for event in site.events(waiting.id)].count("reasoning.started") == 1
    assert not client.change_user("ann", budget_usd=None).has_own_budget
    eventually(lambda: site.job(waiting.id).status == "completed")


def test_whatever_follows_from_a_job_is_its_users(site):
    site.start_worker()
    client, user = site.client(), "a/b ü%?..\n"
    first = client.run("Why?", mode="delegating-user", user=user, patient=True)
    client.wait(client.fork(first.id, mode="plain").id)
    client.run("And then?", mode="plain", previous_job_id=first.id)
    openai = OpenAI(base_url=f"{site.api_url}/v1", api_key=site.key())
    opening = openai.responses.create(model="ponder/plain", input="Why?", user=user)
    openai.responses.create(model="ponder/plain", input="And?", previous_response_id=opening.id)
    quoting = [
        {"type": "item_reference", "id": opening.output[-1].id},
        {"role": "user", "content": "So?"},
    ]
    openai.responses.create(model="ponder/plain", input=quoting)
    client.run("Why?", mode="plain", user="..")

    own = client.jobs(user=user).data
    assert [job.agent_id for job in own] == [None, None, user, None, None, None, None]
    assert client.user_account(user).settled_usd == 6 * CALL
    assert client.user_account("..").settled_usd == CALL
    first_page = client.users(limit=1)
    assert {
        page.data[0].user for page in (first_page, client.users(cursor=first_page.next_cursor))
    } == {user, ".."}
    assert site.client("other").user_account(user).settled_usd == 0
    submitter = site.http(role="submitter")
    for method in ("GET", "PATCH", "DELETE"):
        assert submitter.request(method, "/v1/users/x", json={"budget_usd": 9}).status_code == 403
    assert submitter.delete(f"/v1/jobs/{first.id}").status_code == 403
    assert site.http("other").delete(f"/v1/jobs/{first.id}").status_code == 404
    assert client.erase(own[2].id) == 3


def test_a_budget_alerts_once_for_each_period_and_amount(site, model):
    receiver = site.enter_context(Receiver(site))
    site.tenant(budget_usd=0.04, budget_period="daily", user_budget_usd=0.02, alert_share=0.1)
    model.script("plain", *[DEAR] * 20)

    def alerts_after(jobs, user="ann"):
        for _ in range(jobs):
            site.run(mode="plain", user=user)
        eventually(lambda: not site.sql("SELECT FROM ponder.budget_checks"))
        told = [each["data"] for each in receiver.verified() if each["type"] == "budget.alert"]
        return [(each["user"], each["spent_usd"], each["budget_usd"]) for each in told]

    assert alerts_after(1) == []
    assert alerts_after(1) == alerts_after(1) == [("ann", 0.002, 0.02)]
    assert alerts_after(1, "bo")[1:] == [(None, 0.004, 0.04)]
    metrics = site.http().get("/metrics").text
    assert re.findall(r'^ponder_budget_alerts_total.*"(\w+)"} (.*)', metrics, re.M) == [
        ("tenant", "1.0"),
        ("user", "1.0"),
    ]
    for table, day in (
        ("spending", "day"),
        ("user_spending", "day"),
        ("budget_alerts", "period_start"),
    ):
        site.sql(f"UPDATE ponder.{table} SET {day} = {day} - 1")
    assert alerts_after(2)[2:] == [("ann", 0.002, 0.02)]
    assert command("tenant", "set", "default", "--user-budget-usd", "0.01").returncode == 0
    assert alerts_after(0)[3:] == [("ann", 0.002, 0.01)]


def dump_of(site):
    program = program_folder(Settings().cache, POSTGRES) / "pg_dump"
    text = subprocess.check_output([program, site.url], text=True)
    return text + "".join(
        bytes.fromhex(each).decode("latin-1") for each in re.findall(r"\\\\x([0-9a-f]+)", text)
    )


@pytest.mark.parametrize(
    "whose", ["user", *(pytest.param(each, marks=pytest.mark.soak) for each in ("job", "tenant"))]
)
def test_erasure_leaves_no_text_in_the_database_and_keeps_the_costs(site, model, shop, whose):
    site.configure(shop.table("ship") + shop.table("refund", "approval = true"))
    receiver = site.enter_context(Receiver(site))
    receiver.statuses, receiver.retry_after = [500] * 100, "3600"
    client, said = site.client(), f"Where is the {MARKER} parcel?"
    site.start_worker()
    labels = {"task_id": said, "agent_id": said, "metadata": {said: said}, "idempotency_key": said}
    model.script("plain", *[{"reasoning": said, "answer": said}] * 3)
    first = client.run(
        said,
        mode="plain",
        user="ann",
        options={"memory": "on"},
        attachments=[pdf(text=said)],
        **labels,
    )
    client.feedback(first.id, 0, said)
    follows = {"previous_job_id": first.id}
    client.wait(client.fork(first.id, user="support").id)
    client.run(said, mode="delegating-user", patient=True, **follows)
    model.script("plain", Failure(400, said))
    client.run("And?", mode="plain", **follows)
    model.script("react", ToolCalls((MARKER, {})), ToolCalls(("refund", {"order": said})))
    assert client.run("And?", mode="react", tools=["refund"], **follows).waiting_for == "approval"

    other = site.client("other" if whose == "tenant" else "default")
    kept = other.run("Where is the parcel?", mode="plain", user="bo", options={"memory": "on"})
    model.script("plain", late_reply := Hold({"answer": said}))
    late = client.submit("And?", mode="plain", **follows)
    late_reply.wait()
    model.script("react", ToolCalls(("ship", {"order": said})))
    shop.script("ship", late_result := Gate({"note": said}))
    shipping = client.submit("And?", mode="react", tools=["ship"], **follows)
    late_result.wait()
    before = client.usage(user="ann").groups[0]
    assert MARKER in dump_of(site)

    if whose == "tenant":
        assert ponder_json("prune", "--erase-tenant", "default")["jobs"] == 8
    else:
        assert (client.erase_user("ann") if whose == "user" else client.erase(first.id)) == 8
    late_reply.release()
    late_result.opened.set()
    eventually(lambda: site.calls(shipping.id)[-1].status == "settled")

    assert (
        site.http()
        .post(f"/v1/jobs/{first.id}/feedback", json={"score": 0, "comment": said})
        .is_error
    )
    assert MARKER not in dump_of(site)
    told = site.sql("SELECT job_id FROM ponder.outbox WHERE event = 'reasoning.aborted'")
    assert {(late.id,), (shipping.id,)} < set(told)
    assert {client.get(job.id).status for job in (late, shipping)} == {"cancelled"}
    after = client.usage(user="ann").groups[0]
    assert (after.calls, after.settled_usd >= before.settled_usd > 0) == (before.calls, True)
    assert other.get(kept.id).result.answer == "A scripted answer."
    assert site.http().post(f"/v1/jobs/{first.id}/fork").status_code == 410
    assert site.sql("SELECT action FROM analytics.audit") == [(f"{whose}.erased",)]


def test_spend_is_the_same_everywhere_with_the_unknown_apart(site, model):
    site.configure(f'[models.free]\nmodel = "openai/own"\napi_base = "{model.url}"\n')
    hostile = "=cmd|' /C calc'!A0"
    site.run(mode="plain", user="ann")
    site.run(mode="quick", user=hostile)
    site.run(mode="plain", model="free", user="ann")
    model.script("plain", Text('{"answer": "No usage."}', usage=None), held := Hold())
    uncounted = site.run(mode="plain")
    pending = site.submit(mode="plain", user="ann")
    held.wait()
    holds = [site.calls(each)[0].reserved_usd for each in (uncounted.id, pending)]
    expected = pytest.approx([float(4 * CALL), float(sum(holds)), 2])

    def figures(*rows):
        names = ("settled_usd", "held_usd", "unpriced_calls")
        return [sum(float(row[name]) for row in rows) for name in names]

    http = site.http()
    usage = http.get("/v1/usage", params={"group_by": "user,mode"}).json()
    table = http.get("/v1/usage", params={"format": "csv", "start": usage["days"][0]["day"]})
    rows = list(csv.DictReader(table.text.splitlines()))
    views = [
        [row._asdict() for row in site.sql(f"SELECT * FROM analytics.{view}")]
        for view in ("spend_daily", "tenant_costs_daily", "chains")
    ]
    for report in (
        [usage],
        usage["days"],
        usage["groups"],
        rows,
        ponder_json("tenant", "list"),
        *views,
    ):
        assert figures(*report) == expected
    assert command("usage", "--csv").stdout == table.text
    assert [(row["user"], row["model"], row["mode"]) for row in rows] == [
        (f"'{hostile}", "scripted", "quick"),
        ("ann", "free", "plain"),
        ("ann", "scripted", "plain"),
        ("", "scripted", "plain"),
    ]
    assert {day["model"]: day["cost_usd"] for day in usage["days"]} == {
        "free": None,
        "scripted": float(4 * CALL),
    }
    own = http.get("/v1/usage", params={"user": "ann", "model": "scripted"}).json()
    assert figures(*own["days"]) == pytest.approx([float(CALL), float(holds[1]), 0])
    assert http.get("/v1/usage", params={"end": "2020-01-31"}).json()["days"] == []
    assert "The cost of 2 more is unknown" in command("usage").stderr


def test_no_route_ignores_a_parameter(site):
    http, job = site.http(), site.run(mode="plain")
    for path, methods in http.get("/openapi.json").json()["paths"].items():
        if path.startswith("/v1/") and not re.match("/v1/(chat|responses|models|tenants)", path):
            url = re.sub(r"{\w+}", str(job.id), path)
            for method in methods:
                refused = http.request(method, url, params={"usr": "ann"})
                assert (refused.status_code, refused.json()["detail"][:4]) == (422, "usr:"), path
    assert "Did you mean 'user'?" in http.get("/v1/usage?usr=ann").text
    assert "only once" in http.get("/v1/usage?user=ann&user=bo").text
    assert http.get("/v1/models?api-version=1").status_code == 200
