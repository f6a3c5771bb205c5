import json
import re
from xml.etree import ElementTree

import pytest

from harness import ponder, ponder_json, refusal
from media import image
from ponder.testing import Failure, Text

PRICES = {"a": 1, "b": 1, "strong": 20}
QUESTIONS = 12
FIT = ["--strong", "strong", "--cheap", "a,b", "--name", "sums", "--tolerance", "20"]


class Sums:
    """`a` is wrong on half of the questions, and `b` on another third."""

    def __init__(self, site):
        self.site, self.faults = site, {}
        self.configure()
        for kind in ("cascade-vote", "cascade-fallback", "cascade-audit"):
            site.model.script(kind, *[self._reply] * 400)
        rows = (f"Double {number}.,{2 * number}\n" for number in range(QUESTIONS))
        (site.folder / "sums.csv").write_text("question,expected\n" + "".join(rows))

    def configure(self, more="", **changed):
        tables = (
            f'[models.{name}]\nmodel = "openai/{changed.get(name, name)}"\nmax_attempts = 1\n'
            f'api_base = "{self.site.model.url}"\n'
            f"input_usd_per_mtok = {price}\noutput_usd_per_mtok = {price}\n"
            for name, price in PRICES.items()
        )
        self.site.configure("".join(tables) + more)

    def _reply(self, request):
        model, number = request.body["model"], int(re.search(r"Double (\d+)", request.prompt)[1])
        if fault := self.faults.get((model, number)):
            return fault
        is_wrong = {"a": number % 2 == 0, "b": number % 3 == 0}.get(model[0], False)
        answer = 2 * number + (ord(model[0]) if is_wrong else 0)
        return (
            {"twice": answer, "note": model}
            if "twice" in json.dumps(request.body)
            else {"answer": answer}
        )

    @property
    def asked(self):
        return len(self.site.model.requests)


@pytest.fixture
def sums(site):
    return Sums(site)


def test_a_fit_asks_each_model_once_and_its_route_answers_with_measured_confidence(site, sums):
    site.start_worker(16)
    site.tenant("acme")
    flags = ["sums.csv", *FIT, "--tenant", "acme"]
    found = ponder_json("fit", *flags, "--svg", "fit.svg", "--output", "answers.csv")
    assert sums.asked == 3 * QUESTIONS
    assert [found[key] for key in ("name", "version", "panel", "fallback")] == [
        "sums",
        1,
        ["a", "b"],
        "strong",
    ]
    assert (found["accuracy"]["value"], found["escalation_rate"]) == (1, pytest.approx(8 / 12))
    cost = found["cost_share"]
    assert cost["low"] < cost["value"] == pytest.approx(0.1 + 8 / 12)
    assert cost["value"] < cost["high"]
    assert found["payback_jobs"] == 57  # The fit cost 264 units, and a job saves 4⅔.
    assert found["candidates"][0]["verdict"] == "within"
    assert not [each for each in found["caveats"] if "marked right" in each]
    assert "a + b, else strong (chosen)" in "".join(
        ElementTree.parse("fit.svg").getroot().itertext()
    )
    assert len((site.folder / "answers.csv").read_text().splitlines()) == 1 + 3 * QUESTIONS

    again = ponder("fit", *flags)
    assert "sums@1, fitted on 12 questions: a + b, else strong" in again.stdout
    assert "will pay for itself after 57 jobs" in again.stdout
    assert sums.asked == 3 * QUESTIONS

    job = site.client("acme").run("Double 5.", mode="cascade", options={"route": "sums"})
    assert (job.result.answer, job.result.confidence) == ("10", None)  # It saw only 4 such.
    assert job.result.fallback_alone_usd == pytest.approx(20 * 120 / 1e6)
    assert ponder_json("route", "list") == []

    strict = ponder_json("fit", *flags, "--tolerance", "2")
    assert (strict["version"], strict["panel"], strict["questions_needed"]) == (2, [], 120)
    assert "12 questions cannot show" in strict["reason"]
    job = site.client("acme").run("Double 5.", mode="cascade", options={"route": "sums"})
    assert (job.result.answered_by, job.result.confidence) == ("fallback", 1)

    before = sums.asked
    sums.configure(b="b-2")
    assert "there is a change in the model b" in ponder("fit", *flags, "--dry-run").stderr
    assert sums.asked == before + QUESTIONS
    assert ponder_json("route", "show", "sums", "--tenant", "acme")["version"] == 2


