"""In a real browser: each action does what was meant, once, and pages keep themselves current."""

import re
from decimal import Decimal

import pytest
from playwright.sync_api import expect

import ponder
from browsing import NEEDS_BROWSER, card, chromium, guarded_page, press, sign_in, visit
from ponder import Result, Task, strategy
from ponder.store.tenancy import tenants
from ponder.testing import Failure, ToolCalls

pytestmark = [NEEDS_BROWSER, pytest.mark.soak]


@strategy("consulting")
async def consulting(task: Task) -> Result:
    return Result(answer=str(await ponder.ask("Ship it?", bool)), confidence=None)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(site, browser):
    with guarded_page(browser, site) as page:
        yield page


def lose_next_reply(page, pattern):
    """The server acts on the request, and the page never hears of it."""
    page.route(pattern, lambda route: (route.fetch(), route.abort()), times=1)


def hasten(page):
    """A page that is told of a new network reads at once, and not at its next turn."""
    page.evaluate("dispatchEvent(new Event('online'))")


def test_one_gesture_in_the_inbox_decides_one_thing(site, model, shop, page):
    site.configure(shop.table("refund", "approval = true") + shop.table("charge"))
    model.script("react", *(ToolCalls(("refund", {"order": order})) for order in "1234"))
    jobs = [site.run(f"Refund {n}", mode="react", tools=["refund"]) for n in "1234"]
    page.goto(site.api_url)
    sign_in(page, site.key())
    expect(page.locator("#bar .count")).to_have_text("4")
    page.get_by_role("link", name="Inbox").press("Enter")
    waits = page.locator(".wait")
    expect(waits.locator(".about a")).to_have_text([job.query for job in jobs])
    first, second, third, fourth, question, doubt = map(waits.nth, range(6))

    # The second click of a pair does nothing, even if another button is there to take it.
    place = second.evaluate("card => card.offsetTop")
    first.get_by_role("button", name="Approve").click()
    expect(first).to_contain_text("refund was approved")
    second.get_by_role("button", name="Approve").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.locator("#bar .count")).to_have_text("3")
    assert second.evaluate("card => card.offsetTop") == place

    for typed, refusal in (("null", "must be a JSON object"), ('{"order": 7}', "arguments: ")):
        second.get_by_label("Arguments").fill(typed)
        press(second, "Approve")
        expect(second.get_by_role("alert")).to_contain_text(refusal)
    second.get_by_label("Arguments").fill('{"order": "20"}')
    second.get_by_label("Reason").fill("A typo")
    for stroke in ("Tab", "Enter", "Enter"):
        page.keyboard.press(stroke)
    expect(second).to_contain_text('order "2" → "20"Reason: A typo')
    expect(second).to_be_focused()
    third.get_by_label("Reason").fill("Not ours")
    press(third, "Reject")
    expect(third).to_contain_text(re.compile("was rejected.*Reason: Not ours", re.DOTALL))

    # What happens elsewhere shows up, also after the network has been away.
    page.context.set_offline(True)
    hasten(page)
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    site.client().cancel(jobs[3].id)
    asking = site.run(mode="consulting")
    shop.script("charge", ...)
    for job in jobs[:3]:
        assert site.finish(job.id).status == "completed"
    model.script("react", ToolCalls(("charge", {"order": "5"})))
    site.run(mode="react", tools=["charge"])
    page.context.set_offline(False)
    expect(fourth).to_contain_text("no longer waits")
    question.get_by_label("Answer").select_option("false")
    press(question, "Send the answer")
    expect(question).to_contain_text("Ship it?Answer: false")
    expect(doubt).to_contain_text("charge may or may not have run")
    doubt.get_by_label("Result").fill('"Charged"')
    press(doubt, "Send the result")
    expect(doubt).to_contain_text("charge has its result")
    expect(page.locator("#bar .count")).to_be_hidden()
    assert site.finish(asking.id).result.answer == "False"
    assert sorted(run["order"] for run in shop.ran("refund")) == ["1", "20"]

    second.get_by_role("link", name="Refund 2").click()
    expect(page.locator("[data-kind=decision]")).to_contain_text('order "2" → "20"Reason: A typo')
    visit(page, f"jobs/{jobs[2].id}")
    expect(page.locator(".banner")).to_contain_text("1 tool call did not succeedrefund in step")


def test_only_the_modes_that_the_tenant_may_run_are_offered(site, page):
    key = site.key()
    site.sql("UPDATE ponder.tenants SET modes = '{plain,vote}'")
    page.goto(f"{site.api_url}/#/try")
    sign_in(page, key)
    expect(page.locator(".options b")).to_have_text(["vote", "plain"])
    expect(page.get_by_label("Samples until one answer leads")).to_be_checked()


