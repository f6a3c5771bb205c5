"""What a person needs in order to decide: the open waits, a job's funds and its ratings."""

from ponder.testing import ToolCalls


def test_the_inbox_lists_what_can_be_decided_oldest_first_as_the_reader_may_see_it(site, shop):
    site.configure(
        shop.table("refund", "approval = true") + '[visibility.steps]\nthinking = "hidden"'
    )
    site.model.script("react", *(ToolCalls(("refund", {"order": order})) for order in "1234"))
    jobs = [site.run(f"Refund {n}", mode="react", tools=["refund"], user="ann") for n in "1234"]
    http, client = site.http(), site.client()
    client.cancel(jobs[1].id)

    first = http.get("/v1/waits", params={"limit": 2}).json()
    assert [wait["query"] for wait in first["data"]] == ["Refund 1", "Refund 3"]
    own = {"request_id": str(jobs[0].id), "query": "Refund 1", "mode": "react", "user": "ann"}
    assert first["data"][0] == jobs[0].waits[0].model_dump(mode="json") | own
    assert (first["total"], first["data"][0]["arguments"]) == (3, {"order": "1"})

    # A cursor outlives the wait that it names.
    client.reject(jobs[2].id, jobs[2].waits[0].id)
    rest = http.get("/v1/waits", params={"cursor": first["next_cursor"]}).json()
    assert [wait["query"] for wait in rest["data"]] == ["Refund 4"]
    assert (rest["total"], rest["next_cursor"]) == (2, None)

    hidden = site.http(role="viewer").get("/v1/waits").json()["data"]
    assert [wait["arguments"] for wait in hidden] == [None, None]
    assert site.http("stranger").get("/v1/waits").json()["total"] == 0


def test_a_key_replaces_only_its_own_rating_and_a_short_job_tells_its_funds(site):
    job = site.run(mode="quick", user="ann", options={"memory": "on"})
    mine, other, client = site.http(), site.http(), site.client()
    path = f"/v1/jobs/{job.id}/feedback"

    def complaints():
        return [memory.data["mitigation"] for memory in client.memories(kind="failure").data]

    for score in (1, 0.5):
        assert mine.post(path, json={"score": score}).status_code == 201
    other.put(path, json={"score": 0.5})
    mine.put(path, json={"score": 0, "comment": "Wrong city."})
    assert complaints() == ["Wrong city."]
    assert mine.put(path, json={"score": 1}).status_code == 200
    ratings = [(each["score"], each["own"]) for each in mine.get(path).json()["data"]]
    assert ratings == [(1, False), (0.5, False), (0.5, False), (1, True)]
    assert site.sql("SELECT feedback_score FROM analytics.chains") == [(0.75,)]
    assert (complaints(), client.memories(kind="episode").data[0].success) == ([], 0.75)
    assert mine.get(f"/v1/jobs/{job.id}/budget").json() == {"needed_usd": None, "caps": []}

    spent = float(job.metrics.total_cost_usd)
    site.tenant(budget_usd=5, user_budget_usd=job.metrics.total_cost_usd)
    for on_budget in ("fail", "wait"):
        short = site.run(mode="plain", user="ann", budget_usd=1, on_budget=on_budget)
        funds = mine.get(f"/v1/jobs/{short.id}/budget").json()
        assert f"needs ${funds['needed_usd']:.6f}" in short.error.message
        caps = [
            (c["kind"], c["budget_usd"], c["settled_usd"], c["held_usd"]) for c in funds["caps"]
        ]
        assert caps == [("job", 1, 0, 0), ("user", spent, spent, 0), ("tenant", 5, spent, 0)]
