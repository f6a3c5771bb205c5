"""A strategy's questions are answered from the command line, an editor and the viewer."""

import shutil

import pytest
from acp import RequestError
from playwright.sync_api import expect

from browsing import BROWSERS, CHROMIUM, chromium, new_page, sign_in
from editor import Editor
from harness import ROOT, eventually, ponder, ponder_json, refusal

ANSWER = "completed '42' 3"


@pytest.fixture(autouse=True)
def asking(site):
    shutil.copy(ROOT / "tests/asking_back.py", site.folder)
    site.config_file.write_text('modules = ["asking_back"]\n' + site.model.config())


def test_a_command_follows_a_sleep_and_a_child_and_answers_with_no_other_worker(site):
    asked = ponder("run", "Paint it.", "--mode", "asking")
    [job] = site.sql("SELECT id::text FROM ponder.jobs WHERE mode = 'asking'")
    assert f"Which <b>name</b>?\n    ponder answer {job.id} --wait" in asked.stderr
    assert 'Schema: {"type": "integer"}' in ponder("answer", job.id, "42").stderr
    assert "is not of type" in refusal(ponder("answer", job.id, "three"))
    done = ponder_json("answer", job.id, "3")
    assert (done["result"]["answer"], done["metrics"]["children_usd"]) == (ANSWER, 0.00014)


def test_an_operator_limits_a_tenants_modes_and_tools(site):
    [row] = ponder_json("tenant", "set", "default", "--modes", "asking, plain", "--tools", "")
    assert (row["modes"], row["tools"]) == (["asking", "plain"], [])
    assert "Did you mean 'plain'?" in refusal(
        ponder("tenant", "set", "default", "--modes", "plainn")
    )


@pytest.mark.soak
def test_an_editors_next_prompt_is_the_answer(site):
    site.spawn_workers(1)
    site.spawn_api()
    with Editor("--mode", "asking", PONDER_URL=site.api_url, PONDER_API_KEY=site.key()) as editor:
        editor.open()
        editor.prompt("Paint it.")
        assert editor.answer.startswith("Which <b>name</b>?")
        editor.prompt("42")
        with pytest.raises(RequestError, match="That answer was not taken"):
            editor.prompt("three")
        editor.prompt("3")
        assert editor.answer == ANSWER
        editor.prompt("Paint another.")
        assert editor.prompt("/cancel").stop_reason == "cancelled"


@pytest.mark.soak
@pytest.mark.skipif(not CHROMIUM, reason=f"none of {BROWSERS} is on the PATH")
def test_the_viewer_has_a_form_for_each_question(site):
    site.spawn_workers(1)
    site.spawn_api()
    job = site.client().submit("Paint it.", mode="asking")
    with chromium() as browser, new_page(browser) as page:
        page.goto(f"{site.api_url}/#/jobs/{job.id}")
        sign_in(page, site.key())
        for question, typed in [("Which <b>name</b>?", "42"), ("How many coats?", "3")]:
            expect(page.locator("form", has_text=question)).to_be_visible()
            page.get_by_label("Answer", exact=True).fill(typed)
            page.get_by_role("button", name="Send the answer").click()
        assert eventually(lambda: site.job(job.id).result).answer == ANSWER
