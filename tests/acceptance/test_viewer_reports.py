"""The viewer's reports, comparisons and agents, and the routes that the reports read."""

import csv
import json
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from browsing import BROWSERS, CHROMIUM, chromium, new_page, sign_in
from ponder import ReasoningEngine, Result, Task, stage, strategy
from ponder.testing import Failure, Hold, Text
from ponder_service.bulk.eval.marks.checks import CodeCheck
from ponder_service.bulk.eval.marks.grades import as_feedback

needs_browser = pytest.mark.skipif(not CHROMIUM, reason=f"none of {BROWSERS} is on the PATH")

MARKUP = '<img src="x"><b>bold</b>'
EVAL = f"../sums & {MARKUP}"
MEASURED = {
    "questions": 300,
    "marks": "model-labelled",
    "cost_share": 0.2,
    "allowed_disagreement": 0.03,
    "fallback_usd_per_token": 0.00002,
}
ROUTE = {"name": "support", "panel": ["a", "b"], "fallback": "strong", "measured": MEASURED}


@stage("weigh")
def weigh(engine: ReasoningEngine) -> None:
    kilos = engine.call_llm(messages=[{"role": "user", "content": "Weigh it."}])
    engine.add_step("weighing", "Weighed.", data={"parcel": {"kilos": kilos, "colour": "red"}})


@stage("label")
def label(engine: ReasoningEngine) -> str:
    return engine.call_llm(messages=[{"role": "user", "content": "Label it."}])


@stage("stamp")
def stamp(engine: ReasoningEngine) -> None:
    engine.add_step("stamping", "Stamped.")


@strategy("posting")
async def posting(task: Task) -> Result:
    await weigh()
    await label()
    await stamp()
    return Result(answer="Posted.", confidence=None)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    faults = []
    with new_page(browser) as page:
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        yield page
    assert faults == []


def enter(within, name, role="button"):
    within.get_by_role(role, name=name, exact=True).press("Enter")


def visit(page, path):
    page.evaluate("path => location.hash = `#/${path}`", path)


def days_of(page, title):
    return page.locator(".card", has_text=title).locator(".plot li")


def said_by(days):
    return [day.get_attribute("aria-label").split(": ")[1] for day in days.all()]


def cells_of(page, name):
    return page.locator("tbody tr", has_text=name).locator("td:not(:first-child)")


def check_narrow(page):
    page.set_viewport_size({"width": 360, "height": 700})
    edges = "all => Math.max(...all.map(each => each.getBoundingClientRect().right))"
    assert page.locator("main :is(td, .card, .button)").evaluate_all(edges) <= 360
    assert page.locator("main img").count() == 0
    page.set_viewport_size({"width": 1000, "height": 700})


def add_models(site, **prices):
    priced = "input_usd_per_mtok = {0}\noutput_usd_per_mtok = {0}\n"
    tables = (
        f'[models.{name}]\nmodel = "openai/{name}"\napi_base = "{site.model.url}"\n'
        + (priced.format(price) if price else "")
        for name, price in prices.items()
    )
    site.configure("".join(tables))


def sit(site, question, reply, *, variant="v1", tenant="default", judge=None, **fields):
    """One job of an eval whose every answer should be 4, marked as `ponder eval` marks it."""
    site.model.script("plain", reply)
    mark = {"eval": {"name": EVAL, "question": question, "variant": variant}}
    job = site.run(question, mode="plain", metadata=mark, tenant=tenant, **fields)
    if job.result:
        grade = as_feedback(job.result.answer == "4", [CodeCheck("matches", ["4"], bool)], judge)
        site.client(tenant).feedback(job.id, grade.score, grade.comment)
    return job


def take_route(site, **says):
    for kind in ("cascade-vote", "cascade-vote", "cascade-audit"):
        site.model.script(kind, lambda request: {"answer": says[request.body["model"]]})
    return site.run(mode="cascade", options={"route": "support"})


