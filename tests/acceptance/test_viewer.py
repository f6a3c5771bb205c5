"""The viewer, in a real browser. Each test is a long visit, since a site is dear."""

import json
import re

import pytest
from playwright.sync_api import expect

from browsing import NEEDS_BROWSER, card, chromium, guarded_page, press, sign_in, visit
from media import image, pdf
from ponder import ReasoningEngine, Result, Task, attach, stage, strategy
from ponder.runtime.jobs import control
from ponder.store import retention
from ponder.store.tenancy import tenants
from ponder.testing import Failure, Hold, Text, ToolCalls

pytestmark = NEEDS_BROWSER

MARKUP = '<img src="x" onerror="document.title=1"><b>bold</b>'
LONG_NUMBER = 2**63 - 1


@stage("doodle")
def doodle(engine: ReasoningEngine) -> str:
    engine.add_step("sketch", "A sketch.", data={"lines": [MARKUP]})
    engine.add_thinking(
        "Like a pass.", data={"pass_number": 1, "approaches": [], "assumptions": "x"}
    )
    engine.add_step("aside", "A private aside.")
    engine.add_step("draft", "A private draft.", summary="Drafted.")
    return "Drawn."


@strategy("doodling")
async def doodling(task: Task) -> Result:
    return Result(answer=await doodle(), confidence=None, citations="none", plan=7)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(site, browser):
    with guarded_page(browser, site) as page:
        yield page


def test_a_person_runs_follows_and_acts_on_jobs(site, model, shop, page):
    site.configure(shop.table("find") + shop.table("refund", "approval = true"))
    site.tenant(budget_usd=5)
    site.start_worker()
    page.goto(site.api_url)
    page.get_by_label("API key").fill("not a key")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That key is not valid.")
    sign_in(page, site.key())
    expect(page.get_by_text("No jobs yet")).to_be_visible()

    # A job is followed live, and whatever anyone wrote stays text.
    look_up = {"tool": "find", "parameters": [{"name": "order", "value": "7"}]}
    steps = [{"id": "1", "description": MARKUP, **look_up}]
    model.script("thought", {"reasoning": MARKUP, "uncertainties": ["Which order"]})
    model.script("planner", {"goal": "Find it", "steps": steps})
    answer = json.dumps({"answer": f"It is late. {MARKUP}"})
    model.script("answer", Text(answer, midway=(held := Hold())))
    page.get_by_role("link", name="Try a query").click()
    page.get_by_label("find").check()
    page.get_by_label("Query").fill(MARKUP)
    page.keyboard.press("Control+Enter")
    expect(page.locator(".node")).to_contain_text("Completed")
    expect(page.locator(".findings").first).to_contain_text("UncertaintiesWhich order")
    expect(page.locator(".draft")).to_contain_text("It is late.")
    expect(page.locator(".standing")).to_contain_text("Running")
    held.release()
    expect(page.locator(".standing")).to_contain_text("Completed")
    expect(card(page, "Answer")).to_contain_text(f"It is late. {MARKUP}")
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator(".stage-row", has_text="thought.1")).to_contain_text("$0.00014")
    assert page.locator("main img").count() == 0
    card(page, "Answer").locator(".cite").last.click()
    expect(page.locator(".step:focus")).to_contain_text('{"done": "find"}')
    press(page, "Graph")
    expect(page.locator(".arcs a.strong").last).to_contain_text("It is late.")

    press(page, "Give feedback")
    page.get_by_label("Partly right").check()
    press(page, "Send")
    expect(page.locator("#toast")).to_contain_text("recorded")
    with page.expect_download() as download:
        press(page, "Download evidence")
    assert json.loads(download.value.path().read_text())["feedback"][0]["score"] == 0.5

    model.script("answer", {"answer": f"It is early. {MARKUP}"})
    press(page, "Fork")
    page.get_by_label("Run again from").select_option("answer.1")
    press(page.locator("dialog"), "Fork")
    expect(card(page, "Answer")).to_contain_text("early")
    expect(page.locator(".standing")).to_contain_text("Completed")
    page.get_by_role("link", name="Compare with parent").click()
    expect(page.locator("del, ins")).to_have_text(["late.", "early."])
    expect(page.locator("summary", has_text="earlier stages")).to_contain_text("Reused")

    # A failed job is resumed. One approval is edited, one rejected, and one left to a cancellation.
    refund = ToolCalls(("refund", {"order": "7", "account": LONG_NUMBER}))
    later = (ToolCalls(("refund", {"order": order})) for order in ("9", "10"))
    model.script("react", Failure(400), refund, *later)
    visit(page, f"jobs/{site.submit('Refund it', mode='react', tools=['refund'])}")
    press(page, "Resume")
    press(page.locator("dialog"), "Resume")
    arguments = page.get_by_label("Arguments")
    arguments.fill(arguments.input_value().replace('"7"', '"8"'))
    press(page, "Approve")
    expect(arguments).to_have_value(re.compile('"9"'))
    page.get_by_role("textbox", name="Reason").fill("Not that one")
    for stroke in ("Tab", "Tab", "Enter"):
        page.keyboard.press(stroke)
    expect(arguments).to_have_value(re.compile('"10"'))
    assert "Not that one" in site.asked("react")[-1].prompt
    assert shop.ran("refund") == [{"order": "8", "account": LONG_NUMBER}]
    press(page, "Cancel")
    press(page, "Cancel the job")
    expect(page.locator(".standing")).to_contain_text("Cancelled")

    # The agents pass a request on, and the planner hears the critic's issues.
    model.script("critic", {"verdict": "revise", "issues": ["There is no rollback"]})
    visit(page, "try/agents")
    page.get_by_label("Query").fill("Plan the upgrade")
    for name in ("complexity", "thought", "planner", "critic", "planner"):
        page.locator("button.primary", has_text=name).click()
    expect(page.get_by_text("Plan, revision 1")).to_be_visible()
    assert "There is no rollback" in site.asked("planner")[-1].prompt

    visit(page, "usage")
    expect(page.locator(".limit")).to_have_text("Budget $5.00")
    visit(page, "jobs")
    page.get_by_label("Search").fill("refund")
    expect(page.locator(".jobs tbody a")).to_have_text(["Refund it"])
    page.get_by_label("Status").select_option("failed")
    expect(page.get_by_text("No job matches")).to_be_visible()


