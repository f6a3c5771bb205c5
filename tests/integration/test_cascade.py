import json
from decimal import Decimal

import pytest
from openai import OpenAI

import ponder
from harness import eventually, ponder_json, refusal
from harness import ponder as command
from media import image
from ponder.errors import PonderError
from ponder.records.request import Fork
from ponder.testing import Failure, Hold, Text
from ponder_service.deployment import Deployment
from receiver import Receiver

PRICES = {"a": 1, "b": 1, "c": 1, "strong": 20}
PAIR = {"panel": ["a", "b"], "fallback": "strong"}
CALL = Decimal("0.00012")
"""Of a cheap model, at the scripted model's 120 tokens."""
MEASURED = {
    "questions": 300,
    "marks": "expected",
    "cost_share": 0.2,
    "accuracy": {"panel": 0.97, "tiebreaker": 0.8, "fallback": 0.6},
    "fallback_accuracy": 0.93,
    "allowed_disagreement": 0.03,
    "fallback_usd_per_token": 0.00002,
}
ROUTE = PAIR | {"name": "support", "tolerance": 2, "confidence": 90, "measured": MEASURED}


@ponder.comparison("same-initial")
def same_initial(first, second):
    return first[0] == second[0]


class Models:
    """Each answers what `says` has for it."""

    def __init__(self, site):
        self.site, self.says = site, {}
        self.configure()
        for kind in ("cascade-vote", "cascade-fallback", "cascade-audit"):
            site.model.script(kind, *[self._reply] * 200)

    def configure(self, **changed):
        tables = (
            f'[models.{name}]\nmodel = "openai/{changed.get(name, name)}"\nmax_attempts = 1\n'
            f'api_base = "{self.site.model.url}"\n'
            f"input_usd_per_mtok = {price}\noutput_usd_per_mtok = {price}\n"
            + ('fallback = "scripted"\n' if name in ("b", "strong") else "")
            for name, price in PRICES.items()
        )
        self.site.configure("".join(tables))

    def _reply(self, request):
        said = self.says[request.body["model"]]
        return {"answer": said} if isinstance(said, str | int | list) else said

    def run(self, options=PAIR, fields=None, **says):
        self.says = says
        return self.site.run("What is it?", mode="cascade", options=options, **fields or {})

    def asked(self, job):
        requests = self.site.model.requests
        return sorted(each.body["model"] for each in requests if each.request_id == str(job.id))


@pytest.fixture
def models(site):
    return Models(site)


def add_route(site, tenant="default", **changes):
    return site.http(tenant).post("/v1/routes", json=ROUTE | changes).raise_for_status().json()


def test_a_panel_that_agrees_spares_the_fallback(site, models):
    job = models.run(a="$1,000.00", b=1000)
    result = job.result
    assert (result.answer, result.answered_by, result.model) == ("$1,000.00", "panel", "a")
    assert [(vote["model"], vote["answer"]) for vote in result.votes] == [
        ("a", "$1,000.00"),
        ("b", "1000"),
    ]
    assert (models.asked(job), job.model, result.confidence) == (["a", "b"], "strong", None)
    assert (result.fallback_alone_usd, result.saving_usd) == (float(20 * CALL), float(18 * CALL))
    assert site.sql("SELECT route, answered_by, saving_usd FROM analytics.cascades") == [
        (None, "panel", 18 * CALL)
    ]


def test_the_panel_is_asked_side_by_side(site, models):
    models.says = {"a": Hold({"answer": "7"}), "b": Hold({"answer": "7"})}
    site.start_worker()
    job_id = site.submit(mode="cascade", options=PAIR)
    for held in models.says.values():
        held.wait()
    for held in models.says.values():
        held.release()
    assert site.finish(job_id).result.answer == "7"


def test_any_doubt_goes_to_the_fallback_with_one_call_to_each_member(site, models):
    doubts = {
        None: [0],
        "reply_empty": Text(""),
        "reply_unsound": {"answer": " "},
        "reply_malformed": {"answer": None},
        "reply_truncated": Text('{"reasoning": "Fir', "length"),
        "provider_error": Failure(500),
        "bad_key": Failure(401),
    }
    for code, reply in doubts.items():
        job = models.run(a="0", b=reply, strong="[0]")
        result = job.result
        assert (result.answer, result.answered_by, result.model) == ("[0]", "fallback", "strong")
        assert (models.asked(job), result.votes[1]["error"]) == (["a", "b", "strong"], code)
        assert result.saving_usd == pytest.approx(float(20 * CALL - job.metrics.total_cost_usd))


def test_the_fallback_is_asked_twice_at_most(models):
    job = models.run(a="1", b="2", strong=Text('{"reasoning": "And so on', "length"))
    assert (job.error.code, models.asked(job).count("strong")) == ("reply_truncated", 2)