def test_money_and_typing_are_not_lost(site, model, page):
    site.start_worker()
    page.goto(f"{site.api_url}/#/try")
    sign_in(page, key := site.key())
    page.get_by_label("Query").fill("What is it?")
    page.get_by_label("One call, as a baseline").check()
    budget = page.get_by_label("Budget in dollars")
    budget.fill("1,000")
    budget.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("Budget: write an amount")
    budget.fill("0,05")
    lose_next_reply(page, "**/v1/jobs")
    press(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")

    # The draft and its idempotency key outlast another page, a lapsed key and a reload.
    site.read(tenants.revoke_key, key.split("_")[1])
    visit(page, "jobs")
    sign_in(page, site.key())
    visit(page, "try")
    page.reload()
    expect(page.get_by_label("Query")).to_have_value("What is it?")
    press(page, "Run")
    expect(page.locator(".standing")).to_contain_text("Completed")
    assert site.sql("SELECT mode, budget_usd FROM ponder.jobs") == [("plain", Decimal("0.05"))]

    for rating in ("Wrong", "Partly right"):
        press(page, "Give feedback")
        if rating == "Wrong":
            page.get_by_label("Comment").fill("Too short")
        else:
            expect(page.get_by_label("Wrong")).to_be_checked()
        page.get_by_label(rating).check()
        press(page, "Send")
        expect(card(page, "Feedback").locator(".pill")).to_have_text([rating])
    assert site.sql("SELECT score, comment FROM analytics.feedback") == [(0.5, "Too short")]

    press(page, "Fork")
    budget.fill("0,000001")
    lose_next_reply(page, "**/fork")
    press(page.locator("dialog"), "Fork")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    press(page.locator("dialog"), "Fork")
    expect(card(page, "Budget")).to_contain_text("Budget$0.000001Spent$0.00Held$0.00")
    assert len(site.sql("SELECT FROM ponder.jobs")) == 2

    # The amount that the page names is enough.
    press(page, "Resume")
    expect(page.locator("dialog")).to_contain_text("The next call would reserve $0.0")
    press(page.locator("dialog"), "Resume")
    expect(page.get_by_role("alert")).to_contain_text("Budget: it must be at least $0.0")
    budget.fill(page.locator("dialog .cap b").inner_text())
    press(page.locator("dialog"), "Resume")
    expect(page.locator(".standing")).to_contain_text("Completed")

    # A failed job's feed has ended, yet its page follows a resume from elsewhere.
    model.script("plain", Failure(400))
    failed = site.run(mode="plain")
    visit(page, f"jobs/{failed.id}")
    expect(page.locator(".step:visible")).not_to_have_count(0)
    expect(page.locator(".standing")).to_contain_text("Failed")
    site.finish(site.client().resume(failed.id).id)
    expect(page.locator("[data-kind=synthesis]")).to_contain_text("A scripted answer.")

    visit(page, f"jobs/{site.run(mode='quick', budget_usd=0.000001).id}")
    press(page, "Resume")
    expect(page.locator("dialog")).to_contain_text("were left out, and stay so: thought.1")
    press(page.locator("dialog"), "Close")

    visit(page, "try")
    expect(page.get_by_label("Query")).to_have_value("")
    page.get_by_label("Query").fill("A secret")
    press(page, "Sign out")
    assert page.evaluate("sessionStorage.length") == 0


def test_the_list_keeps_its_place_and_stays_current(site, page):
    ids = [site.submit(f"Job {number}", mode="plain") for number in range(56)]
    page.goto(f"{site.api_url}/#/jobs?mode=plain")
    sign_in(page, site.key())
    press(page, "Show more")
    link = page.get_by_role("link", name="Job 3", exact=True)
    link.focus()
    top = page.evaluate("scrollY")
    assert top > 0

    for go_back in (page.go_back, page.locator(".crumbs a").click):
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("Job 3")
        site.submit("Newer", mode="plain")
        go_back()
        expect(link).to_be_focused()
        assert page.evaluate("scrollY") == top

    site.client().cancel(ids[3])
    hasten(page)
    expect(page.locator("tr", has=link)).to_contain_text("Cancelled")
    expect(link).to_be_focused()
    assert page.evaluate("scrollY") == top
    page.evaluate("scrollTo(0, 0)")
    hasten(page)
    expect(page.locator(".jobs tbody a").first).to_have_text("Newer")