def add_route(site, **changes):
    fields = ROUTE | {"tolerance": 2, "confidence": 90} | changes
    site.http().post("/v1/routes", json=fields).raise_for_status()


def test_reports_have_the_views_figures_and_only_what_a_key_may_see(site):
    site.sql("ALTER SCHEMA analytics RENAME TO insight")
    site.audit = site.job  # The audit reads the views under their usual name.
    add_models(site, a=1, b=1, strong=20)
    sit(site, "Right", "4")
    wrong = [sit(site, "Open", "5"), sealed := sit(site, "Secret", "Secret 6", judge="strong")]
    sit(site, "Theirs", "7", tenant="stranger")
    site.sql("UPDATE ponder.jobs SET sealed = true, restricted = true WHERE id = %s", sealed.id)
    add_route(site, audit=1)
    take_route(site, a="1", b="1", strong="2")
    admin, viewer, stranger = site.http(), site.http(role="viewer"), site.http("stranger")

    def read(http, path, **params):
        return http.get(f"/v1/{path}", params=params).raise_for_status().json()

    for view, [found] in {
        "evals": read(admin, "eval-scores", eval=EVAL)["data"],
        "route_days": read(viewer, "route-days")["data"],
    }.items():
        [(row,)] = site.sql(f"SELECT to_jsonb(v) FROM insight.{view} v WHERE tenant = 'default'")
        found.pop("last_job_at", None)
        assert found == {name: row[name] for name in found}
    assert [(each["name"], each["jobs"]) for each in read(viewer, "evals")["data"]] == [(EVAL, 3)]
    assert read(viewer, "eval-scores", eval=EVAL)["data"][0]["options"] is None

    first = read(admin, "eval-mistakes", eval=EVAL, limit=1)
    last = read(admin, "eval-mistakes", eval=EVAL, limit=1, cursor=first["next_cursor"])
    assert {each["query"] for each in first["data"] + last["data"]} == {job.query for job in wrong}
    assert last["next_cursor"] is None
    seen = read(viewer, "eval-mistakes", eval=EVAL)["data"]
    assert {(each["query"], each["expected"], each["answer"]) for each in seen} == {
        ("Open", '["4"]', "5"),
        ("[hidden]", "[hidden]", "[hidden]"),
    }

    theirs = read(stranger, "eval-mistakes", eval=EVAL)["data"]
    assert [each["query"] for each in theirs] == ["Theirs"]
    assert read(stranger, "eval-scores", eval=EVAL)["data"][0]["jobs"] == 1
    assert read(stranger, "route-days", route="support")["data"] == []
    for path in ("eval-scores", "eval-mistakes?eval=", "route-days?days=0", "evals?x=1"):
        assert admin.get(f"/v1/{path}").status_code == 422, path