def test_a_tiebreaker_is_asked_only_on_a_disagreement(models):
    options = PAIR | {"tiebreaker": "c"}
    assert models.asked(models.run(options, a="1", b="1")) == ["a", "b"]
    settled = models.run(options, a="1", b="2.0", c="2").result
    assert (settled.answer, settled.answered_by, settled.model) == ("2.0", "tiebreaker", "b")
    assert models.run(options, a="1", b="2", c="3", strong="4").result.answer == "4"


def test_a_staggered_panel_stops_at_its_first_disagreement(models):
    options = {"panel": "a,b,c", "staggered": True, "fallback": "strong"}
    assert models.asked(models.run(options, a="1", b="2", strong="3")) == ["a", "b", "strong"]
    assert models.run(options, a="1", b="1", c="2", strong="3").result.answer == "3"
    assert len(models.run(options, a="1", b="1", c="1").result.votes) == 3


def test_a_user_brings_a_comparison(models):
    job = models.run(PAIR | {"compare": "same-initial"}, a="Paris", b="Prague")
    assert (job.result.answer, models.asked(job)) == ("Paris", ["a", "b"])


def test_a_job_that_may_not_escalate_fails_with_the_cause(models):
    options = {"panel": ["a", "b"], "escalate": False}
    assert models.run(options, a="1", b="2").error.code == "no_agreement"
    assert models.run(options, a="1", b=Text("")).error.code == "reply_empty"


def test_structured_answers_agree_by_their_fields_and_need_no_further_call(models):
    schema = {"type": "object", "required": ["total"], "properties": {"total": {"type": "number"}}}
    shaped = {"output_schema": schema}
    job = models.run(PAIR, shaped, a={"total": 5, "why": "x"}, b={"why": "x", "total": 5.0})
    assert (job.result.output, models.asked(job)) == ({"total": 5, "why": "x"}, ["a", "b"])
    says = {"a": {"total": 5, "why": "x"}, "b": {"total": 5, "why": "y"}, "strong": {"total": 6}}
    assert models.run(PAIR, shaped, **says).result.output == {"total": 6}
    assert models.run(PAIR | {"fields": "total"}, shaped, **says).result.output["total"] == 5


def test_a_budget_that_covers_only_the_panel_stops_at_the_fallback_and_resumes(site, models):
    assert models.run(PAIR, {"budget_usd": 0.003}, a="1", b="1").status == "completed"
    job = models.run(PAIR, {"budget_usd": 0.012}, a="1", b="2", strong="3")
    assert (job.error.code, models.asked(job)) == ("budget_exceeded", ["a", "b"])
    site.operations("test").resume(job.id, budget_usd=Decimal(1))
    assert site.finish(job.id).result.answer == "3"
    assert models.asked(job) == ["a", "b", "strong"]


def test_every_model_is_shown_the_image(site, models):
    models.says = {"a": "cat", "b": "dog", "strong": "fox"}
    site.start_worker()
    job = site.client().run("What is it?", mode="cascade", options=PAIR, attachments=[image()])
    assert job.result.answer == "fox"
    assert ["image_url" in json.dumps(each.body) for each in site.model.requests] == [True] * 3


def test_bad_options_are_refused_with_their_cause(site, models):
    site.tenant("small")
    add_route(site, "small")
    causes = {
        "give a route, or a panel": {},
        "vote only once": {"panel": ["a", "a"]},
        "needs a panel of two": {"panel": ["a"], "tiebreaker": "b"},
        "give it alone": {"route": "support", "panel": ["a"]},
        "Did you mean 'number'": PAIR | {"compare": "numbr"},
        "'d' is not offered": {"panel": ["a", "d"]},
        "no route 'support'": {"route": "support"},
    }
    client = site.client()
    for cause, options in causes.items():
        with pytest.raises(PonderError, match=cause):
            client.submit("Why?", mode="cascade", options=options)
    shaped = {"mode": "cascade", "output_schema": {"type": "object", "properties": {"total": {}}}}
    with pytest.raises(PonderError, match="Did you mean 'total'"):
        client.submit("Why?", options=PAIR | {"fields": ["totl"]}, **shaped)


def test_a_route_gives_each_path_its_measured_accuracy(site, models):
    add_route(site, tiebreaker="c")
    forged = {"route": "support", "fitted": None, "temperature": 1.5}
    agreed = models.run(forged, a="1", b="1").result
    assert (agreed.confidence, agreed.route["version"]) == (0.97, 1)
    assert [request.body["temperature"] for request in site.model.requests] == [0, 0]
    assert agreed.fallback_alone_usd == pytest.approx(0.00002 * 240)
    assert models.run(forged, a="1", b="2", c="2").result.confidence == 0.8
    assert models.run(forged, a="1", b="2", c="3", strong="4").result.confidence == 0.6
    down = Failure(503)
    assert models.run(forged, a="1", b=down, c=down, strong="1").result.confidence == 0.93
    stood_in = models.run(forged, a="1", b="2", c="3", strong=down, scripted="5").result
    assert (stood_in.answer, stood_in.model, stood_in.confidence) == ("5", "scripted", None)
    days = "SELECT route, jobs, tiebreaks, escalations FROM analytics.route_days"
    assert site.sql(days) == [("support", 5, 1, 3)]


