"""In a real browser: answers are readable and true, and each mode's page explains its result."""

import re

import pytest
from playwright.sync_api import expect

import ponder
from browsing import NEEDS_BROWSER, card, chromium, guarded_page, sign_in, visit
from ponder import ReasoningEngine, Result, Task, stage, strategy
from ponder.testing import Text, ToolCalls

pytestmark = [NEEDS_BROWSER, pytest.mark.soak]

ANSWER = """# Findings

It is **late** [1, 2], and dear [2][1], not [99]. Read rows[1], `rows [1]`, 2*3*4 and 2**3**4.

| Order | Days |
| --- | ---: |
| 7 | 3 |

```python
print(rows [2])
```

3. Third
- [x] Done

<script>document.title = 1</script> <code><img src="//pictures.invalid/a.png"></code>

![A chart](https://pictures.invalid/b.png) [Run](javascript:alert(1)) [Out](#/try)
[Docs](https://docs.invalid/a)

[1]: Paris
"""


@stage("jot")
def jot(engine: ReasoningEngine) -> None:
    engine.add_thinking("One.")
    engine.add_thinking("Two.")


@strategy("reporting")
async def reporting(task: Task) -> Result:
    await jot()
    return Result(answer=ANSWER, confidence=None, citations=[1, 2])


@stage("converse")
def converse(engine: ReasoningEngine) -> None:
    tools = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
    for said in ("Look.", "Tell."):
        messages = [{"role": "user", "content": said}]
        engine.openai().chat.completions.create(model=engine.model, messages=messages, tools=tools)


@strategy("delegating")
async def delegating(task: Task) -> Result:
    await converse()
    await ponder.sleep(0.05)
    await ponder.child("Check the sums.", mode="plain")
    await ponder.sleep(3600)
    return Result(answer="Done.", confidence=None)


@pytest.fixture
def page(site):
    with chromium() as browser, guarded_page(browser, site) as page:
        yield page


def test_answers_are_rendered_safely_and_each_mode_explains_its_own(site, model, page):
    entry = f'model = "openai/b"\napi_base = "{model.url}"\n'
    site.configure(f"[models.b]\n{entry}input_usd_per_mtok = 1\noutput_usd_per_mtok = 1\n")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(site.api_url)
    sign_in(page, site.key())

    def open_job(**terms):
        visit(page, f"jobs/{site.run(**terms).id}")

    open_job(mode="reporting")
    answer = page.locator(".answer")
    expect(answer.locator("h3, strong, td")).to_have_text(["Findings", "late", "7", "3"])
    expect(answer.locator("pre")).to_have_text("print(rows [2])")
    expect(answer.locator("ol")).to_have_attribute("start", "3")
    expect(answer.locator(".cite")).to_have_text(["1", "2", "2", "1", "1"])
    for kept in ("[99]. Read rows[1]", "2*3*4 and 2**3**4", "<script>", "<code><img", "[1]: Paris"):
        expect(answer).to_contain_text(kept)
    expect(answer.locator("a:not(.cite)")).to_have_text(["Image: A chart", "Docs"])
    expect(answer.get_by_text("Docs")).to_have_attribute("rel", "noopener noreferrer")
    assert page.locator("main :is(img, script, input:not([type=checkbox]))").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    open_job(mode="quick")
    expect(card(page, "Structure")).to_contain_text("not meant to be carried out")
    expect(page.locator(".node").first).not_to_contain_text("Pending")

    model.script("verifier", {"sound": [1]})
    open_job(mode="multi-agent", options={"reasoners": 2})
    expect(card(page, "Agents")).to_contain_text("After 2 rounds")
    expect(card(page, "Agents").locator("b")).to_have_text(["Agent 1", "Agent 2"])
    for role in ("Agent 2, round 2", "Verifier, round 1"):
        expect(page.locator(".step:visible", has_text=role).first).to_be_visible()
        expect(card(page, "Timeline")).to_contain_text(role)

    model.script("sample", {"reasoning": "A guess.", "answer": "Lyon"})
    open_job(mode="vote", options={"samples": 3})
    tallies = card(page, "Votes").locator("li")
    expect(tallies).to_contain_text([re.compile("2 of 3.*scripted"), re.compile("1 of 3.*Lyon")])

    model.script("cascade-vote", {"answer": "Lyon"}, {"answer": "Nice"})
    open_job(mode="cascade", options={"panel": ["scripted", "b"]})
    expect(card(page, "Votes")).to_contain_text("so the fallback answered")
    expect(card(page, "Votes")).to_contain_text("more than the fallback alone")
    expect(tallies.locator("b")).to_have_text(["1 of 2", "1 of 2"])

    model.script("evaluate", *[{"passed": False, "feedback": "Too vague."}] * 2)
    open_job(mode="reflexion", options={"max_attempts": 2})
    expect(card(page, "Answer")).to_contain_text("No attempt was accepted.")
    expect(card(page, "Attempts").locator(".pill")).to_have_text(["Not accepted"] * 2)

    model.script("converse", ToolCalls(("look", {})), Text("It is *fine*."))
    job_id = site.submit(mode="delegating")
    visit(page, f"jobs/{job_id}")
    expect(page.locator("[data-kind^=agent] .tag")).to_have_text(["turn 1", "turn 2"])
    expect(card(page, "Children")).to_contain_text("Check the sums.Completed")
    expect(page.locator("[data-kind=timer]")).to_have_count(2)
    expect(page.locator(".banner")).to_contain_text("For a timer, until")
    times = re.compile(r"queued \d.*running \d.*waiting \d")
    expect(page.locator(".stage-row", has_text="wait-time.2")).to_contain_text(times)
