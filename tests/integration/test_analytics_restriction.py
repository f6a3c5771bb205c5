"""What a login that is no admin reads of results and of errors' messages."""

from uuid import uuid4

import ponder
from ponder.runtime.readers.restriction import _PLAIN_FAULTS
from ponder.store.tenancy import analysts
from ponder.store.tenancy.analysts import Analyst
from ponder.testing import Failure
from ponder_service.cli.commands.analyst import login_url

TOLD = ("chains", "stage_timings", "calls")


class Graded(ponder.Result):
    output: dict
    remark: str


@ponder.stage("grade")
def grade(engine) -> str:
    engine.add_step("remark", "secret")
    return engine.call_llm("Grade it.")


@ponder.strategy("graded")
async def graded(task: ponder.Task) -> Graded:
    await grade()
    return Graded(answer="Good.", confidence=0.5, output={"grade": 7}, remark="secret")


def viewer(site):
    login = f"analyst-{uuid4().hex}"
    password = analysts.add(site.database, Analyst(login, "default", "viewer"))
    return login_url(site.database.url, login, password)


def messages(site, job, url):
    query = "SELECT error_message FROM analytics.{} WHERE request_id = %s AND error_code > ''"
    return [text for view in TOLD for (text,) in site.sql(query.format(view), job.id, url=url)]


def test_the_views_and_the_api_agree_on_which_messages_quote_nothing(site):
    assert {code for (code,) in site.sql("TABLE ponder_visible.plain_faults")} == set(_PLAIN_FAULTS)


def test_a_restricted_result_keeps_its_answer_and_output_and_a_sealed_one_nothing(site):
    url, query = viewer(site), "SELECT result, output FROM analytics.chains"
    site.model.script("grade", "Seven.")
    whole = site.run(mode="graded").result.model_dump(mode="json")
    assert site.sql(query, url=url) == [(whole, {"grade": 7})]

    site.sql("UPDATE ponder.steps SET visibility = 'hidden' WHERE type = 'remark'")
    shown = {"answer": "Good.", "confidence": 0.5, "output": {"grade": 7}}
    assert site.sql(query, url=url) == [(shown, {"grade": 7})]
    site.sql("UPDATE ponder.jobs SET sealed = true")
    assert site.sql(query, url=url) == [(None, None)]
    assert site.sql(query) == [(whole, {"grade": 7})]


def test_a_message_is_shown_only_if_it_cannot_quote_a_restricted_step(site):
    url = viewer(site)
    site.model.script("grade", *[Failure(400, "It said secret.")] * 2)
    open_job = site.run(mode="graded")
    assert ["secret" in text for text in messages(site, open_job, url)] == [True] * 3

    site.runtime.config.visibility.steps["remark"] = "hidden"
    restricted = site.run(mode="graded")
    assert messages(site, restricted, url) == [None] * 3
    assert ["secret" in text for text in messages(site, restricted, site.url)] == [True] * 3
    assert site.sql("SELECT request_id FROM chains WHERE error_message ~ 'secret'", url=url) == [
        (open_job.id,)
    ]
    short = site.run(mode="graded", budget_usd=0.000001, on_budget="fail")
    assert messages(site, short, url) == [short.error.message] * 2

    site.sql("UPDATE ponder.jobs SET sealed = true")
    assert {*messages(site, open_job, url), *messages(site, short, url)} == {None}