@needs_browser
@pytest.mark.soak
def test_a_person_reads_what_was_spent_and_what_it_bought(site, page):
    add_models(site, a=1, b=1, strong=20, unpriced=None)
    sit(site, "First", "4", model="a", user="ann")
    wrong = sit(site, MARKUP, MARKUP, model="a", user="ann", judge="strong")
    sit(site, "Third", Failure(400), model="a", user="ann")
    old = sit(site, "First", "4", variant="v2", model="strong", user=MARKUP)
    sit(site, "First", "4", variant="v3", model="unpriced", user="una")
    add_route(site, audit=1)
    audited = take_route(site, a="1", b="1", strong="2")
    add_route(site, audit=0, tolerance=3)
    take_route(site, a="1", b="1")
    site.tenant(budget_usd=5)
    site.sql("UPDATE ponder.calls SET started_at = now()")  # Midnight may have come between them.
    earlier = "UPDATE ponder.{0} SET {1} = {1} - interval '2 days' WHERE job_id = %s"
    site.sql(earlier.format("calls", "started_at"), old.id)
    site.sql(earlier.format("cascades", "finished_at"), audited.id)
    lost = "status = 'unknown', cost_usd = NULL, reserved_usd = 0.00012"
    site.sql(f"UPDATE ponder.calls SET {lost} WHERE job_id = %s", wrong.id)

    page.goto(f"{site.api_url}/#/usage")
    sign_in(page, site.key(role="viewer"))
    sums = "sum(calls) a, sum(settled_usd) b, sum(held_usd) c, sum(unpriced_calls) d"
    assert site.sql(f"SELECT {sums} FROM analytics.spend_daily") == [
        (10, Decimal("0.0054"), Decimal("0.00012"), 1)
    ]
    expect(page.locator(".figures dd")).to_contain_text(["$0.0054", "$0.00012", "1", "$4.99"])
    expect(cells_of(page, "Total")).to_contain_text(["10", "$0.0054", "$0.00012", "1"])
    expect(cells_of(page, "unpriced")).to_have_text(["1", "120", "unknown", "$0.00", "1"])
    days = days_of(page, "Each day")
    assert said_by(days)[0] == "$0.0024 settled"
    assert said_by(days)[1] == "no calls"
    assert "$0.003 settled, $0.00012 held, 1 unpriced call" in said_by(days)[2:]
    totals = said_by(days_of(page, "Running total"))
    assert (totals[0], totals[-1]) == ("$0.0024 settled so far", "$0.0054 settled so far")
    days.last.press("Home")
    expect(days.first).to_be_focused()
    check_narrow(page)

    enter(page, "Mode")
    expect(page.locator("tbody td:first-child")).to_have_text(["cascade", "plain", "Total"])
    enter(page, "User")
    users = ["No user", MARKUP, "ann", "una", "Total"]
    expect(page.locator("tbody td:first-child")).to_have_text(users)
    enter(page, "ann", "link")
    expect(page.get_by_text("User's budget")).to_be_visible()
    expect(page.locator(".figures dd")).to_contain_text(["$0.00012", "$0.00012", "0", "None"])
    with page.expect_download() as download:
        enter(page, "Download CSV")
    [row] = csv.DictReader(download.value.path().read_text().splitlines())
    assert (row["user"], row["calls"], row["held_usd"]) == ("ann", "3", "0.00012")

    enter(page, "Evals", "link")
    enter(page, EVAL, "link")
    scored = ["33.3%1 model-labelled", "6.1% to 79.2%", "$0.00004", "3 of 3", "with 1 failure"]
    expect(cells_of(page, "plain on a")).to_contain_text(scored)
    expect(cells_of(page, "plain on unpriced")).to_contain_text(["100%", "unknown"])
    expect(page.locator(".estimate button")).to_have_text(["1", "2"])
    enter(page, "2 wrong")
    mistake = page.locator(".mistakes li", has_text=MARKUP)
    expect(mistake).to_contain_text(f"Expected4Answer{MARKUP}Markmodel-labelled by strong")
    expect(page.locator(".mistakes li", has_text="Third")).to_contain_text("None: ")
    check_narrow(page)
    enter(mistake, MARKUP, "link")
    expect(page.locator("h1")).to_have_text(MARKUP)
    page.go_back()
    expect(mistake).to_be_visible()

    site.sql("UPDATE ponder.routes SET broken_at = now() WHERE version = 1")
    enter(page, "Routes", "link")
    expect(cells_of(page, "support")).to_contain_text(["In force", "1", "$0.00456", "0 sampled"])
    enter(page, "support", "link")
    expect(page.get_by_text("It audits no job")).to_be_visible()
    expect(page.get_by_text("model-labelled")).to_be_visible()
    enter(page, "Version 1", "link")
    expect(page.locator(".banner")).to_contain_text("Broken on")
    expect(page.locator(".limit")).to_have_text("Allowed 3%")
    assert said_by(days_of(page, "Saved each day"))[:2] == ["−$0.00024 saved on 1 job", "no jobs"]
    audits = said_by(days_of(page, "Audited disagreement"))
    assert audits[:2] == ["1 of 1 differed, 100%", "none sampled"]
    check_narrow(page)

    # Ten thousand users are summed whole, listed in part, and found by name.
    groups = [{"user": f"user-{n}", "calls": 1, "settled_usd": n} for n in range(10_000)]
    nothing = {"tokens": 0, "held_usd": 0, "unpriced_calls": 0}
    crowd = site.http().get("/v1/usage").json() | {"groups": [nothing | each for each in groups]}
    page.route("**/v1/usage?*", lambda route: route.fulfill(body=json.dumps(crowd)))
    visit(page, "usage?by=user")
    expect(cells_of(page, "Total")).to_contain_text(["10,000", "$49,995,000.00"])
    enter(page, "Show more")
    expect(page.locator("a:focus")).to_have_text("user-9974")
    expect(page.locator("tbody tr").nth(-2)).to_contain_text("9,950 more")
    page.get_by_label("Find a user").fill("USER-1234")
    expect(page.locator("tbody td:first-child")).to_have_text(["user-1234", "1 found"])


