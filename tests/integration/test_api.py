"""The job routes, through the typed clients and over plain HTTP."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import httpx
import psycopg
import pytest

from harness import EASY, HARD, eventually
from ponder import AsyncClient, Client, PonderError
from ponder.store.postgres import notifications
from ponder.testing import Failure, Hold


def events_in(lines):
    return (json.loads(line[6:]) for line in lines if line.startswith("data: "))


def test_a_job_comes_back_typed_with_the_callers_own_fields(site):
    site.start_worker()
    client = site.client()
    job = client.run(HARD, task_id="t-1", agent_id="a-1", metadata={"order": 7})
    assert (job.status, job.result.answer) == ("completed", "A scripted answer.")
    assert (job.task_id, job.agent_id, job.metadata) == ("t-1", "a-1", {"order": 7})
    assert client.steps(job.id) == site.steps(job.id)

    client.feedback(job.id, 0.9, "Good.")
    pack = client.evidence(job.id)
    assert (pack.job, pack.request.query, pack.feedback[0].score) == (job, HARD, 0.9)
    assert sorted(map(str, (call.prompt for call in pack.calls))) == sorted(
        str(request.body["messages"]) for request in site.model.requests
    )
    assert sum(call.cost_usd for call in pack.calls) == job.metrics.total_cost_usd
    usage = client.usage()
    assert usage.spent_usd == usage.days[0].cost_usd == Decimal("0.00112")
    assert [(m.id, m.default, m.priced) for m in client.models()] == [("scripted", True, True)]


def test_lists_filter_and_page(site):
    client = site.client()
    ids = [client.submit(EASY, task_id=f"t-{n % 2}", metadata={"n": n}).id for n in range(5)]
    first = client.jobs(limit=3)
    second = client.jobs(limit=3, cursor=first.next_cursor)
    assert ([job.id for job in first.data + second.data], second.next_cursor) == (ids[::-1], None)
    assert [job.id for job in client.jobs(task_id="t-1").data] == [ids[3], ids[1]]
    assert [job.id for job in client.jobs(metadata={"n": 2}, status="queued").data] == [ids[2]]
    assert client.jobs(status="failed").data == []


def test_eight_simultaneous_submissions_with_one_key_make_one_job(site):
    http, key = site.http(), {"Idempotency-Key": "once"}

    def post(body, http=http):
        return http.post("/v1/jobs", json=body, headers=key)

    with ThreadPoolExecutor(8) as threads:
        responses = list(threads.map(post, [{"query": EASY}] * 8))
    assert sorted(response.status_code for response in responses) == [200] * 7 + [202]
    assert len({response.json()["id"] for response in responses}) == 1
    conflict = post({"query": HARD})
    assert (conflict.status_code, conflict.json()["code"]) == (409, "idempotency_conflict")
    assert post({"query": HARD}, site.http("other")).status_code == 202


def test_a_stream_resumes_with_no_gap_or_repeat_and_closes_at_the_end(site, model):
    model.script("planner", held := Hold())
    site.start_worker()
    http, job_id = site.http(), site.submit()
    path = f"/v1/jobs/{job_id}/events"
    with http.stream("GET", path) as response:
        live = events_in(response.iter_lines())
        before = [next(live) for _ in range(4)]
    with http.stream("GET", path, headers={"Last-Event-ID": "4"}) as response:
        held.release()
        after = list(events_in(response.iter_lines()))
    assert before + after == [event.model_dump(mode="json") for event in site.events(job_id)]
    assert after[-1]["type"] == "reasoning.completed"
    assert http.get(path, headers={"Last-Event-ID": str(after[-1]["id"])}).status_code == 204


def test_a_stream_goes_on_when_every_notification_is_lost(site, model, monkeypatch):
    monkeypatch.setattr("ponder_service.api.listener.CHANNEL", "elsewhere")
    monkeypatch.setattr("ponder_service.api.listener._RECHECK_SECONDS", 0.1)
    model.script("plain", held := Hold())
    site.start_worker()
    events = site.client().stream(site.submit(mode="plain"))
    assert next(events).type == "reasoning.started"
    held.wait()
    held.release()
    assert [event.type for event in events][-1] == "reasoning.completed"


def test_postgres_signals_a_job_as_the_listener_expects(site):
    with psycopg.connect(site.url, autocommit=True) as db:
        db.execute(f"LISTEN {notifications.CHANNEL}")
        job = site.run(mode="plain")
        assert next(db.notifies(timeout=60)).payload == notifications.payload_for(job.id)


def test_waiting_clients_share_one_listener_and_hold_no_connection(site, model):
    model.script("thought", held := Hold())
    site.start_worker()
    job_id = site.submit(mode="quick")
    url, key = site.api_url, site.key()
    activity = "SELECT query FROM pg_stat_activity WHERE datname = current_database()"

    async def follow():
        async with AsyncClient(url, key) as client:
            streams = [client.stream(job_id) for _ in range(60)]
            await asyncio.gather(*(anext(stream) for stream in streams))
            queries = [row.query for row in site.sql(activity)]
            held.release()

            async def last(stream):
                return [event async for event in stream][-1].type

            return queries, await asyncio.gather(*map(last, streams))

    queries, endings = asyncio.run(follow())
    assert sum(query.startswith("LISTEN") for query in queries) == 1
    assert len(queries) < 30
    assert endings == ["reasoning.completed"] * 60


def test_the_client_retries_a_lost_reply_and_reconnects_a_cut_stream(site, monkeypatch):
    site.start_worker()
    client, send, cuts = site.client(), httpx.AsyncClient.send, []

    async def lossy(http, request, **options):
        response = await send(http, request, **options)
        if str(request.url).startswith(site.api_url) and request.method not in cuts:
            cuts.append(request.method)
            if request.method == "POST":
                raise httpx.ReadError("The reply was lost.")
            response.stream = Cut(response.stream)
        return response

    class Cut(httpx.AsyncByteStream):
        def __init__(self, whole):
            self.whole, self.aclose = whole, whole.aclose

        async def __aiter__(self):
            yield await anext(aiter(self.whole)) + b"id: 99\ndata: {"
            raise httpx.ReadError("The stream was cut.")

    monkeypatch.setattr(httpx.AsyncClient, "send", lossy)
    job = client.submit(EASY)
    assert list(client.stream(job.id)) == site.events(job.id)
    assert (cuts, len(site.sql("SELECT FROM ponder.jobs"))) == (["POST", "GET"], 1)


def test_waiting_can_time_out_and_cancelling_ends_it(site, model):
    client = site.client()
    job = client.submit(EASY)
    with pytest.raises(TimeoutError):
        client.wait(job.id, timeout=0.1)
    assert client.cancel(job.id).status == client.wait(job.id).status == "cancelled"
    with pytest.raises(PonderError) as raised:
        client.resume(job.id)
    assert raised.value.code == "wrong_status"


def test_a_failed_job_resumes(site, model):
    model.script("answer", Failure(401))
    site.start_worker()
    client = site.client()
    job = client.run(EASY, mode="quick")
    assert job.error.code == "bad_key"
    assert client.wait(client.resume(job.id).id).metrics.llm_calls == 4


def test_a_fork_reuses_earlier_stages_without_paying_for_them(site, model):
    site.configure(f'[models.other]\nmodel = "openai/other"\napi_base = "{model.url}"')
    parent = site.run(HARD, task_id="t-1")
    model.reset()
    client = site.client()
    fork = site.finish(client.fork(parent.id, stage="critic", model="other").id)

    assert {(r.kind, r.body["model"]) for r in model.requests} == {
        ("critic", "other"),
        ("answer", "other"),
    }
    assert [stage.reused for stage in fork.stages] == [True] * 5 + [False] * 5
    assert (fork.parent_id, fork.root_id, fork.task_id) == (parent.id, parent.id, "t-1")
    steps = site.steps(fork.id)
    assert all(steps[entry.step_number - 1].content == entry.content for entry in fork.result.path)

    shorter = site.finish(client.fork(fork.id, stage="planner.1", options={"passes": 1}).id)
    assert (len(shorter.result.thoughts), shorter.metrics.llm_calls) == (1, 4)
    assert shorter.root_id == parent.id
    with pytest.raises(PonderError, match=r"stage: .*thought\.1"):
        client.fork(parent.id, stage="nowhere")


def test_stages_run_alone_pass_their_findings_on(site, model):
    model.script("thought", {"reasoning": "Use replication.", "confidence": 0.6})
    site.start_worker()
    client = site.client()

    def run(kind, query=None, **fields):
        return site.finish(client.agent(kind, query, **fields).id)

    complexity = run("complexity", HARD)
    thought = run("thought", parent_id=complexity.id)
    plan = run("planner", parent_id=thought.id)
    critic = run("critic", parent_id=plan.id, options={"lens": "risk"})
    refined = run("planner", parent_id=critic.id, issues=["No rollback"], new_requirements=["Fast"])

    assert [request.kind for request in model.requests] == [
        "thought",
        "planner",
        "critic",
        "planner",
    ]
    assert (
        thought.result.thoughts[0]["passes_planned"] == complexity.result.complexity["passes"] == 3
    )
    assert plan.result.confidence == 0.6
    assert critic.result.critiques[0]["lens"] == "risk"
    for text in (HARD, "Use replication.", "A scripted goal", "No rollback", "Fast"):
        assert text in model.requests[-1].prompt
    assert (refined.result.plan["revision"], refined.root_id) == (1, complexity.id)
    assert len(client.jobs(root_id=complexity.id).data) == 5


def test_an_output_schema_gives_a_validated_output(site, model):
    schema = {
        "type": "object",
        "properties": {"weeks": {"$ref": "#/$defs/count"}, "city": {"type": "string"}},
        "required": ["weeks"],
        "$defs": {"count": {"type": "integer", "minimum": 1}},
    }
    model.script("output", {"weeks": 0}, 'Here:\n```json\n{"weeks": 3}\n```')
    site.start_worker()
    assert site.client().run(EASY, mode="quick", output_schema=schema).result.output == {"weeks": 3}
    first, second = site.asked("output")
    assert json.dumps(first.body["response_format"]["json_schema"]["schema"]) == json.dumps(schema)
    assert "less than the minimum" in second.prompt


def test_a_schema_that_takes_for_ever_to_check_fails_only_its_own_job(site, model):
    doubling = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(60)}
    schema = {"$defs": doubling | {"60": {"type": "object"}}, "$ref": "#/$defs/0"}
    model.script("output", *["{}"] * 3)
    job = site.run(mode="quick", output_schema=schema)
    assert (job.error.stage, job.metrics.llm_calls) == ("output.1", 6)
    assert "the schema did not finish" in job.error.message


def test_a_fork_does_not_pay_again_for_what_followed_a_dropped_stage(site):
    parent = site.run(HARD, budget_usd="0.012")
    assert parent.result.dropped
    assert parent.result.plan
    fork = site.finish(site.client().fork(parent.id, stage="answer").id)
    assert (fork.metrics.llm_calls, fork.result.dropped) == (1, parent.result.dropped)


def test_health_needs_no_key_and_says_what_is_missing(site):
    assert httpx.get(f"{site.api_url}/healthz").json() == {"status": "ok"}
    ready = httpx.get(f"{site.api_url}/readyz")
    assert ready.json() == {"status": "degraded", "redis": True, "workers": 0}
    site.start_worker()
    eventually(lambda: httpx.get(f"{site.api_url}/readyz").json()["status"] == "ok")
    with (
        Client(site.api_url, "wrong") as client,
        pytest.raises(PonderError, match="wrong or revoked"),
    ):
        client.jobs()


def test_a_stream_that_is_never_read_holds_up_no_job(site, model):
    model.script("thought", *[{"reasoning": "x" * 300_000}] * 3)
    job_id = site.submit(options={"passes": 3})
    with site.http().stream("GET", f"/v1/jobs/{job_id}/events") as unread:
        site.start_worker()
        assert site.finish(job_id).status == "completed"
        assert list(events_in(unread.iter_lines()))[-1]["type"] == "reasoning.completed"