def test_a_viewers_key_reads_what_it_may_on_a_narrow_screen(site, shop, page):
    restricted = '[visibility.steps]\naside = "hidden"\ndraft = "summary"'
    site.configure(shop.table("refund", "approval = true") + restricted)
    site.model.script("react", ToolCalls(("refund", {"order": "7"})))
    own, pruned = site.run("x" * 500, mode="doodling"), site.run(mode="plain")
    tree = site.run(mode="tot", options={"depth": 1, "width": 1})
    waiting = site.run(mode="react", tools=["refund"])
    control.prune(site.database, retention.one(pruned.id))

    # The first connection to the feed brings an event of a later release and ends, and the next
    # one fails.
    unknown = 'data: {"id": 1, "type": "reasoning.dreamt", "run": 1}\n\n'
    page.route("**/events", lambda route: route.abort(), times=1)
    page.route("**/events", lambda route: route.fulfill(body=unknown), times=1)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{site.api_url}/#/jobs/{own.id}")
    sign_in(page, key := site.key(role="viewer"))
    said = ["A sketch.", "Like a pass.", "Hidden step", "Drafted."]
    expect(page.locator(".step")).to_contain_text(said)
    assert "private" not in page.content()
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    visit(page, f"jobs/{tree.id}")
    expect(page.locator(".node")).to_contain_text(["Query", "Chosen", "Pruned"])
    visit(page, f"jobs/{waiting.id}")
    expect(page.locator(".banner")).to_contain_text("A viewer's key cannot decide.")
    expect(page.locator("main .button")).to_have_text(["Download evidence"])
    visit(page, f"jobs/{pruned.id}")
    expect(page.locator(".banner")).to_contain_text("Pruned on")
    visit(page, "try")
    expect(page.get_by_text("This key can only read")).to_be_visible()
    visit(page, "jobs/nothing")
    expect(page.get_by_role("alert")).to_contain_text("There is no job")

    site.read(tenants.revoke_key, key.split("_")[1])
    visit(page, "jobs")
    expect(page.get_by_text("Your key is no longer valid.")).to_be_visible()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_files_are_shown_without_running_or_fetching_anything(site, page):
    link = {"type": "image_url", "image_url": {"url": "https://pictures.invalid/a.png"}}
    files = [attach(image(), name=f"{MARKUP[:40]}.png"), attach(pdf(2), name="bill.pdf"), link]
    site.start_worker()
    job = site.client().run("What are these?", mode="plain", attachments=files)
    page.goto(site.api_url)
    sign_in(page, site.key(role="viewer"))
    visit(page, f"jobs/{job.id}")

    figures = page.locator(".attachments figure")
    expect(figures).to_contain_text([MARKUP[:40], "2 pages", "https://pictures.invalid/a.png"])
    expect(page.locator(".attachments img")).to_have_js_property("naturalWidth", 64)
    with page.expect_download() as saving:
        press(figures.nth(1), "Save")
    assert (saving.value.suggested_filename, saving.value.path().read_bytes()) == (
        "bill.pdf",
        pdf(2),
    )
