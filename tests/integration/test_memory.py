import json

import pytest

from harness import ponder_json
from ponder import PonderError
from ponder.testing import Failure, ToolCalls

MOVE = "Plan the migration of our billing database to Postgres"
ALIKE = "How should we migrate the billing database?"
ON = {"mode": "quick", "options": {"memory": True}}


def recalled(site, job):
    [step] = [step for step in site.steps(job.id) if step.type == "recall"]
    return [(each["request_id"], each["by"]) for each in step.data["jobs"]]


def test_a_job_recalls_similar_work_of_its_own_tenant_alone(site, model):
    thought = {"reasoning": "Copy it.", "primary_approach": "Replicate", "confidence": 0.7}
    model.script("thought", thought)
    model.script("answer", "Use logical replication.")
    earlier = site.run(MOVE, **ON)
    site.run("Write a poem about spring", **ON)
    site.run(ALIKE, mode="quick")
    assert recalled(site, site.run(ALIKE, tenant="other", **ON)) == []

    assert recalled(site, site.run(ALIKE, **ON)) == [(str(earlier.id), "words")]
    for kind in ("thought", "planner", "answer"):
        assert "Use logical replication." in site.asked(kind)[-1].prompt
    kept = site.client().memories(kind="thought").data[-1]
    assert (kept.request_id, kept.query, kept.content) == (earlier.id, MOVE, "Copy it.")
    assert kept.data == {"approach": "Replicate", "confidence": 0.7, "pass": 1, "tools": []}


def test_feedback_sets_success_rates_and_failures_keep_their_mitigations(site, model, shop):
    site.configure(shop.table("find", 'safety = "read"'))
    shop.script("find", 404)
    find = [ToolCalls(("find", {"order": order})) for order in "789"]
    model.script("react", *find[:2], None, find[2], None)
    terms = {"mode": "react", "tools": ["find"], "options": {"memory": "on"}}
    jobs, client = [site.run(MOVE, **terms) for _ in range(2)], site.client()
    assert 'Mitigation: find({"order": "8"}) worked.' in site.asked("react")[-1].prompt

    client.feedback(jobs[0].id, 1)
    client.feedback(jobs[1].id, 0, "Check the invoices first.")
    procedures = client.memories(kind="procedure").data
    assert [(p.pattern, p.success, p.success_rate) for p in procedures] == [
        ("react: find", 0, 0.5),
        ("react: find", 1, 0.5),
    ]
    site.run(MOVE, **terms)
    prompt = site.asked("react")[-1].prompt
    assert "succeeds 50% of the time" in prompt
    assert "Mitigation: Check the invoices first." in prompt


def test_memories_are_listed_and_deleted_by_their_tenant_alone(site):
    jobs, client = [site.run(MOVE, **ON) for _ in range(2)], site.client()
    stranger, (_, episode) = site.client("other"), client.memories(kind="episode").data
    assert stranger.memories().data == []
    with pytest.raises(PonderError, match="no memory"):
        stranger.forget(episode.id)
    assert site.http("other").delete("/v1/memories?all=true").json() == {"deleted": 0}
    assert site.http(role="submitter").delete("/v1/memories?all=true").status_code == 403
    assert site.http().delete("/v1/memories").status_code == 422

    client.forget(episode.id)
    assert {each["request_id"] for each in ponder_json("memory", "list")} == {str(jobs[1].id)}
    first = client.memories(limit=2)
    assert len(client.memories(cursor=first.next_cursor).data) == 1
    assert site.http().delete("/v1/memories?all=true").json() == {"deleted": 3}


@pytest.fixture
def embedder(site, model):
    if not site.sql("SELECT FROM pg_extension WHERE extname = 'vector'"):
        pytest.skip("this Postgres has no pgvector")
    prices = "input_usd_per_mtok = 1\noutput_usd_per_mtok = 0"
    table = f'[models.embed]\nmodel = "openai/embed"\napi_base = "{model.url}"\n{prices}\n'
    site.configure(f'{table}[memory]\nembedder = "embed"')


@pytest.mark.usefixtures("embedder")
def test_embeddings_find_by_meaning_and_are_paid_for_once(site, model):
    model.script("recall", *map(json.dumps, ([1, 0, 1e-60], [0, 1, 0], [0.9, 0.1, 0])))
    earlier = site.run("Alpha", **ON)
    site.run("Gamma", **ON)
    job = site.run("Gamma", **ON)
    assert recalled(site, job) == [(str(earlier.id), "meaning")]
    [call] = [call for call in site.calls(job.id) if call.model == "embed"]
    assert (call.status, float(call.cost_usd)) == ("settled", 0.0001)


@pytest.mark.usefixtures("embedder")
@pytest.mark.parametrize("fault", ["no extension", "no embedder"])
def test_without_pgvector_or_an_embedding_memory_goes_by_words(site, model, fault):
    if fault == "no extension":
        site.sql("DROP EXTENSION vector")
    model.script("recall", "[1, 0]", Failure(500))
    earlier, job = site.run(MOVE, **ON), site.run(ALIKE, **ON)
    assert recalled(site, job) == [(str(earlier.id), "words")]
    assert ("embedder_failed" in site.notices(job.id)) == (fault == "no embedder")


@pytest.mark.usefixtures("embedder")
def test_the_local_embedder_finds_a_request_in_other_words(site):
    site.configure('[memory]\nembedder = "local"')
    terms = {"mode": "plain", "options": {"memory": True}}
    earlier = site.run("How do I get my money back for a broken laptop?", **terms)
    site.run("Plan a hiking trip in the Alps.", **terms)
    job = site.run("Refund request: the notebook computer arrived damaged.", **terms)
    assert recalled(site, job) == [(str(earlier.id), "meaning")]