@needs_browser
@pytest.mark.soak
def test_stages_are_compared_by_content_and_agents_survive_lost_replies(site, model, page):
    model.script("weigh", Text("3"), Text("4"))
    model.script("label", Text("Handle with care"), Text(f"Handle with {MARKUP}"))
    parent = site.run(mode="posting")
    fork = site.finish(site.client().fork(parent.id, stage="weigh.1").id)
    page.goto(f"{site.api_url}/#/jobs/{fork.id}/compare")
    sign_in(page, site.key(role="submitter"))
    verdicts = ["weigh.1Differs", "label.1Differs", "stamp.1Same"]
    expect(page.locator(".stages > details > summary")).to_have_text(verdicts)
    expect(page.locator(".change h4")).to_have_text(["Weighing › Parcel › Kilos", "Model reply 1"])
    expect(page.locator(".change del")).to_have_text(["3", "care"])
    assert "".join(page.locator(".change ins").all_text_contents()) == f"4{MARKUP}"
    check_narrow(page)

    # What a key may not read is not called the same.
    site.sql("UPDATE ponder.steps SET visibility = 'summary' WHERE type = 'weighing'")
    page.reload()
    expect(page.locator("summary", has_text="weigh.1")).to_contain_text("Not all is shown")

    def lose_reply(route):
        route.fetch()
        route.abort()

    visit(page, "try/agents")
    expect(page.get_by_text("The budget is for each agent")).to_be_visible()
    page.get_by_label("Query").fill("Plan the upgrade")
    page.get_by_label("Budget").fill("0.5")
    page.route("**/v1/agents/complexity", lose_reply, times=1)
    enter(page, "Start with complexity")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    enter(page, "Start with complexity")
    expect(page.get_by_text("Each agent may spend $0.50.")).to_be_visible()

    # While an agent's outcome is unknown, no other can be started.
    model.script("thought", held := Hold())
    page.route("**/v1/jobs/*?wait=*", lambda route: route.abort(), times=1)
    enter(page, "Pass to thought")
    expect(page.get_by_role("button", name="Try again")).to_be_focused()
    expect(page.get_by_role("button", name="Pass to")).to_have_count(0)
    held.release()
    page.keyboard.press("Enter")

    issues = ["There is no rollback", "Nobody is told"]
    model.script("critic", *({"verdict": "revise", "issues": [issue]} for issue in issues))
    line = ["complexity", "thought", "planner", "critic", "critic", "thought", "planner"]
    for done, kind in enumerate(line[2:], 3):
        if done == len(line):
            expect(page.locator("form .caveats li")).to_have_text(issues)
        enter(page, f"Pass to {kind}")
        expect(page.locator("main .card > header .pill")).to_have_text(["Completed"] * done)
    assert all(issue in site.asked("planner")[-1].prompt for issue in issues)
    jobs = site.client().jobs(search="upgrade").data[::-1]
    assert [job.mode for job in jobs] == line
    assert [job.parent_id for job in jobs[1:]] == [job.id for job in jobs[:-1]]