def test_a_route_has_versions_and_only_its_tenants_admins_change_it(site, models):
    add_route(site, audit=0.5)
    first = models.run({"route": "support"}, a="1", b="1", strong="1")
    assert add_route(site, panel=[])["audit"] == 0.5
    assert models.asked(models.run({"route": "support"}, strong="1")) == ["strong"]
    assert (
        models.run({"route": "support@1"}, a="1", b="1", strong="1").result.answered_by == "panel"
    )
    fork = site.submitter().fork(first.id, Fork()).id
    assert site.finish(fork).result.route["version"] == 2
    recount = site.finish(site.submitter().fork(first.id, Fork(stage="cascade-tally")).id)
    assert (recount.result.route["version"], recount.result.saving_usd) == (1, None)

    submitter, other = site.http(role="submitter"), site.http("other")
    assert submitter.get("/v1/routes/support@1").json()["panel"] == ["a", "b"]
    assert submitter.post("/v1/routes", json=ROUTE).status_code == 403
    assert submitter.patch("/v1/routes/support", json={"audit": 1}).status_code == 403
    assert submitter.delete("/v1/routes/support").status_code == 403
    assert other.get("/v1/routes").json()["data"] == []
    assert other.delete("/v1/routes/support").status_code == 404

    assert command("route", "delete", "support").returncode == 0
    assert "no route 'support'" in refusal(command("route", "show", "support"))
    assert add_route(site)["version"] == 3


def test_a_changed_model_makes_a_route_stale_until_it_is_changed_back(site, models):
    receiver = site.enter_context(Receiver(site))
    add_route(site)
    models.configure(b="b-2")
    assert ponder_json("route", "list")[0]["stale"] == ["b"]
    assert site.sql("SELECT stale, models ->> 'b' FROM analytics.routes") == [(True, "openai/b")]
    models.says = {"a": "1", "b-2": "1"}
    job = ponder_json("run", "Why?", "--mode", "cascade", "--option", "route=support")
    assert (job["result"]["confidence"], job["result"]["route"]["stale"]) == (None, True)

    models.configure()
    with Deployment() as deployment, deployment.worker(queues=["ponder"], concurrency=1).running():
        eventually(lambda: site.sql("SELECT FROM analytics.routes WHERE NOT stale"))
        [told] = [each for each in receiver.verified() if each["type"] == "route.stale"]
    assert (told["data"]["name"], told["data"]["stale"]) == ("support", ["b"])


def test_audits_that_disagree_break_the_promise_once(site, models):
    receiver = site.enter_context(Receiver(site))
    add_route(site)
    assert command("route", "audit", "support", "1").returncode == 0
    route = {"route": "support"}
    fine = models.run(route, a="1", b="1", strong="1.0").result
    assert (fine.audit["agrees"], fine.saving_usd) == (True, float(-2 * CALL))
    assert models.run(route, a="1", b="1", strong=Failure(500)).result.audit["agrees"] is None
    short = models.run(route, {"budget_usd": 0.012, "on_budget": "fail"}, a="1", b="1").result
    assert (short.answer, short.audit, len(short.dropped)) == ("1", None, 1)
    models.run(route, a="1", b="2", strong="3")

    def broken():
        return "ponder_broken_routes 1.0" in site.http().get("/metrics").text

    states = [
        (models.run(route, a="1", b="1", strong="2").result.answer, broken()) for _ in range(4)
    ]
    assert states == [("1", False), ("1", False), ("1", True), ("1", True)]
    [told] = [each for each in receiver.verified() if each["type"] == "route.broken"]
    assert told["data"]["broken_at"]
    days = (
        "SELECT jobs, sampled, audits, disagreements, disagreement_rate FROM analytics.route_days"
    )
    assert site.sql(days) == [(8, 6, 5, 4, pytest.approx(4 / 6))]
    doubtful = models.run(route, a="1", b="1", strong="1").result
    assert (doubtful.confidence, doubtful.route["broken"]) == (None, True)


def test_openai_clients_reach_a_route_by_its_name(site, models):
    add_route(site)
    site.start_worker()
    client = OpenAI(base_url=f"{site.api_url}/v1", api_key=site.key("default", "submitter"))
    asking = {"model": "ponder/route/support", "messages": [{"role": "user", "content": "Why?"}]}
    for says, answer in (({"b": "1"}, "1"), ({"b": "2", "strong": "3"}, "3")):
        models.says = {"a": "1"} | says
        assert client.chat.completions.create(**asking).choices[0].message.content == answer
        chunks = client.chat.completions.create(**asking, stream=True)
        assert "".join(each.choices[0].delta.content or "" for each in chunks) == answer
    assert client.responses.create(model=asking["model"], input="Why?").output_text == "3"
    assert client.models.retrieve(asking["model"]).id == asking["model"]
    assert asking["model"] in [each.id for each in client.models.list()]