@pytest.mark.soak
def test_a_fit_that_is_cut_short_stores_nothing_and_carries_on(site, sums, monkeypatch):
    site.start_worker(16)
    monkeypatch.setenv("PONDER_URL", site.api_url)
    monkeypatch.setenv("PONDER_API_KEY", site.key())
    flags = ["sums.csv", *FIT, "--concurrency", "36"]
    short = ponder("fit", *flags, "--budget-usd", "0.001", "--json")
    assert (short.returncode, json.loads(short.stdout)["out_of_budget"]) == (1, True)

    sums.faults = {("a", 1): Failure(503), ("a", 2): Text(""), ("b", 3): Failure(400)}
    assert "no route was stored" in ponder("fit", *flags).stderr
    assert site.client().routes() == []

    del sums.faults["a", 1]
    assert ponder_json("fit", *flags, "--audit", "0.05")["panel"] == ["a", "b"]
    assert sums.asked == 3 * QUESTIONS + 2  # The outage and the refusal were each tried again.
    assert site.client().route("sums").audit == 0.05


@pytest.mark.soak
def test_past_jobs_are_asked_again_whole_and_bound_disagreement(site, sums):
    site.start_worker(16)
    client, schema = site.client(), {"type": "object", "required": ["twice"]}
    site.model.script("output", *[{"twice": 0}] * QUESTIONS)
    told = [{"role": "system", "content": "Be a calculator."}]
    for number in range(QUESTIONS):
        asked = {"messages": [*told, {"role": "user", "content": f"Double {number}."}]}
        job = client.submit(
            **asked, mode="plain", output_schema=schema, attachments=[image()], task_id="ticket"
        )
        client.wait(job.id)
    site.model.requests.clear()

    found = ponder_json("fit", "--from-jobs", "100", *FIT, "--field", "twice")
    assert (found["panel"], found["fields"], found["accuracy"]) == (["a", "b"], ["twice"], None)
    assert (found["measured"]["marks"], found["measured"]["allowed_disagreement"]) == ("none", 0.2)
    sent = [json.dumps(each.body) for each in site.model.requests]
    assert [("calculator" in each, "image_url" in each) for each in sent] == [(True, True)] * 36
    assert len(client.jobs(task_id="ticket").data) == QUESTIONS

    whole = ponder_json("fit", "--from-jobs", "100", *FIT)
    assert (whole["panel"], sums.asked) == ([], 36)
    assert "More questions are unlikely to help" in whole["reason"]


def test_marks_that_the_default_grader_gives_to_prose_back_no_promise(site, sums):
    """Every answer would be marked wrong, and so a useless model would be as good as any."""
    rows = (f"Double {number}.,It is even\n" for number in range(QUESTIONS))
    (site.folder / "sums.csv").write_text("question,expected\n" + "".join(rows))
    said = "When one doubles any whole number, what comes of it can always be halved"
    sums.faults = {("strong", number): {"answer": said} for number in range(QUESTIONS)}
    site.start_worker(16)
    found = ponder_json("fit", "sums.csv", *FIT, "--grader", "matches")
    assert (found["panel"], found["measured"]["marks"]) == ([], "none")
    assert found["measured"]["accuracy"] == {}
    assert "'strong' answered 12 of 12 questions in prose" in found["caveats"][0]

    report = " ".join(ponder("fit", "sums.csv", *FIT, "--grader", "exact").stdout.split())
    assert "The strong model was marked right on only 0% of the questions." in report
    assert "must allow 100% of them to differ" in report
    assert "100.0%" in ponder("route", "show", "sums").stdout


def test_a_fit_is_refused_before_anything_is_spent(site, sums):
    sums.configure(f'[models.free]\nmodel = "openai/own"\napi_base = "{site.model.url}"\n')
    causes = {
        "leave it out of --cheap": ["--cheap", "strong"],
        "no known price": ["--cheap", "free"],
        "Unknown model 'typo'": ["--cheap", "typo"],
        "it is a percentage": ["--confidence", "0.9"],
        "no comparison 'nmber'": ["--compare", "nmber"],
        "either a FILE": ["--from-jobs", "5"],
        "63 letters": ["--name", "my route"],
        "nobody": ["--tenant", "nobody"],
    }
    for cause, flags in causes.items():
        assert cause in refusal(ponder("fit", "sums.csv", *FIT, *flags))
    assert "no completed job" in refusal(ponder("fit", "--from-jobs", "5", *FIT))
    assert not site.sql("SELECT FROM ponder.jobs")


def test_a_flag_about_the_file_is_refused_with_past_jobs(site):
    columns = dict.fromkeys(("--column", "--expected-column", "--attach-column"), "text")
    flags = columns | {"--judge-model": "a", "--format": "csv", "--encoding": "utf-8"}
    for flag, value in flags.items():
        said = refusal(ponder("fit", "--from-jobs", "5", *FIT, flag, value))
        assert f"{flag} needs a FILE." in said
